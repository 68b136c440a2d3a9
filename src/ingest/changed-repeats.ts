// A key such as `$.id` drops the later versions of a record that changes. A sample of the repeats is held against the
// log, so that the operator hears of it.
import { leavesOf } from '../json/leaves.js';
import { Lines } from '../json/lines.js';
import { listed } from '../model/grouping.js';
import type { Page } from '../model/page.js';
import type { KeyList } from '../store/keys/key-list.js';
import type { KeyRule } from '../store/keys/spaces.js';
import type { Store } from '../store/store.js';

const MOST_RECORDS = 8;
/** It rests this many times as long as it has worked. */
const REST_FACTOR = 20;

interface Sifted {
  pages: Pick<Page, 'events'>[];
  keys: KeyList;
  /** A key is recorded at the time when its record is collected, which is how that record is found. */
  lastSeen: Float64Array;
  isFresh: boolean[];
}

const restUntil = new WeakMap<Store, number>();

export async function describeChangedRepeat(
  store: Store,
  { paths }: KeyRule,
  sifted: Sifted,
): Promise<string | undefined> {
  const begunAt = performance.now();
  if (begunAt < (restUntil.get(store) ?? 0)) return undefined;
  const fields = await changedFields(store, sifted);
  const workedMs = performance.now() - begunAt;
  restUntil.set(store, begunAt + REST_FACTOR * workedMs);
  if (fields.length === 0) return undefined;
  const advice = 'To deliver each version of a record, add the field that tells its versions apart to dedupe';
  return `Dedupe by ${paths.join(' and ')} has dropped a repeat that differs from the delivered event in ${listed(fields, 3)}. ${advice}, or set \`dedupe: true\`.`;
}

async function changedFields(store: Store, { pages, keys, lastSeen, isFresh }: Sifted): Promise<string[]> {
  const events = Lines.concat(pages.map((page) => page.events));
  const repeats = [...events.keys()].filter((nth) => !isFresh[nth]);
  const kept = new Map<string, Buffer>();
  for (const nth of events.keys()) if (isFresh[nth]) kept.set(keys.hexOf(nth), events.at(nth)!);
  const times = [...new Set(repeats.map((nth) => lastSeen[nth]!))].filter(Boolean);
  const start = Math.floor(Math.random() * Math.max(times.length - MOST_RECORDS + 1, 1));
  for (const time of times.slice(start, start + MOST_RECORDS)) {
    const [record] = await store.keySpaces.records(keys.prefixOf(0), time, time);
    const body = record && (await store.log.readIfWhole(record));
    if (body?.keys) for (const nth of body.events.keys()) kept.set(body.keys.hexOf(nth), body.events.at(nth)!);
  }
  for (const nth of repeats) {
    const delivered = kept.get(keys.hexOf(nth));
    if (!delivered || delivered.equals(events.at(nth)!)) continue;
    const [before, now] = [leavesOf(delivered), leavesOf(events.at(nth)!)];
    const fields = [...new Set([...before.keys(), ...now.keys()])].filter((path) => before.get(path) !== now.get(path));
    if (fields.length > 0) return fields;
  }
  return [];
}
