// The event log. Its invariants:
// - A page's events, its position, its dedupe keys and its dead letters are recorded in one durable transaction.
// - The records of a stream cover its offsets without a hole. Offsets are taken under the stream's row lock.
// - A record never changes, and is deleted only when every target's reader has passed it (see trim.ts).
// - A record that is appended makes each reader of its stream due, unless that reader is waiting out a failure.
import { LRUCache } from 'lru-cache';
import { bytesOf } from '../json/lines.js';
import { Failure } from '../model/failure.js';
import type { Events } from '../model/page.js';
import type { Collected } from '../model/polling/pass.js';
import type { Window } from '../model/window.js';
import { DamagedRecord, type Bodies, type RecordBody, type StoredBody, type WrittenBody } from './bodies.js';
import type { Database } from './database.js';
import type { DeadLetters, NewLetter } from './dead-letters.js';
import { addToSlots } from './history.js';
import type { KeySpaces, KeyUpdate } from './keys/spaces.js';
import type { DueReader } from './readers.js';
import { memoryOf, RECORD_COLUMNS, Superseded, type LogRecord } from './record.js';
import { boundsOf, type Sql } from './sql.js';

/** A reader that is up to date takes its records from here. */
const CACHE_BYTES = 16 * 1024 * 1024;

/** Where a series of passes stands. A replay has several such lanes. */
export interface StoredPosition {
  /** Counts its writes, so that of two attempts that have read the same one, only one can go on from it. */
  version: number;
  /** Orders the attempts. */
  fence: number;
  entry: string;
}

export interface Append {
  stream: number;
  lane: string;
  /** Its `version` is the one that was read, or 0. */
  position: StoredPosition;
  window: Window;
  collectedAt: number;
  /** The stream in whose history the events are counted: for a replay, the live one. */
  countedIn?: number;
  bodies: RecordBody[];
  /** All events of the first page. If some are duplicates, the indexes of the others. */
  page?: { events: Events; fresh?: number[] };
  keys?: KeyUpdate;
  letters: NewLetter[];
}

interface Cached {
  body: Promise<RecordBody>;
  /** How many live readers have yet to pass it, where that is known. */
  readers?: number;
}

export class EventLog {
  /** Takes part in the transaction of each append. */
  onAppending?: (sql: Sql, append: Append) => Promise<void>;
  /** Hears of each append of this process, once it is durable. */
  onAppended?: (due: DueReader[]) => void;
  /** The bytes that this process has appended. */
  appendedBytes = 0;
  readonly #cache = new LRUCache<number, Cached>({ maxSize: CACHE_BYTES });

  constructor(
    private readonly database: Database,
    private readonly bodies: Bodies,
    private readonly keySpaces: KeySpaces,
    private readonly letters: DeadLetters,
  ) {}

  async positionOf(stream: number, lane: string): Promise<StoredPosition | undefined> {
    const find = 'SELECT version, fence, entry FROM pollard_positions WHERE stream = $1 AND lane = $2';
    return (await this.database.query<StoredPosition>(find, [stream, lane]))[0];
  }

  /**
   * Resolves at the commit, which outlives a kill, so that the next page need not wait until this one is `durable`.
   * Throws `Superseded` if the position has moved since it was read, and `KeysChanged` if the keys have.
   */
  async append(append: Append): Promise<{ durable: Promise<void> }> {
    const { stream, bodies, keys, letters } = append;
    const stored = await this.bodies.write(bodies);
    const record = async (sql: Sql): Promise<DueReader[]> => {
      const due = await this.#insert(sql, append, stored);
      await movePosition(sql, append);
      if (keys) await this.keySpaces.record(sql, keys);
      await this.letters.add(sql, stream, letters);
      await this.onAppending?.(sql, append);
      return due;
    };
    const due = await this.database.transaction(record).catch(async (error: unknown) => {
      // Files go only once the store says that no record names them. Any that stay are found as orphans.
      const [ids, find] = [
        stored.flatMap(({ id, file }) => (id === file ? id : [])),
        'SELECT id FROM pollard_records WHERE stream = $1 AND id = ANY($2)',
      ];
      const recorded = await this.database.query(find, [stream, ids]).catch(() => ids);
      if (recorded.length === 0) await this.bodies.removeFiles(ids);
      throw error;
    });
    if (bodies.length + letters.length === 0) return { durable: Promise.resolve() };
    const durable = this.database.sync().then(() => this.onAppended?.(due));
    // Its caller hears of a failure, some pages later.
    durable.catch(() => {});
    return { durable };
  }

  /** The records from the one that holds `offset` on. With `range`, only those whose windows touch it. */
  after(stream: number, offset: number, limit: number, range?: Window): Promise<LogRecord[]> {
    return this.database.query(
      `SELECT ${RECORD_COLUMNS} FROM pollard_records WHERE stream = $1 AND next > $2
       AND since < $5 AND $4 < greatest(until, since + 1) ORDER BY next LIMIT $3`,
      [stream, offset, limit, ...boundsOf(range)],
    );
  }

  /** Stand-ins for the records that a damaged database lacks, with windows that span those of their neighbours. */
  missing(stream: number): Promise<LogRecord[]> {
    return this.database.query(
      `SELECT * FROM (
         SELECT $1 AS stream, -1 AS id, 0 AS collected_at, 1 AS size, lag(next) OVER along AS first, first AS next,
           least(lag(since) OVER along, since) AS since, greatest(lag(until) OVER along, until) AS until
         FROM (SELECT first, next, since, until FROM pollard_records WHERE stream = $1
           UNION ALL SELECT first, first, trimmed_to, trimmed_to FROM pollard_streams WHERE id = $1
           UNION ALL SELECT next, next, CAST($2 AS bigint), $2 FROM pollard_streams WHERE id = $1) AS known
         WINDOW along AS (ORDER BY first, next)
       ) AS holes WHERE first < next`,
      [stream, Date.now()],
    );
  }

  /**
   * A connector has appended so many `events` from the time `since` on. A store that has fewer was lost, or put back from
   * a copy. It gets a hole for the rest, which its readers count as they do any missing record.
   */
  expect(stream: number, { events, since }: Collected): Promise<void> {
    return this.database.transaction(async (sql) => {
      const grown = await sql.query(
        `UPDATE pollard_streams SET next = $2, trimmed_to = CASE WHEN next = 0 THEN $3 ELSE trimmed_to END
         WHERE id = $1 AND next < $2 RETURNING 1`,
        [stream, events, Math.floor(since)],
      );
      if (grown.length > 0) await moveHeads(sql, stream, events, Date.now());
    });
  }

  /** How many events some streams have for the windows that touch a range, and where the first of those begins. */
  async extentOf(streams: number[], range: Window): Promise<{ events: number; since: number | null }> {
    const [extent] = await this.database.query<{ events: number; since: number | null }>(
      `SELECT coalesce(sum(next - first), 0) AS events, min(since) AS since FROM pollard_records
       WHERE stream = ANY($1) AND since < $3 AND $2 < greatest(until, since + 1)`,
      [streams, ...boundsOf(range)],
    );
    return extent!;
  }

  /** Throws `DamagedRecord` if it can never be read. `readers` is how many live readers its stream has. */
  read(record: LogRecord, readers?: number): Promise<RecordBody> {
    let body = this.#cache.get(record.id)?.body;
    if (!body) {
      this.#cache.set(record.id, { body: (body = this.#load(record)), readers }, { size: memoryOf(record) });
      body.catch(() => this.#cache.delete(record.id));
    }
    return body;
  }

  /** A live reader has passed a record. To let go of it early spares the garbage collector much work. */
  passed({ id }: LogRecord): void {
    const cached = this.#cache.peek(id);
    if (cached?.readers && --cached.readers === 0) this.#cache.delete(id);
  }

  /** Like `read`, but a search through the past must not push the readers' records out of memory. */
  peek(record: LogRecord): Promise<RecordBody> {
    return this.#cache.peek(record.id)?.body ?? this.#load(record);
  }

  /** Nothing if it is damaged, or if its key has been retired. */
  readIfWhole(record: LogRecord): Promise<RecordBody | undefined> {
    return this.read(record).catch((error: unknown) => {
      if (Failure.from(error).traits.kind === 'storage') throw error;
      return undefined;
    });
  }

  async #load({ stream, next, id }: LogRecord): Promise<RecordBody> {
    const find = `SELECT id, size, stored_size, cipher_key, body AS bytes, file, file_offset FROM pollard_records
      WHERE stream = $1 AND next = $2 AND id = $3`;
    const [row] = await this.database.query<StoredBody>(find, [stream, next, id]);
    if (!row) throw new DamagedRecord('the store has lost its record of them, so it cannot tell whether they arrived');
    return this.bodies.read(row);
  }

  async #insert(sql: Sql, append: Append, stored: WrittenBody[]): Promise<DueReader[]> {
    const { stream, window, collectedAt, keys } = append;
    const count = stored.reduce((sum, { body }) => sum + body.events.length, 0);
    const bytes = stored.reduce((sum, { size }) => sum + size, 0);
    const [grown] = await sql.query<{ next: number; revision: string | null }>(
      `UPDATE pollard_streams SET next = next + $2, size = size + $3, oldest_at = coalesce(oldest_at, $4),
       dead_letters = dead_letters + $5 WHERE id = $1 RETURNING next, revision`,
      [stream, count, bytes, count > 0 ? collectedAt : null, append.letters.length],
    );
    if (!grown) throw new Superseded();
    if (count === 0) return [];

    const readers = await moveHeads(sql, stream, grown.next, collectedAt);
    let next = grown.next - count;
    for (const { id, body, size, storedSize, cipherKey, bytes: inline, file, fileOffset } of stored) {
      const first = next;
      next += body.events.length;
      await sql.query(
        `INSERT INTO pollard_records (stream, first, next, id, collected_at, since, until, size, keyed_by, cipher_key, body,
         file, file_offset, stored_size) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)`,
        [
          stream,
          first,
          next,
          id,
          collectedAt,
          Math.floor(window.from),
          Math.ceil(window.to),
          size,
          keys?.prefix,
          cipherKey,
          inline,
          file,
          fileOffset,
          storedSize,
        ],
      );
      const record = { stream, id, first, next, collectedAt, since: window.from, until: window.to, size };
      // A record that would leave the cache before any reader has come to it only makes work for the garbage collector.
      const [memory, behind] = [memoryOf(record), Math.min(...readers.map(({ position }) => first - position))];
      if (behind * memory < CACHE_BYTES * (next - first))
        this.#cache.set(id, { body: Promise.resolve(body), readers: readers.length }, { size: memory });
    }
    this.appendedBytes += bytes;
    // With dedupe a window begins one unit early, so its start may lie in the hour before its events.
    const middle = Math.min((window.from + window.to) / 2, collectedAt);
    const collected = { at: collectedAt, bytes: append.bodies.reduce((sum, { events }) => sum + bytesOf(events), 0) };
    if (append.countedIn !== undefined) await addToSlots(sql, append.countedIn, middle, count, { collected });
    return readers.filter(({ tries }) => tries === 0 && grown.revision !== null);
  }
}

function moveHeads(sql: Sql, stream: number, head: number, now: number): Promise<(DueReader & { position: number })[]> {
  return sql.query(
    `UPDATE pollard_readers SET head = $2,
     due_at = CASE WHEN failure IS NULL OR due_at IS NULL THEN least(coalesce(due_at, $3), $3) ELSE due_at END
     WHERE stream = $1 AND purpose = 'live' AND removed_at IS NULL RETURNING id, destination, tries, position`,
    [stream, head, now],
  );
}

async function movePosition(sql: Sql, { stream, lane, position }: Append): Promise<void> {
  const moved = await sql.query(
    `INSERT INTO pollard_positions AS stored VALUES ($1, $2, 1, $4, $5) ON CONFLICT (stream, lane)
     DO UPDATE SET version = stored.version + 1, fence = $4, entry = $5 WHERE stored.version = $3 RETURNING version`,
    [stream, lane, position.version, position.fence, position.entry],
  );
  if (moved.length === 0) throw new Superseded();
}
