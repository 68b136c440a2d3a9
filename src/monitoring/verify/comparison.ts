// Counts, for each target, the events of an API that it lacks. A count is of what is known to be missing, and whatever
// may be missing beyond that becomes a doubt.
import type { StreamConfig } from '../../delivery/routing.js';
import { routeInPool } from '../../delivery/work/pool.js';
import type { Page } from '../../model/page.js';
import { describeWindow, HOUR, type Window } from '../../model/window.js';
import { COUNTS_KEPT_MS, hourOf } from '../../store/counts.js';
import type { Letter } from '../../store/dead-letters.js';
import { lossIdOf, windowOf } from '../../store/losses.js';
import type { Store } from '../../store/store.js';
import { sourceOf, type Routed } from '../../transform/routed-events.js';
import { touches } from '../coverage/undelivered.js';
import { contentId, type Copy, type LoggedEvents, type Lookup } from './logged-events.js';

/** Of the events that were not collected, so many can be known again when they come. */
const MOST_IDS = 10_000;

/** `not sent`: an earlier config sent it elsewhere or nowhere, or its dead letter was dropped. */
export type Lack =
  'not collected' | 'queued' | 'dead letter' | 'discarded' | 'damaged' | 'not in the config' | 'not sent';

interface Tally {
  lacks: Partial<Record<Lack, number>>;
  /** The events of the API that today's routes send to it. */
  owed: number;
  /** Of those, the ones that its reader has passed, by their stream and hour. */
  passed: Map<string, number>;
  /** The windows of its open dead letters that no event has been matched with, by their content. */
  letters: Map<string, Window[]>;
  /** They span the records of the events that it was not sent, and of those that its reader has passed. */
  spans: { unsent?: Window; passed?: Window };
  /** Its counts fall short, and only redeliveries make up for that, which may have been of another time. */
  mayLackMore?: boolean;
}

export interface ComparisonOptions {
  store: Store;
  loggedEvents: LoggedEvents;
  config: StreamConfig;
  range: Window;
  /** Whether an event of a window that dedupe does not know was never collected. */
  hasKeysFor(window: Window): boolean;
  signal: AbortSignal;
}

export class Comparison {
  readonly targets = new Map<string, Tally>();
  /** Of distinct events. `lacking` are those that some target is known to lack. */
  readonly counts = { found: 0, lacking: 0, notCollected: 0, deadLetters: 0, filtered: 0, unrouted: 0 };
  /** Events of which the log no longer tells: those that dedupe knows as collected, and those that nothing knows. */
  readonly untraced = { known: 0, unknown: 0 };
  /** For each window that has events which were not collected. */
  readonly uncollected = new Map<Window, { events: number; ids: string[] }>();
  doubt?: string;
  /** Windows overlap at their edges, so the ids of the one before are kept too. */
  #met = [new Set<string>(), new Set<string>()] as const;

  private constructor(private readonly options: ComparisonOptions) {
    for (const { name } of options.config.routing.targets)
      this.targets.set(name, { lacks: {}, owed: 0, passed: new Map(), letters: new Map(), spans: {} });
  }

  static async open(options: ComparisonOptions): Promise<Comparison> {
    const { store, loggedEvents, range } = options;
    const comparison = new Comparison(options);
    const selection = { streams: loggedEvents.streams.map(({ id }) => id), range };
    const after = (some: Letter[]): Promise<Letter[]> => store.letters.read(selection, (some.at(-1)?.id ?? -1) + 1);
    for (let some = await after([]); some.length > 0; some = await after(some)) {
      for (const { target, event, window } of some) {
        const [letters, id] = [comparison.targets.get(target ?? '')?.letters, contentId(event)];
        if (!letters?.get(id)?.push(window)) letters?.set(id, [window]);
      }
    }
    return comparison;
  }

  async moveTo(window: Window): Promise<void> {
    this.#met = [new Set(), this.#met[0]];
    await this.options.loggedEvents.moveTo(window);
  }

  async add(page: Page, window: Window): Promise<void> {
    const { counts } = this;
    for (const { json } of page.badRecords ?? []) {
      if (!this.#isNew(contentId(Buffer.from(json)))) continue;
      for (const count of ['found', 'lacking', 'deadLetters'] as const) counts[count]++;
      for (const tally of this.targets.values()) {
        tally.owed++;
        addLack(tally, 'dead letter');
      }
    }
    const all = await this.options.loggedEvents.lookUp(page);
    const nths = [...all.keys()].filter((nth) => this.#isNew(all[nth]!.id));
    if (nths.length === 0) return;
    const events = nths.map((nth) => page.events.at(nth)!);
    const { device, tenant, connector, routing } = this.options.config;
    const origin = { device, tenant, connector, window, collectedAt: Date.now() };
    const routed = (await routeInPool(routing, [{ events, origin }], this.options.signal))[0]!;
    const rows = rowsBySource(routed);
    counts.found += events.length;
    counts.filtered += routed.filtered;
    counts.unrouted += routed.unrouted;
    for (const [source, event] of events.entries())
      this.#judge(all[nths[source]!]!, event, rows.get(source) ?? new Map<string, Buffer[]>(), window);
  }

  /** Adds what is known only by its number: losses, letters that have been transformed, and what the counts lack. */
  async finish(): Promise<void> {
    const { store, loggedEvents, range } = this.options;
    // The other losses show in the log and in the counts.
    const losses = (await store.losses.list(loggedEvents.streams.map(({ id }) => id))).flatMap(({ cause, ...loss }) =>
      cause === 'discarded' || cause === 'damaged' ? { ...loss, cause } : [],
    );
    for (const [name, tally] of this.targets) {
      let short = await this.#shortfallOf(name, tally);
      const letters = [...tally.letters.values()]
        .flat()
        .map((window) => ({ window, cause: 'dead letter' as const, events: 1 }));
      const own = losses.filter(({ target }) => target === name).map((loss) => ({ ...loss, window: windowOf(loss) }));
      const isInside = ({ window }: { window: Window }): boolean => window.from >= range.from && window.to <= range.to;
      const touching = [...letters, ...own].filter(({ window }) => touches(window, range));
      for (const lack of touching.sort((a, b) => Number(isInside(b)) - Number(isInside(a)))) {
        const { window, cause, events } = lack;
        const known = Math.min(isInside(lack) ? events : short, events, tally.owed - missingOf(tally));
        addLack(tally, cause, known);
        short = Math.max(short - known, 0);
        if (known < events)
          this.doubt ??= `the target "${name}" lacks events of ${describeWindow(window)} UTC (${cause}), which may lie in this range`;
      }
      addLack(tally, 'not sent', short);
      if (short > 0) tally.spans.unsent = spanOf(tally.spans.unsent, tally.spans.passed!);
    }
  }

  #isNew(id: string): boolean {
    const [now, before] = this.#met;
    const isNew = !now.has(id) && !before.has(id);
    now.add(id);
    return isNew;
  }

  /** `rows` holds what today's config makes of the event for each target that it is for. */
  #judge({ isKnown, copies }: Lookup, event: Buffer, rows: Map<string, Buffer[]>, window: Window): void {
    const { loggedEvents } = this.options;
    const withoutCopy = (target?: string): Lack | 'untraced' =>
      !isKnown && (this.options.hasKeysFor(window) || loggedEvents.isWhole(window, target))
        ? 'not collected'
        : 'untraced';
    const states = new Set<Lack | 'untraced' | 'taken'>(rows.size + copies.length === 0 ? [withoutCopy()] : []);
    for (const [name, own] of rows) {
      const tally = this.targets.get(name)!;
      const state = takeLetter(tally, [event, ...own])
        ? 'dead letter'
        : (this.#stateFor(name, copies) ?? withoutCopy(name));
      states.add(state);
      tally.owed++;
      if (state !== 'taken' && state !== 'untraced') addLack(tally, state);
      const kind =
        state === 'taken' ? 'passed' : state === 'not sent' || state === 'not in the config' ? 'unsent' : null;
      if (kind) for (const { record } of copies) tally.spans[kind] = spanOf(tally.spans[kind], windowOf(record));
    }
    if (states.delete('untraced')) this.untraced[isKnown ? 'known' : 'unknown']++;
    states.delete('taken');
    if (states.size > 0) this.counts.lacking++;
    if (states.has('not collected')) this.#addUncollected(event, window);
    if (states.has('dead letter')) this.counts.deadLetters++;
  }

  #addUncollected(event: Buffer, window: Window): void {
    const own = this.uncollected.get(window) ?? this.uncollected.set(window, { events: 0, ids: [] }).get(window)!;
    own.events++;
    if (this.counts.notCollected++ < MOST_IDS) own.ids.push(lossIdOf(event));
  }

  #stateFor(target: string, copies: Copy[]): Lack | 'taken' | undefined {
    const states = copies.map((copy) => this.options.loggedEvents.stateOf(copy, target));
    const passed = copies.filter((_, nth) => states[nth] === 'passed');
    if (passed.length === 0)
      return (['queued', 'not sent', 'not in the config'] as const).find((each) => states.includes(each));
    // Of several copies, any may be the one that was taken.
    if (passed.length === 1) {
      const [{ passed: counts }, { record }] = [this.targets.get(target)!, passed[0]!];
      const key = `${record.stream} ${hourOf(record)}`;
      counts.set(key, (counts.get(key) ?? 0) + 1);
    }
    return 'taken';
  }

  /** A reader also passes events that the config of the time did not send to its target, which its counts then show. */
  async #shortfallOf(target: string, tally: Tally): Promise<number> {
    const { store, loggedEvents } = this.options;
    const readers = await store.readers.list(loggedEvents.streams.map(({ id }) => id));
    let short = 0;
    for (const [key, count] of tally.passed) {
      const [stream = 0, start = 0] = key.split(' ').map(Number);
      if (start < Date.now() - COUNTS_KEPT_MS) continue;
      const hourly = await store.counts.hourly([stream], { from: start, to: start + HOUR });
      const taken = hourly.find(({ reader }) => reader === loggedEvents.readerOf(stream, target)?.id)?.delivered ?? 0;
      short += Math.max(count - taken, 0);
    }
    const resent = readers.reduce((sum, reader) => sum + (reader.target === target ? reader.redelivered : 0), 0);
    tally.mayLackMore = short > 0 && resent > 0;
    return Math.max(short - resent, 0);
  }
}

export function missingOf({ lacks }: Pick<Tally, 'lacks'>): number {
  return Object.values(lacks).reduce((sum, count) => sum + count, 0);
}

function spanOf(span: Window | undefined, { from, to }: Window): Window {
  return { from: Math.min(span?.from ?? from, from), to: Math.max(span?.to ?? to, to) };
}

function addLack({ lacks }: Tally, lack: Lack, count = 1): void {
  if (count > 0) lacks[lack] = (lacks[lack] ?? 0) + count;
}

/** A letter holds the event as the API sent it, or one of the rows that were made of it. */
function takeLetter({ letters }: Tally, forms: Buffer[]): boolean {
  if (letters.size === 0) return false;
  return [...new Set(forms.map(contentId))].filter((id) => letters.delete(id)).length > 0;
}

/** For each event that is for any target, the rows for each. One on which a pipeline fails is for its target too. */
function rowsBySource({ lists, failed }: Routed): Map<number, Map<string, Buffer[]>> {
  const all = new Map<number, Map<string, Buffer[]>>();
  const rowsOf = (source: number, target: string): Buffer[] => {
    const own = all.get(source) ?? all.set(source, new Map()).get(source)!;
    return own.get(target) ?? own.set(target, []).get(target)!;
  };
  for (const [target, list] of lists)
    for (const nth of list.events.keys()) rowsOf(sourceOf(list, nth), target).push(list.events.at(nth)!);
  for (const { source, target } of failed) rowsOf(source, target);
  return all;
}
