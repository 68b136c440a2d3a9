// Keys are hashes, so each one lands on another page of a large table, and writing them as they come would cost a page
// a key. They are appended to a log instead, which each process indexes in memory, and merged into the table in order.
import { setImmediate } from 'node:timers/promises';
import type Database from 'libsql';
import { orRandom, type KeyStore, type SeenKeys } from './keys.js';
import type { LocalStore } from './local.js';

/** The log is merged once it holds this many keys. */
const LOG_LIMIT = 250_000;
/** SQLite blocks the process, so long work is done in slices of this many keys. */
const SLICE = 10_000;

const IN_RANGE = 'key > unhex(?) AND key <= unhex(?)';

const OF_OWNERS = 'owner >= ?1 AND owner < ?1 || char(1114111)';

const STATEMENTS = {
  // Keys travel as one JSON text each way: a call for each would cost more than its lookup.
  find: 'SELECT json_group_object(value, seen) AS found FROM json_each(?) JOIN keys ON keys.key = unhex(value)',
  merge: `INSERT INTO keys SELECT unhex(key), value FROM json_each(?) WHERE true
    ON CONFLICT DO UPDATE SET seen = max(seen, excluded.seen)`,
  append: 'INSERT INTO sightings (seen, list) VALUES (?, ?)',
  startOfLog: 'SELECT min(id) AS id FROM sightings',
  readLog: 'SELECT id, seen, list FROM sightings WHERE id > ? ORDER BY id',
  cutLog: 'DELETE FROM sightings WHERE id <= ?',
  endOfSlice: `SELECT hex(key) AS key FROM keys WHERE ${IN_RANGE} LIMIT 1 OFFSET ${SLICE}`,
  forget: `DELETE FROM keys WHERE ${IN_RANGE} AND seen < ?`,
  lease:
    'INSERT INTO leases VALUES (?, ?) ON CONFLICT DO UPDATE SET until = excluded.until WHERE until < ? OR until = ?',
  release: 'DELETE FROM leases WHERE name = ? AND until = ?',
  claimPrefix: 'INSERT OR IGNORE INTO prefixes VALUES (?, ?)',
  prefix: 'SELECT prefix FROM prefixes WHERE owner = ?',
  prefixes: `SELECT prefix FROM prefixes WHERE ${OF_OWNERS}`,
  movePrefixes: `UPDATE OR IGNORE prefixes SET owner = ?2 || substr(owner, length(?1) + 1) WHERE ${OF_OWNERS}`,
  dropPrefixes: `DELETE FROM prefixes WHERE ${OF_OWNERS}`,
};

/** The keys of the log's rows from `first` to `last`. */
interface LogIndex {
  first: number | null;
  last: number;
  seen: Map<string, number>;
}

export class LocalKeys implements KeyStore {
  readonly #database: Database.Database;
  readonly #statements: Record<keyof typeof STATEMENTS, Database.Statement>;
  #log: LogIndex = { first: null, last: 0, seen: new Map() };
  #merging?: Promise<void>;

  constructor({ database }: LocalStore) {
    this.#database = database;
    // The cache holds the table's inner pages.
    database.exec('PRAGMA cache_size = -12000');
    const prepared = Object.entries(STATEMENTS).map(([name, sql]) => [name, database.prepare(sql)]);
    this.#statements = Object.fromEntries(prepared) as Record<string, Database.Statement>;
  }

  async lastSeen(keys: string[]): Promise<Map<string, number>> {
    const logged = this.#catchUp().seen;
    const { found } = this.#statements.find.get([JSON.stringify(keys)]) as { found: string };
    const lastSeen = new Map(Object.entries(JSON.parse(found) as Record<string, number>));
    for (const key of keys) if (logged.has(key)) lastSeen.set(key, logged.get(key)!);
    return lastSeen;
  }

  async record({ keys, seen }: SeenKeys, commit: () => void): Promise<void> {
    const both = (): void => {
      if (keys.length > 0) this.#statements.append.run([seen, JSON.stringify(keys)]);
      commit();
    };
    this.#database.transaction(both).immediate();
    if (this.#log.seen.size >= LOG_LIMIT) await this.#mergeOnce();
  }

  async forget(prefix: string, seenBefore: number): Promise<void> {
    await this.#mergeOnce();
    const { endOfSlice, forget } = this.#statements;
    const last = prefix.padEnd(64, 'f');
    for (let from = prefix; from !== last; await setImmediate()) {
      const [end] = endOfSlice.all([from, last]) as { key: string }[];
      const to = end?.key ?? last;
      forget.run([from, to, seenBefore]);
      from = to;
    }
  }

  async prefixFor(owner: string, wanted: string[]): Promise<string> {
    const find = (): string | undefined => (this.#statements.prefix.all([owner]) as { prefix: string }[])[0]?.prefix;
    const known = find();
    if (known !== undefined) return known;
    for (const prefix of orRandom(wanted)) this.#statements.claimPrefix.run([owner, prefix]);
    return find()!;
  }

  async prefixesOf(owners: string): Promise<string[]> {
    return (this.#statements.prefixes.all([owners]) as { prefix: string }[]).map(({ prefix }) => prefix);
  }

  async movePrefixes(owners: string, to: string): Promise<void> {
    this.#statements.movePrefixes.run([owners, to]);
  }

  async dropPrefixes(owners: string): Promise<void> {
    this.#statements.dropPrefixes.run([owners]);
  }

  /** The receipt is the lease's end. */
  async lease(name: string, durationMs: number, receipt = '0'): Promise<string | undefined> {
    const now = Date.now();
    const { changes } = this.#statements.lease.run([name, now + durationMs, now, Number(receipt)]);
    return changes === 1 ? String(now + durationMs) : undefined;
  }

  async release(name: string, receipt: string): Promise<void> {
    this.#statements.release.run([name, Number(receipt)]);
  }

  async close(): Promise<void> {}

  /** Indexes what any process has logged since. A log that begins elsewhere has been merged meanwhile. */
  #catchUp(): LogIndex {
    const { startOfLog, readLog } = this.#statements;
    const { id: first } = startOfLog.get([]) as { id: number | null };
    if (first !== this.#log.first) this.#log = { first, last: 0, seen: new Map() };
    for (const { id, seen, list } of readLog.all([this.#log.last]) as { id: number; seen: number; list: string }[]) {
      for (const key of JSON.parse(list) as string[]) this.#log.seen.set(key, seen);
      this.#log.last = id;
    }
    return this.#log;
  }

  #mergeOnce(): Promise<void> {
    return (this.#merging ??= this.#merge().finally(() => (this.#merging = undefined)));
  }

  /** The log is cut last, so a merge that is interrupted, or done by two processes, loses nothing. */
  async #merge(): Promise<void> {
    const { last, seen } = this.#catchUp();
    const keys = [...seen.keys()].sort();
    for (let at = 0; at < keys.length; at += SLICE) {
      const members = keys.slice(at, at + SLICE).map((key) => `"${key}":${seen.get(key)}`);
      this.#statements.merge.run([`{${members.join()}}`]);
      await setImmediate();
    }
    this.#statements.cutLog.run([last]);
    this.#catchUp();
  }
}
