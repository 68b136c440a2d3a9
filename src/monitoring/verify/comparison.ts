// Counts, for each target, the events of an API that it lacks. A count is of what is known to be missing, and whatever
// may be missing beyond that becomes a doubt.
import type { StreamConfig } from '../../delivery/routing.js';
import { routeInPool } from '../../delivery/work/pool.js';
import type { Page } from '../../model/page.js';
import { isWithin } from '../../model/polling/coverage.js';
import { describeWindow, overlaps, type Window } from '../../model/window.js';
import type { Letter } from '../../store/dead-letters.js';
import { windowOf } from '../../store/losses.js';
import type { Store } from '../../store/store.js';
import { eventTimeOf } from '../../transform/event-time.js';
import { sourceOf, type Routed } from '../../transform/routed-events.js';
import type { Findings } from './findings.js';
import { contentId, type Copy, type CopyState, type LoggedEvents, type Lookup } from './logged-events.js';

/** Of the copies of an event, the one that is best off counts. */
const BEST_FIRST: CopyState[] = ['taken', 'queued', 'refused', 'not sent', 'not in the config'];

/** `not sent`: an earlier config sent it elsewhere or nowhere, or its dead letter was dropped. */
export type Lack =
  'not collected' | 'queued' | 'dead letter' | 'discarded' | 'damaged' | 'not in the config' | 'not sent';

interface Tally {
  lacks: Partial<Record<Lack, number>>;
  /** The events of the API that today's routes send to it. */
  owed: number;
  /** The windows of its open dead letters that no event has been matched with, by their `placeOf`, or else their content. */
  letters: Map<string, Window[]>;
}

export interface ComparisonOptions {
  store: Store;
  loggedEvents: LoggedEvents;
  findings: Findings;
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
  doubt?: string;
  /** Windows overlap at their edges, so the ids of the one before are kept too. */
  #met = [new Set<string>(), new Set<string>()] as const;

  private constructor(private readonly options: ComparisonOptions) {
    for (const { name } of options.config.routing.targets)
      this.targets.set(name, { lacks: {}, owed: 0, letters: new Map() });
  }

  static async open(options: ComparisonOptions): Promise<Comparison> {
    const { store, loggedEvents, range } = options;
    const comparison = new Comparison(options);
    const selection = { streams: loggedEvents.streams.map(({ id }) => id), range };
    const after = (some: Letter[]): Promise<Letter[]> => store.letters.read(selection, (some.at(-1)?.id ?? -1) + 1);
    for (let some = await after([]); some.length > 0; some = await after(some)) {
      for (const { stream, offset = -1, target, event, window } of some) {
        const isLogged = loggedEvents.streams.some(({ id, first }) => id === stream && offset >= first);
        const id = isLogged ? placeOf(stream, offset) : contentId(event);
        const letters = comparison.targets.get(target ?? '')?.letters;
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

  /** Adds what is known only by its number: losses, and the letters that no event has been matched with. */
  async finish(): Promise<void> {
    const { store, loggedEvents, range } = this.options;
    // The other losses show in the log.
    const losses = (await store.losses.list(loggedEvents.streams.map(({ id }) => id))).flatMap(({ cause, ...loss }) =>
      cause === 'discarded' || cause === 'damaged' ? { ...loss, cause } : [],
    );
    for (const [name, tally] of this.targets) {
      const letters = [...tally.letters.values()]
        .flat()
        .map((window) => ({ window, cause: 'dead letter' as const, events: 1 }));
      const own = losses.filter(({ target }) => target === name).map((loss) => ({ ...loss, window: windowOf(loss) }));
      for (const { window, cause, events } of [...letters, ...own].filter((lack) => overlaps(lack.window, range))) {
        const known = isWithin(window, [range]) ? Math.min(events, tally.owed - missingOf(tally)) : 0;
        addLack(tally, cause, known);
        if (known < events)
          this.doubt ??= `the target "${name}" lacks events of ${describeWindow(window)} UTC (${cause}), which may lie in this range`;
      }
    }
  }

  #isNew(id: string): boolean {
    const [now, before] = this.#met;
    const isNew = !now.has(id) && !before.has(id);
    now.add(id);
    return isNew;
  }

  /** `rows` holds what today's config makes of the event for each target that it is for. */
  #judge({ id, isKnown, copies }: Lookup, event: Buffer, rows: Map<string, Buffer[]>, window: Window): void {
    const { loggedEvents, findings, config } = this.options;
    const missing = { event, key: id, window };
    findings.addFound(missing);
    const withoutCopy = (target?: string): Lack | 'untraced' =>
      !isKnown && (this.options.hasKeysFor(window) || loggedEvents.isWhole(window, target))
        ? 'not collected'
        : 'untraced';
    const states = new Set<Lack | CopyState | 'untraced'>(rows.size + copies.length === 0 ? [withoutCopy()] : []);
    for (const [name, own] of rows) {
      const tally = this.targets.get(name)!;
      const state = takeLetter(tally, copies, [event, ...own])
        ? 'dead letter'
        : (this.#stateFor(name, copies) ?? withoutCopy(name));
      states.add(state);
      tally.owed++;
      // Its letter has been dropped, which has left an accepted loss.
      if (state === 'refused') addLack(tally, 'not sent');
      else if (state !== 'taken' && state !== 'untraced') addLack(tally, state);
      if (state !== 'not sent' && state !== 'not in the config') continue;
      const logged = copies.map(({ record }) => windowOf(record));
      findings.addUnsent(name, missing, logged, eventTimeOf(event, event, config.eventTime));
    }
    if (states.delete('untraced')) this.untraced[isKnown ? 'known' : 'unknown']++;
    states.delete('taken');
    if (states.size > 0) this.counts.lacking++;
    if (states.has('dead letter')) this.counts.deadLetters++;
    if (!states.has('not collected')) return;
    this.counts.notCollected++;
    findings.addUncollected(missing);
  }

  #stateFor(target: string, copies: Copy[]): CopyState | undefined {
    const states = copies.map((copy) => this.options.loggedEvents.stateOf(copy, target));
    return BEST_FIRST.find((each) => states.includes(each));
  }
}

export function missingOf({ lacks }: Pick<Tally, 'lacks'>): number {
  return Object.values(lacks).reduce((sum, count) => sum + count, 0);
}

function placeOf(stream: number, offset: number): string {
  return `${stream} ${offset}`;
}

function addLack({ lacks }: Tally, lack: Lack, count = 1): void {
  if (count > 0) lacks[lack] = (lacks[lack] ?? 0) + count;
}

/** A letter holds the event as the API sent it, or one of the rows that were made of it. */
function takeLetter({ letters }: Tally, copies: Copy[], forms: Buffer[]): boolean {
  if (letters.size === 0) return false;
  const places = copies.map(({ record, offset }) => placeOf(record.stream, offset));
  return [...places, ...forms.map(contentId)].filter((id) => letters.delete(id)).length > 0;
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
