import { bytesOf } from '../json/byte-text.js';
import { JsonView } from '../json/view.js';
import { sourceRow } from '../kql/transform.js';
import type { Origin } from '../transform/pipelines/draft.js';
import { route } from '../transform/router.js';
import { ruleFor, tablesOf, type Rule, type Unconverted } from '../transform/rule.js';
import type { Routing } from './routing.js';

export interface Preview {
  /** What each target would get. */
  targets: { name: string; events: Buffer[] }[];
  deadLetters: { event: Buffer; reason: string }[];
  /** How many events a rule or a pipeline dropped, or no route took. */
  dropped: number;
  /** Where a data collection rule runs: the rows of each event, before any pipeline. */
  rowsOf?(index: number): Row[];
  unconverted?: Unconverted;
}

interface Row {
  table: string;
  row: Buffer;
}

/** Runs events through a device's rule, pipelines and routes, and delivers nothing. Dedupe is not applied. */
export function previewDelivery(routing: Routing, events: Buffer[], origin: Origin): Preview {
  const names = routing.targets.map(({ name }) => name);
  const { lists, failed, filtered, unrouted, unconverted } = route(routing.flow, names, { events }, origin);
  // An event fails in the same way for each of its targets.
  const letters = new Map(
    failed.map(({ source, reason }) => [`${source} ${reason}`, { event: events[source]!, reason }]),
  );
  const rule = ruleFor(origin.connector, routing.flow?.rules);
  return {
    targets: Array.from(lists, ([name, list]) => ({ name, events: [...list.events] })),
    deadLetters: [...letters.values()],
    dropped: filtered + unrouted,
    rowsOf: rule && ((index) => rowsOf(rule, events[index]!)),
    unconverted,
  };
}

function rowsOf(rule: Rule, event: Buffer): Row[] {
  return tablesOf(rule).flatMap((flows) => {
    try {
      return flows.rowsOf(sourceRow(JsonView.of(event)), {}).map((row) => ({ table: flows.table, row: bytesOf(row) }));
    } catch {
      // It is among the dead letters.
      return [];
    }
  });
}
