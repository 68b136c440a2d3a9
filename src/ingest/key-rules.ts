// Keys belong to the rule that made them. After a change of `dedupe`, the events that the log holds of a window get keys
// by the new rule before that window is read, so nothing is repeated, and nothing is dropped for an old rule's sake.
import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { JsonPath } from '../json/path.js';
import type { Events } from '../model/page.js';
import type { Schedule } from '../model/polling/schedule.js';
import type { Window } from '../model/window.js';
import type { KeyList } from '../store/keys/key-list.js';
import { keyOwnerOf, type KeyRule, type KeySpace } from '../store/keys/spaces.js';
import type { Store } from '../store/store.js';

export interface Dedupe {
  /** The paths that identify an event; none means the whole event. */
  key: JsonPath[];
  ttlMs?: number;
}

/** A connector, as far as its keys care. */
export interface KeyOwner {
  name: string;
  template?: string;
  endpoint: string;
  dedupe?: Dedupe;
  schedule: Schedule;
}

type KeyMaker = (events: Events, space: KeySpace) => Promise<KeyList>;

export class KeyRules {
  /** The spaces that must be asked too, since they know events of the window that have left the log. */
  readonly earlier: KeySpace[] = [];

  private constructor(
    private readonly store: Store,
    private readonly owner: string,
    readonly current: KeySpace,
    private readonly others: KeySpace[],
    private readonly livePrefix?: string,
  ) {}

  static async open(
    store: Store,
    device: string,
    connector: KeyOwner,
    window: Window,
    keysOf: KeyMaker,
  ): Promise<KeyRules> {
    const owner = keyOwnerOf(device, connector, connector.endpoint);
    const { current, others } = await spacesOf(store, owner, { paths: pathsOf(connector) });
    const rules = new KeyRules(store, owner, current, others);
    const { bounds, persistent, windowMs } = connector.schedule;
    // Without a window, any event that was ever collected may come again.
    const from = bounds === 'none' || persistent ? 0 : window.from - windowMs;
    for (const space of rules.others) {
      const isWhole = await rules.#rekey(space, from, keysOf);
      const mayKnowMore = !isWhole || space.trimmedTo > (from && window.from);
      if (mayKnowMore && window.from < Math.max(current.madeAt, space.usedAt)) rules.earlier.push(space);
    }
    return rules;
  }

  /** Keys of another `owner`, made by the connector's rule. */
  static async apart(store: Store, device: string, connector: KeyOwner, owner: string): Promise<KeyRules> {
    const liveOwner = keyOwnerOf(device, connector, connector.endpoint);
    const { current: live } = await spacesOf(store, liveOwner, { paths: pathsOf(connector) });
    return new KeyRules(store, owner, (await spacesOf(store, owner, live.rule)).current, [], live.prefix);
  }

  /** Targets name an event by its key, which must be the one that live polling gives it. */
  asNames(keys: KeyList): KeyList {
    return this.livePrefix === undefined ? keys : keys.withPrefix(this.livePrefix);
  }

  ignore(fields: string[], advice: string): Promise<void> {
    const { paths, ignored = [] } = this.current.rule;
    return this.store.keySpaces.add(this.owner, { paths, ignored: [...ignored, ...fields] }, advice);
  }

  async forget(seenBefore: number): Promise<void> {
    const { keySpaces } = this.store;
    await keySpaces.keys.forget(this.current.prefix, seenBefore);
    const isOver = ({ usedAt }: KeySpace): boolean => Math.max(usedAt, this.current.madeAt) < seenBefore;
    for (const { prefix } of this.others.filter(isOver)) await keySpaces.forget(prefix);
  }

  /** Resolves with whether all its records could be read. */
  async #rekey({ prefix }: KeySpace, from: number, keysOf: KeyMaker): Promise<boolean> {
    const { keySpaces, log } = this.store;
    let isWhole = true;
    for (const record of await keySpaces.records(prefix, from)) {
      const body = await log.readIfWhole(record);
      const keys = body && (await keysOf(body.events, this.current));
      if (keys) await keySpaces.rekey(record, this.current.prefix, { keys, seen: record.collectedAt });
      else isWhole = false;
      await setImmediate();
    }
    return isWhole;
  }
}

function pathsOf({ dedupe }: KeyOwner): string[] {
  return dedupe?.key.map(({ text }) => text) ?? [];
}

/** Makes a space for the rule, if the owner has none with its paths. */
async function spacesOf(
  store: Store,
  owner: string,
  wanted: KeyRule,
): Promise<{ current: KeySpace; others: KeySpace[] }> {
  const spaces = await store.keySpaces.of(owner);
  // The latest has learnt the most about the fields to ignore.
  const current = spaces.findLast(({ rule }) => isDeepStrictEqual(rule.paths, wanted.paths));
  if (current) return { current, others: spaces.filter((space) => space !== current) };
  await store.keySpaces.add(owner, wanted);
  return spacesOf(store, owner, wanted);
}
