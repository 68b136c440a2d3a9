// Each target's place in each stream. One process at a time owns a reader, and its epoch, never a clock, fences off
// an owner that was taken for dead.
import type { FailureReport } from '../model/failure.js';
import { withoutRange } from '../model/polling/coverage.js';
import type { Warning } from '../model/status.js';
import type { Window } from '../model/window.js';
import { newId, type Database } from './database.js';
import { Superseded } from './record.js';
import type { Sql } from './sql.js';

/** A `live` reader follows its stream. The others belong to a command. */
export type Purpose = 'live' | 'resend' | 'redelivery';

export interface ReaderState {
  /** After a failure in the middle of a batch: for each table, the event and the row of it that the target needs next. */
  ahead?: [table: string, offset: number, row: number][];
  /** The events that the target has refused since it last took one. */
  refusals?: number;
  /** Of a redelivery: the events of the damaged records that it has passed. */
  damaged?: number;
  /** The batch that was begun ends here, and must be sent again just as it was. */
  pinnedTo?: number;
  /** The target's own, such as the length of its file. */
  notes?: Partial<Record<string, unknown>>;
  /** Of a redelivery: the command as it was typed, and the range that this meant when it began. */
  order?: { id: number; words: string; range: Window };
}

export interface ReaderRow {
  id: number;
  stream: number;
  target: string;
  destination: string;
  purpose: Purpose;
  /** The target has all events before this offset, and has to get those up to `head`. */
  position: number;
  head: number;
  /** Ranges of offsets that are not for it, since it was not in the config then. */
  skips: [from: number, to: number][];
  removedAt: number | null;
  state: ReaderState;
  owner: number | null;
  epoch: number;
  /** When it is to deliver next. Long past means that no worker does. */
  dueAt: number | null;
  /** Up to this offset it does not wait for a batch to fill. */
  flushTo: number;
  /** Whatever the target refuses of its next batch may become dead letters. */
  isAllowed: number;
  /** Failed tries in a row. */
  tries: number;
  failure: (FailureReport & { since: number }) | null;
  warning: Warning | null;
  delivered: number;
  bytes: number;
  redelivered: number;
  /** Those that it has had, less those that a resend has delivered. */
  deadLetters: number;
  discarded: number;
}

export type DueReader = Pick<ReaderRow, 'id' | 'destination' | 'tries'>;

/** `target` is the name that the reader has now, which an edit may have changed while its batch was under way. */
export type CommitStep = (sql: Sql, target: string) => Promise<void>;

const JSON_COLUMNS = ['skips', 'state', 'failure', 'warning'] as const;
/** A range that picks single events out of many records would leave more than are worth keeping. */
const MOST_SKIPS = 1000;
const WAITING = `purpose = 'live' AND removed_at IS NULL AND position < head`;
/** A job runs its readers itself. */
const OF_WORKERS = 'EXISTS (SELECT 1 FROM pollard_streams WHERE id = own.stream AND revision IS NOT NULL)';

function parsed(rows: Record<string, unknown>[]): ReaderRow[] {
  for (const row of rows)
    for (const column of JSON_COLUMNS) row[column] &&= JSON.parse(row[column] as string) as unknown;
  return rows as unknown as ReaderRow[];
}

/** How many events lie before it. Some of them may turn out not to be for its target. */
export function queuedFor({ position, head, skips }: Pick<ReaderRow, 'position' | 'head' | 'skips'>): number {
  return skips.reduce((left, [from, to]) => left - Math.max(to - Math.max(from, position), 0), head - position);
}

/** A redelivery has brought a target these offsets, so it no longer lacks them. The reader's row must be locked. */
export async function unskip(sql: Sql, stream: number, target: string, sent: ReaderRow['skips']): Promise<void> {
  const live = (await liveReadersOf(sql, stream)).find((reader) => reader.target === target);
  if (!live?.skips.length) return;
  const left = sent
    .reduce(
      (ranges, [from, to]) => withoutRange(ranges, { from, to }),
      live.skips.map(([from, to]) => ({ from, to })),
    )
    .map(({ from, to }) => [from, to]);
  if (left.length <= MOST_SKIPS)
    await sql.query('UPDATE pollard_readers SET skips = $2 WHERE id = $1', [live.id, JSON.stringify(left)]);
}

/** Those of a stream's targets, within a transaction. */
export async function liveReadersOf(sql: Sql, stream: number): Promise<ReaderRow[]> {
  return parsed(await sql.query(`SELECT * FROM pollard_readers WHERE stream = $1 AND purpose = 'live'`, [stream]));
}

export class Readers {
  constructor(private readonly database: Database) {}

  /** The live ones of some streams, or of all. */
  async list(streams?: number[]): Promise<ReaderRow[]> {
    const all = `SELECT * FROM pollard_readers WHERE purpose = 'live'`;
    return parsed(
      await (streams ? this.database.query(`${all} AND stream = ANY($1)`, [streams]) : this.database.query(all)),
    );
  }

  async waiting(): Promise<ReaderRow[]> {
    return parsed(
      await this.database.query(
        `SELECT * FROM pollard_readers AS own WHERE due_at IS NOT NULL AND ${WAITING} AND ${OF_WORKERS}`,
      ),
    );
  }

  /** Those that no other process owns, longest due first. */
  due(worker: number, now: number): Promise<DueReader[]> {
    return this.database.query(
      `SELECT id, destination, tries FROM pollard_readers AS own WHERE due_at <= $2 AND coalesce(owner, $1) = $1 AND ${OF_WORKERS} ORDER BY due_at`,
      [worker, now],
    );
  }

  /** The id of a command's reader. A kill leaves it behind, for the next such command to go on from. */
  async ofCommand(stream: number, target: string, purpose: Exclude<Purpose, 'live'>): Promise<number> {
    const [reader] = await this.database.query<{ id: number }>(
      `INSERT INTO pollard_readers (id, stream, target, destination, purpose, position, head) VALUES ($1, $2, $3, '', $4, 0, 0)
       ON CONFLICT (stream, target, purpose) WHERE purpose <> 'live' DO UPDATE SET destination = '' RETURNING id`,
      [newId(), stream, target, purpose],
    );
    return reader!.id;
  }

  /** Nothing if another process owns it, or this one has been taken for dead and has not beaten since. */
  async claim(id: number, worker: number): Promise<ReaderRow | undefined> {
    const claim = `UPDATE pollard_readers SET owner = $2, epoch = epoch + 1 WHERE id = $1 AND coalesce(owner, $2) = $2
      AND EXISTS (SELECT 1 FROM pollard_workers WHERE id = $2) RETURNING *`;
    return parsed(await this.database.query(claim, [id, worker]))[0];
  }

  /**
   * Records its position, state and warning, together with whatever `more` writes, and resolves with the reader as it
   * then is. Throws `Superseded` if another process has taken it over.
   */
  commit(reader: ReaderRow, hasSucceeded: boolean, more?: CommitStep): Promise<ReaderRow> {
    const { id, stream, epoch, position, head, state, warning } = reader;
    const recovery = `, failure = NULL, tries = 0, is_allowed = 0, due_at = CASE WHEN due_at IS NOT NULL THEN CAST($7 AS bigint) END`;
    return this.database.transaction(async (sql) => {
      if (more) {
        // The stream's lock comes first, as in an append and in a change of config.
        await sql.query('UPDATE pollard_streams SET size = size WHERE id = $1', [stream]);
        const find = 'SELECT target FROM pollard_readers WHERE id = $1 AND epoch = $2';
        const [own] = await sql.query<Pick<ReaderRow, 'target'>>(find, [id, epoch]);
        if (!own) throw new Superseded();
        await more(sql, own.target);
      }
      const [committed] = parsed(
        await sql.query(
          `UPDATE pollard_readers SET epoch = epoch + 1, position = $3, state = $5, warning = $6,
           head = CASE WHEN purpose = 'live' THEN head ELSE $4 END ${hasSucceeded ? recovery : ''}
           WHERE id = $1 AND epoch = $2 RETURNING *`,
          [
            id,
            epoch,
            position,
            head,
            JSON.stringify(state),
            warning && JSON.stringify(warning),
            ...(hasSucceeded ? [Date.now()] : []),
          ],
        ),
      );
      if (!committed) throw new Superseded();
      return committed;
    });
  }

  /** It is next due at `dueAt`, or at once if it has not failed and has been given more to do meanwhile. */
  async release(
    { id, owner, head, flushTo }: ReaderRow,
    dueAt: number,
    failure?: ReaderRow['failure'],
  ): Promise<boolean> {
    const [released] = await this.database.query<Pick<ReaderRow, 'dueAt'>>(
      `UPDATE pollard_readers SET owner = NULL, failure = coalesce($7, failure), tries = tries + $8,
       due_at = CASE WHEN NOT (${WAITING}) THEN NULL WHEN $8 = 0 AND (head > $3 OR flush_to > $4) THEN $5 ELSE CAST($6 AS bigint) END
       WHERE id = $1 AND owner = $2 RETURNING due_at`,
      [id, owner, head, flushTo, Date.now(), dueAt, failure && JSON.stringify(failure), failure ? 1 : 0],
    );
    return (released?.dueAt ?? Infinity) <= Date.now();
  }

  /** What is waiting is to be sent now, whether its batch is full or not. Those that are failing keep their pause. */
  async flush(stream?: number): Promise<void> {
    await this.database.query(
      `UPDATE pollard_readers SET flush_to = head, due_at = CASE WHEN failure IS NULL THEN $1 ELSE due_at END
       WHERE due_at IS NOT NULL AND ${WAITING} AND flush_to < head AND stream = coalesce($2, stream)`,
      [Date.now(), stream],
    );
  }

  /** Those that are failing try again at once. */
  async retry(ids: number[], { isAllowed = false } = {}): Promise<void> {
    await this.database.query(
      `UPDATE pollard_readers SET due_at = $2, is_allowed = greatest(is_allowed, $3) WHERE id = ANY($1) AND ${WAITING}`,
      [ids, Date.now(), Number(isAllowed)],
    );
  }
}
