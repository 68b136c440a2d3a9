// The rows of a report: for each hour or day, what was collected and where it went.
import { groupedBy } from '../../model/grouping.js';
import type { Facts } from '../../model/history.js';
import { HOUR, overlaps, SECOND, type Window } from '../../model/window.js';
import type { HourlyCount } from '../../store/counts.js';
import { KEPT_MS } from '../../store/history.js';
import type { Store } from '../../store/store.js';
import { sumOf } from '../accounts.js';
import type { ConnectorCoverage } from './coverage.js';
import { isLoss, type Undelivered } from './undelivered.js';

/** A count is null where none was kept. */
export interface Period extends Window {
  /** All of it is collected, and every target has taken the events that are for it. */
  complete: boolean;
  events: number | null;
  /** What each target has taken. Empty where no count was kept. */
  targets: { name: string; delivered: number }[];
  filtered: number | null;
  unrouted: number | null;
  /** The most that wait for any one target. */
  queued: number;
  /** The events of its losses, once for each target that a loss names. */
  lost: number;
  openDeadLetters: number;
  missingSeconds: number;
}

export async function periodsFor(
  store: Store,
  row: ConnectorCoverage,
  periods: Window[],
  { countedFrom = Infinity }: Facts,
): Promise<Period[]> {
  const { streams, gaps, undelivered } = row;
  const range = { from: periods[0]?.from ?? 0, to: periods.at(-1)?.to ?? 0 };
  const [slots, hourly, letters, readers] = store.database.exists
    ? await Promise.all([
        store.history.slots(row, HOUR, range),
        store.counts.hourly(streams, range),
        store.letters.counts({ streams, range }, { byWindow: true }),
        store.readers.list(streams),
      ])
    : [[], [], [], []];
  const nameOf = new Map(readers.map(({ id, target }) => [id, target]));
  const present = readers.filter(({ removedAt }) => removedAt === null).map(({ target }) => target);
  const names = [...new Set([...present, ...hourly.flatMap(({ reader }) => nameOf.get(reader) ?? [])])].sort();

  const slotsBy = byPeriod(periods, slots, ({ start }) => start);
  const countsBy = byPeriod(periods, hourly, ({ start }) => start);
  const lettersBy = byPeriod(periods, letters, ({ time }) => time);
  const lackingBy = byPeriod(periods, undelivered, ({ from, to }) => (from + to) / 2);
  const oldest = Date.now() - KEPT_MS[HOUR]!;
  return periods.map((period, index) => {
    const [own = [], counts = [], lacking = []] = [slotsBy[index], countsBy[index], lackingBy[index]];
    const events = period.from >= oldest && (own.length > 0 || period.to > countedFrom) ? sumOf(own, 'events') : null;
    const openDeadLetters = sumOf(lettersBy[index], 'count');
    const missingSeconds = Math.ceil(gaps.reduce((sum, gap) => sum + overlapMs(gap, period), 0) / SECOND);
    const isDelivered = openDeadLetters === 0 && !undelivered.some((each) => overlaps(each, period));
    // Events that were collected before there was an event log have no counts of their delivery.
    const isCounted = counts.length > 0 || events === 0 || (events !== null && !isDelivered);
    const queued = groupedBy(
      lacking.filter(({ cause }) => cause === 'queued'),
      ({ target }) => target!,
    );
    const deliveredTo = (name: string): HourlyCount[] => counts.filter(({ reader }) => nameOf.get(reader) === name);
    return {
      ...period,
      complete: missingSeconds === 0 && isDelivered,
      events,
      targets: isCounted ? names.map((name) => ({ name, delivered: sumOf(deliveredTo(name), 'delivered') })) : [],
      filtered: isCounted ? sumOf(counts, 'filtered') : null,
      unrouted: isCounted ? sumOf(counts, 'unrouted') : null,
      queued: Math.max(0, ...queued.map(eventsIn)),
      lost: eventsIn(lacking.filter(isLoss)),
      openDeadLetters,
      missingSeconds,
    };
  });
}

/** What lies outside all periods counts to the nearest. */
function byPeriod<Item>(periods: Window[], items: Item[], timeOf: (item: Item) => number): (Item[] | undefined)[] {
  const groups: Item[][] = [];
  let index = 0;
  for (const item of items.toSorted((a, b) => timeOf(a) - timeOf(b))) {
    while (index < periods.length - 1 && timeOf(item) >= periods[index]!.to) index++;
    (groups[index] ??= []).push(item);
  }
  return groups;
}

function eventsIn(undelivered: Undelivered[]): number {
  return undelivered.reduce((sum, { events = 0 }) => sum + events, 0);
}

function overlapMs(a: Window, b: Window): number {
  return Math.max(Math.min(a.to, b.to) - Math.max(a.from, b.from), 0);
}
