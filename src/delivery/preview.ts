import type { DeadLetter } from './load.js';
import type { Origin } from './pipelines/draft.js';
import { route, type Routing } from './routing.js';

export interface Preview {
  /** What each target would get. */
  targets: { name: string; events: Buffer[] }[];
  deadLetters: DeadLetter[];
  /** How many events a pipeline dropped, or no route took. */
  dropped: number;
}

/** Runs events through a device's pipelines and routes, and delivers nothing. Dedupe is not applied. */
export function previewDelivery(routing: Routing, events: Buffer[], origin: Origin): Preview {
  const { loads, deadLetters } = route(routing, { events, sources: [...events.keys()] }, origin);
  const accounted = new Set([
    ...[...loads.values()].flatMap(({ sources }) => sources!),
    ...deadLetters.map(({ source }) => source),
  ]);
  return {
    targets: Array.from(loads, ([name, load]) => ({ name, events: load.events })),
    deadLetters,
    dropped: events.length - accounted.size,
  };
}
