// Events that cannot be read, that a rule or a pipeline failed on, or that a target will not take. A letter is open for
// as long as it is stored, and its event and its reason are encrypted.
import { Failure } from '../model/failure.js';
import type { Window } from '../model/window.js';
import { LETTER_LABEL, type Cipher } from './cipher.js';
import type { Database } from './database.js';
import { addLoss, ALL_TARGETS, type NewLoss } from './losses.js';
import { boundsOf, type Sql, type SqlValue } from './sql.js';

const AT_A_TIME = 1000;
const MOST_BYTES_AT_A_TIME = 4 * 1024 * 1024;

export interface NewLetter {
  /** What failed. An event that a target refused has passed its pipelines; any other is as the API sent it. */
  stage: 'source' | 'pipeline' | 'target';
  /** Whom it is kept for. One of the source has no event to send. */
  target: string | null;
  event: Buffer;
  reason: string;
  window: Window;
  /** That of its event in the stream. */
  offset?: number;
  /** The table of the row that failed. */
  table?: string;
  /** Of an event that a target refused, whose pipelines may have removed the field that told it. */
  eventTime?: number;
  /** The readers that its event had reached, by id. One letter of an event has this, and passes it on if it is rerouted. */
  reached?: string[];
  /** The order of the redelivery that has made it, which must not close it when it goes on after a failure. */
  redelivery?: number;
}

export interface Letter extends NewLetter {
  id: number;
  stream: number;
  madeAt: number;
}

/** The letters of some streams, and of those the ones whose windows touch a range. */
export interface LetterSelection {
  streams: number[];
  range?: Window;
  target?: string;
}

export interface LetterGroup extends Pick<Letter, 'stream' | 'stage' | 'target' | 'reason'> {
  count: number;
  first: number;
  last: number;
}

export interface LetterReason extends Omit<LetterGroup, 'stream' | 'first'> {
  sample: number;
}

export interface LetterCount {
  stream: number;
  /** The middle of their window, if they are counted by window. */
  time: number;
  count: number;
  /** Those that fail the check. */
  unaccepted: number;
}

type Row = Pick<Letter, 'id' | 'stream' | 'stage' | 'target' | 'madeAt'> & {
  since: number;
  until: number;
  body: Buffer;
};

const SELECTED = `stream = ANY($1) AND since < $3 AND $2 < greatest(until, since + 1)
  AND (CAST($4 AS text) IS NULL OR target = $4)`;

function valuesOf({ streams, range, target }: LetterSelection): SqlValue[] {
  return [streams, ...boundsOf(range), target];
}

function idsThatFit(sizes: { id: number; size: number }[]): number[] {
  let bytes = 0;
  return sizes.filter(({ size }, index) => (bytes += size) <= MOST_BYTES_AT_A_TIME || index === 0).map(({ id }) => id);
}

export class DeadLetters {
  constructor(
    private readonly database: Database,
    private readonly cipher: Cipher,
  ) {}

  /** Resolves with their ids. */
  async add(sql: Sql, stream: number, letters: NewLetter[], madeAt = Date.now()): Promise<number[]> {
    const ids: number[] = [];
    const digests = new Map<string, string>();
    let bytes = 0;
    for (const { stage, target, event, window, ...details } of letters) {
      const body = Buffer.concat(
        this.cipher.encryptParts([Buffer.from(`${JSON.stringify(details)}\n`), event], LETTER_LABEL),
      );
      const digest = digests.get(details.reason) ?? this.cipher.digest(details.reason);
      digests.set(details.reason, digest);
      bytes += body.length;
      const [added] = await sql.query<{ id: number }>(
        `INSERT INTO pollard_letters (stream, target, stage, reason_digest, made_at, since, until, body)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id`,
        [stream, target, stage, digest, madeAt, Math.floor(window.from), Math.ceil(window.to), body],
      );
      ids.push(added!.id);
    }
    if (bytes > 0) await sql.query('UPDATE pollard_streams SET size = size + $2 WHERE id = $1', [stream, bytes]);
    return ids;
  }

  /** Resolves with how many were still open. */
  async close(sql: Sql, stream: number, ids: number[]): Promise<number> {
    const remove = 'DELETE FROM pollard_letters WHERE id = ANY($1) RETURNING length(body) AS size';
    const closed = await sql.query<{ size: number }>(remove, [ids]);
    const bytes = closed.reduce((sum, { size }) => sum + size, 0);
    await sql.query('UPDATE pollard_streams SET size = size - $2 WHERE id = $1', [stream, bytes]);
    return closed.length;
  }

  /** Closes them unsent, and resolves with how many there were. Their time keeps an accepted loss. */
  async drop(streams: number[]): Promise<number> {
    let dropped = 0;
    for (const stream of streams) {
      for (let count = AT_A_TIME; count === AT_A_TIME; dropped += count) {
        const some = `SELECT id FROM pollard_letters WHERE stream = $1 LIMIT ${AT_A_TIME}`;
        const ids = (await this.database.query<{ id: number }>(some, [stream])).map(({ id }) => id);
        count = await this.database.transaction((sql) => this.#drop(sql, stream, ids), 'durable');
      }
    }
    return dropped;
  }

  async #drop(sql: Sql, stream: number, ids: number[]): Promise<number> {
    const windows = await sql.query<Pick<NewLoss, 'target' | 'since' | 'until' | 'events'>>(
      `SELECT coalesce(target, '${ALL_TARGETS}') AS target, since, until, count(*) AS events FROM pollard_letters
       WHERE id = ANY($1) GROUP BY target, since, until ORDER BY since`,
      [ids],
    );
    for (const own of windows) await addLoss(sql, { ...own, stream, cause: 'dropped', isAccepted: 1 });
    return this.close(sql, stream, ids);
  }

  /** For each stream that has any, or with `byWindow` for each of its windows, oldest first. */
  counts(selection: LetterSelection, { byWindow = false } = {}): Promise<LetterCount[]> {
    return this.database.query(
      `SELECT stream, ${byWindow ? '(since + until) / 2' : '0 + 0'} AS time, count(*) AS count,
       count(*) - sum(is_accepted) AS unaccepted FROM pollard_letters WHERE ${SELECTED} GROUP BY 1, 2 ORDER BY 1, 2`,
      valuesOf(selection),
    );
  }

  /** The largest first. */
  async groups(selection: LetterSelection): Promise<LetterGroup[]> {
    const found = await this.database.query<Omit<LetterGroup, 'reason'> & { sample: number }>(
      `SELECT stream, stage, target, count(*) AS count, min(made_at) AS first, max(made_at) AS last, min(id) AS sample
       FROM pollard_letters WHERE ${SELECTED} GROUP BY stream, stage, target, reason_digest ORDER BY count DESC, sample`,
      valuesOf(selection),
    );
    const groups: LetterGroup[] = [];
    for (const { sample, ...group } of found)
      for (const { reason } of await this.#byIds([sample])) groups.push({ ...group, reason });
    return groups;
  }

  /** The `most` largest groups of all the streams together, each with the id of one of its letters. */
  async reasons(streams: number[], most: number): Promise<{ reasons: LetterReason[]; total: number }> {
    const found = await this.database.query<Omit<LetterReason, 'reason'> & { total: number }>(
      `SELECT stage, target, count(*) AS count, max(made_at) AS last, min(id) AS sample, count(*) OVER () AS total
       FROM pollard_letters WHERE stream = ANY($1) GROUP BY stage, target, reason_digest
       ORDER BY count DESC, sample LIMIT $2`,
      [streams, most],
    );
    const reasons: LetterReason[] = [];
    for (const { total: _, ...group } of found)
      for (const { reason } of await this.#byIds([group.sample])) reasons.push({ ...group, reason });
    return { reasons, total: found[0]?.total ?? 0 };
  }

  /** For each stream and target that has any: how many, and the id of the latest. */
  byTarget(): Promise<(Pick<Letter, 'stream' | 'target'> & { count: number; latest: number })[]> {
    return this.database.query(
      'SELECT stream, target, count(*) AS count, max(id) AS latest FROM pollard_letters GROUP BY stream, target',
    );
  }

  /** Up to `most` that are older than the id `before`, newest first. With `like`, those of that letter's group. */
  async latest(
    streams: number[],
    most: number,
    { like, before }: { like?: number; before?: number },
  ): Promise<Letter[]> {
    const sizes = await this.database.query<{ id: number; size: number }>(
      `SELECT id, length(body) AS size FROM pollard_letters AS own WHERE stream = ANY($1) AND id < $3
       AND (CAST($4 AS bigint) IS NULL OR EXISTS (SELECT 1 FROM pollard_letters WHERE id = $4 AND stage = own.stage
         AND reason_digest = own.reason_digest AND coalesce(target, '') = coalesce(own.target, '')))
       ORDER BY id DESC LIMIT $2`,
      [streams, most, before ?? Number.MAX_SAFE_INTEGER, like],
    );
    return (await this.#byIds(idsThatFit(sizes))).reverse();
  }

  /** Whom they are kept for, each with the id after its last one. */
  targets(selection: LetterSelection): Promise<{ target: string | null; count: number; end: number }[]> {
    const find = `SELECT target, count(*) AS count, max(id) + 1 AS "end" FROM pollard_letters WHERE ${SELECTED} GROUP BY target`;
    return this.database.query(find, valuesOf(selection));
  }

  /** Some of those whose ids lie from `from` up to `to`, oldest first. */
  async read(selection: LetterSelection, from = 0, to = Number.MAX_SAFE_INTEGER): Promise<Letter[]> {
    const sizes = await this.database.query<{ id: number; size: number }>(
      `SELECT id, length(body) AS size FROM pollard_letters WHERE ${SELECTED} AND id >= $5 AND id < $6
       ORDER BY id LIMIT ${AT_A_TIME}`,
      [...valuesOf(selection), from, to],
    );
    return this.#byIds(idsThatFit(sizes));
  }

  async #byIds(ids: number[]): Promise<Letter[]> {
    const rows = await this.database.query<Row>('SELECT * FROM pollard_letters WHERE id = ANY($1) ORDER BY id', [ids]);
    return rows.map(({ id, stream, stage, target, madeAt, since, until, body }) => {
      return { id, stream, stage, target, madeAt, window: { from: since, to: until }, ...this.#open(body) };
    });
  }

  #open(body: Buffer): Pick<Letter, 'event' | 'reason'> & Partial<Letter> {
    try {
      const plain = this.cipher.decryptParts(body, LETTER_LABEL);
      const split = plain.indexOf('\n');
      return {
        ...(JSON.parse(plain.toString('utf8', 0, split)) as Pick<Letter, 'reason'>),
        event: plain.subarray(split + 1),
      };
    } catch (error) {
      const reason = error instanceof Failure ? error.message : 'This dead letter is damaged in the store.';
      return { stage: 'source', event: Buffer.from('null'), reason };
    }
  }
}
