// Tells the events that a connector has collected before from those that it has not.
import { setImmediate } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { keysInPool } from '../delivery/work/pool.js';
import { JsonPath } from '../json/path.js';
import type { Page } from '../model/page.js';
import { dedupeTtlOf } from '../model/polling/schedule.js';
import { HOUR, type Window } from '../model/window.js';
import { keysOf, numberIdentical } from '../store/keys/event-keys.js';
import { KeyIndex } from '../store/keys/key-index.js';
import { KeyList } from '../store/keys/key-list.js';
import { keyOwnerOf, KeysChanged, type KeySpace, type KeyUpdate } from '../store/keys/spaces.js';
import type { Store } from '../store/store.js';
import { describeChangedRepeat } from './changed-repeats.js';
import { KeyRules, type KeyOwner } from './key-rules.js';
import { findUnstableFields } from './unstable-content.js';

const LOOKUPS_AT_A_TIME = 10_000;
/** Events that are truly late look like unstable ones too, and to tell them apart takes time. */
const MOST_SUSPICIONS = 3;

export interface DedupeOptions {
  store: Store;
  /** For a replay, the live device. */
  device: string;
  connector: KeyOwner;
  window: Window;
  /** The window has been read before. */
  isRepeat?: boolean;
  /** The owner of the keys to use in place of the connector's, which are then neither asked nor added to. */
  ownKeys?: string;
  warn?(text: string): void;
}

/** What of a page has not been collected before. */
export interface Fresh extends Pick<Page, 'events' | 'badRecords'> {
  /** The key of each of those events. */
  keys?: KeyList;
  /** Their indexes in the page, unless they are all of it. */
  indexes?: number[];
}

/** For each event of some pages, and then each bad record. */
interface Lookup {
  keys: KeyList;
  lastSeen: Float64Array;
  isFresh: boolean[];
  /** The keys to record with the fresh ones. */
  update: KeyUpdate;
}

/** What the fetches of one connector share within this process, by the owner of their keys. */
const shared = new WeakMap<Store, Map<string, { turns: LimitFunction; tidiedAt: number }>>();
/** The keys of a page that has been fetched are made, even after a stop. */
const NO_STOP = new AbortController().signal;

export function ttlOf({ dedupe, schedule }: KeyOwner): number {
  return dedupe?.ttlMs ?? dedupeTtlOf(schedule);
}

export class DedupeFilter {
  readonly #own: { turns: LimitFunction; tidiedAt: number };
  readonly #ttlMs: number;
  /** Each poll gets all that the API holds, however old. */
  readonly #isSnapshot: boolean;
  #begun = new WeakMap<Page, Promise<KeyList>>();
  #rules?: KeyRules;
  #suspicions = 0;

  constructor(private readonly options: DedupeOptions) {
    const { store, device, connector } = options;
    const owner = options.ownKeys ?? keyOwnerOf(device, connector, connector.endpoint);
    const known = shared.get(store) ?? shared.set(store, new Map()).get(store)!;
    this.#own = known.get(owner) ?? known.set(owner, { turns: pLimit(1), tidiedAt: 0 }).get(owner)!;
    this.#ttlMs = ttlOf(connector);
    this.#isSnapshot = connector.schedule.bounds === 'none';
  }

  /** Makes the keys of a page while the one before it is still being synced. */
  begin(page: Page): void {
    if (!this.#rules) return;
    const keys = this.#keysOf(page, this.#rules.current);
    // `inTurn` hears of a failure, if the page gets that far.
    keys.catch(() => {});
    this.#begun.set(page, keys);
  }

  /**
   * Live polling and a replay's chunks overlap at their edges. Within a process they take turns from looking keys up to
   * recording them, and one that another process has overtaken looks again. Of several pages, none may have bad records.
   */
  inTurn(pages: Page[], append: (fresh: Fresh[], update: KeyUpdate) => Promise<void>): Promise<void> {
    return this.#own.turns(async () => {
      for (;;) {
        const { store, warn } = this.options;
        const { keys, lastSeen, isFresh, update } = await this.lookUp(...pages);
        if (await this.#learnsUnstableFields(pages, isFresh)) continue;
        const fresh = this.#freshOf(pages, keys, isFresh);
        try {
          await append(fresh, update);
        } catch (error) {
          if (error instanceof KeysChanged) continue;
          throw error;
        }
        if (fresh.every(({ indexes }) => !indexes)) return;
        const { advice, rule } = this.#rules!.current;
        const sifted = { pages, keys, lastSeen, isFresh };
        const warning = advice ?? (rule.paths.length > 0 && (await describeChangedRepeat(store, rule, sifted)));
        return warning ? warn?.(warning) : undefined;
      }
    });
  }

  /** It records nothing. */
  async lookUp(...pages: Page[]): Promise<Lookup> {
    const { store, device, connector, window, ownKeys } = this.options;
    const { current, earlier } = (this.#rules ??= await (ownKeys === undefined
      ? KeyRules.open(store, device, connector, window, (events, space) => this.#keysOf({ events }, space))
      : KeyRules.apart(store, device, connector, ownKeys)));
    const keysIn = async (keysOfPage: (page: Page) => Promise<KeyList>): Promise<KeyList> =>
      KeyList.concat(await Promise.all(pages.map(keysOfPage)));
    const keys = await keysIn((page) => this.#begun.get(page) ?? this.#keysOf(page, current));
    for (const page of pages) this.#begun.delete(page);
    const version = (await store.keySpaces.versionOf(current.prefix)) ?? 0;
    const lastSeen = await this.#lastSeen(keys);
    const seenEarlier = await Promise.all(
      earlier.map(async (space) => this.#lastSeen(await keysIn((page) => this.#keysOf(page, space)))),
    );

    const now = Date.now();
    // However long a snapshot went unpolled, its keys hold until a whole poll has not shown them.
    const oldest = this.#isSnapshot ? 1 : Math.max(now - this.#ttlMs, 1);
    const recorded = new KeyIndex(keys.length);
    const isFresh: boolean[] = [];
    for (let nth = 0; nth < keys.length; nth++) {
      const seen = recorded.lastSeen(keys, nth) || lastSeen[nth]!;
      isFresh.push(seen < oldest && seenEarlier.every((times) => times[nth]! < oldest));
      if (seen === 0 || seen < now - this.#ttlMs / 4) recorded.add(keys, nth, now);
    }
    return { keys, lastSeen, isFresh, update: { prefix: current.prefix, version, keys: recorded.keys, seen: now } };
  }

  /** Forgets expired keys, now and then. It is called when a window has been read to its end. */
  async tidy(): Promise<void> {
    const now = Date.now();
    if (!this.#rules || now - this.#own.tidiedAt < Math.min(this.#ttlMs / 4, 6 * HOUR)) return;
    this.#own.tidiedAt = now;
    await this.#rules.forget(Math.floor((this.#isSnapshot ? this.options.window.to : now) - this.#ttlMs));
  }

  #freshOf(pages: Page[], keys: KeyList, isFresh: boolean[]): Fresh[] {
    let end = 0;
    return pages.map(({ events, badRecords = [] }) => {
      const start = end;
      end += events.length;
      const known = isFresh.indexOf(false, start);
      const indexes = known >= 0 && known < end ? [...events.keys()].filter((nth) => isFresh[start + nth]) : undefined;
      const own = keys.slice(start, end);
      return {
        events: indexes?.map((nth) => events.at(nth)!) ?? events,
        badRecords: badRecords.filter((_, nth) => isFresh[end + nth]),
        keys: this.#rules!.asNames(indexes ? own.pick(indexes) : own),
        indexes,
      };
    });
  }

  /** From then on, the keys leave those fields out. */
  async #learnsUnstableFields(pages: Page[], isFresh: boolean[]): Promise<boolean> {
    const { store, isRepeat, window } = this.options;
    const events = isRepeat && isFresh.includes(true) ? pages.flatMap((page) => [...page.events]) : [];
    const unknown = events.filter((_, nth) => isFresh[nth]);
    if (unknown.length === 0 || unknown.length < 0.9 * events.length || ++this.#suspicions > MOST_SUSPICIONS)
      return false;
    const found = await findUnstableFields(store, this.#rules!.current, window, unknown);
    if (!found) return false;
    await this.#rules!.ignore(found.fields, found.advice);
    [this.#rules, this.#begun] = [undefined, new WeakMap()];
    return true;
  }

  async #keysOf(
    { events, badRecords = [], identities }: Pick<Page, 'events' | 'badRecords' | 'identities'>,
    { prefix, rule }: KeySpace,
  ): Promise<KeyList> {
    const paths = rule.paths.map(
      (path) => this.options.connector.dedupe?.key.find(({ text }) => text === path) ?? new JsonPath(path),
    );
    const keys =
      identities && paths.length === 0
        ? await keysInPool(identities, { paths }, prefix, NO_STOP)
        : numberIdentical(await keysInPool(events, { ...rule, paths }, prefix, NO_STOP), events, paths);
    if (badRecords.length === 0) return keys;
    const bad = badRecords.map(({ json }) => Buffer.from(json));
    return KeyList.concat([keys, keysOf(bad, { paths: [] }, prefix)]);
  }

  async #lastSeen(keys: KeyList): Promise<Float64Array> {
    const lastSeen = new Float64Array(keys.length);
    for (let start = 0; start < keys.length; start += LOOKUPS_AT_A_TIME) {
      // SQLite blocks the thread.
      if (start > 0) await setImmediate();
      lastSeen.set(
        await this.options.store.keySpaces.keys.lastSeen(keys.slice(start, start + LOOKUPS_AT_A_TIME)),
        start,
      );
    }
    return lastSeen;
  }
}
