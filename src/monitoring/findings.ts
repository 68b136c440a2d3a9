// The dead letters of connectors that may well be running.
import { groupedBy } from '../model/grouping.js';
import { oneLine } from '../model/wording.js';
import type { Store } from '../store/store.js';
import { isTask } from '../store/streams.js';
import { sumOf } from './accounts.js';
import { nameOf } from './connector-rows.js';

export interface OpenForTarget {
  target: string | null;
  count: number;
  /** The id and the reason of the latest. */
  latest: number;
  reason: string;
}

/** By `device/connector`. */
export type Findings = Map<string, OpenForTarget[]>;

export const NO_FINDINGS: Findings = new Map();

/** A letter that `before` has the reason of is not read again. */
export async function findingsIn(store: Store, before: Findings): Promise<Findings> {
  const groups = await store.letters.byTarget();
  const streams = (groups.length > 0 ? await store.streams.list() : []).filter((stream) => !isTask(stream));
  const names = new Map(streams.map((stream) => [stream.id, nameOf(stream)]));
  const reasons = new Map([...before.values()].flat().map(({ latest, reason }) => [latest, reason]));
  const letters = new Map<string, OpenForTarget[]>();
  for (const own of groupedBy(groups, ({ stream, target }) => `${names.get(stream)}\n${target}`)) {
    const { stream, target, latest } = own.sort((a, b) => b.latest - a.latest)[0];
    const name = names.get(stream);
    if (name === undefined) continue;
    const reason =
      reasons.get(latest) ?? (await store.letters.read({ streams: [stream] }, latest, latest + 1))[0]?.reason;
    const open = { target, count: sumOf(own, 'count'), latest, reason: oneLine(reason ?? '') };
    letters.set(name, [...(letters.get(name) ?? []), open]);
  }
  return letters;
}
