// Events that a target lacks, and will not get by itself. They keep their time from being complete until they are sent,
// and fail the check until then or until a person accepts them.
import { hash } from 'node:crypto';
import type { Encrypted } from '../model/encrypted.js';
import type { Events } from '../model/page.js';
import { HOUR, type Window } from '../model/window.js';
import type { Database } from './database.js';
import type { ConnectorName } from './history.js';
import { boundsOf, type Sql } from './sql.js';

export const LOSS_CAUSES = [
  // The target threw them away without saying which.
  'discarded',
  // Their record in the log cannot be read.
  'damaged',
  // A person has dropped their dead letters, or taken their target out of the config. These are accepted from the start.
  'dropped',
  'abandoned',
  // What `verify` has found: the log never had them, or the config of the time did not send them to the target.
  'not collected',
  'not sent',
] as const;

/** The `target` of a loss that every target has. */
export const ALL_TARGETS = '';

/** `since` and `until` span the windows of the events. */
export interface Loss {
  stream: number;
  target: string;
  cause: (typeof LOSS_CAUSES)[number];
  since: number;
  until: number;
  events: number;
  reason: Encrypted<string> | null;
  /** Of what `verify` has found: `CONTENT:KEY` for each event, as far as there was room, with spaces between. */
  ids: string | null;
  isAccepted: number;
}

export type NewLoss = Omit<Loss, 'reason' | 'ids' | 'isAccepted'> & Partial<Loss>;

export function isFoundByVerify({ cause }: { cause: string }): boolean {
  return cause === 'not collected' || cause === 'not sent';
}

/** Of an event's content, or of its dedupe key. By this a missing event is known when it is seen again. */
export function lossIdOf(event: Buffer | string): string {
  return hash('sha256', event, 'base64url').slice(0, 10);
}

export function idsIn({ ids }: Pick<Loss, 'ids'>): [content: string, key?: string][] {
  return ids?.split(' ').map((id) => id.split(':') as [string, string?]) ?? [];
}

/** The window of a source that has none is a single moment. */
export function windowOf({ since, until }: Pick<Loss, 'since' | 'until'>): Window {
  return { from: since, to: Math.max(until, since + 1) };
}

/** One that follows another within an hour is joined to it, so that a lasting fault makes few rows. */
export async function addLoss(sql: Sql, loss: NewLoss): Promise<void> {
  const { stream, target, cause, since, until, events, reason, ids, isAccepted = 0 } = loss;
  const values = [stream, target, cause, since, until, events, reason, ids, isAccepted];
  const joined = await sql.query(
    `UPDATE pollard_losses SET since = least(since, $4), until = greatest(until, $5), events = events + $6, reason = $7,
     ids = coalesce(ids || ' ' || CAST($8 AS text), ids, $8)
     WHERE id = (SELECT max(id) FROM pollard_losses WHERE stream = $1 AND target = $2 AND cause = $3 AND is_accepted = $9
       AND until + ${HOUR} >= $4 AND since - ${HOUR} <= $5) RETURNING id`,
    values,
  );
  const add = `INSERT INTO pollard_losses (stream, target, cause, since, until, events, reason, ids, is_accepted)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`;
  if (joined.length === 0) await sql.query(add, values);
}

export class Losses {
  constructor(private readonly database: Database) {}

  /** Oldest first. */
  list(streams: number[]): Promise<(Loss & { id: number })[]> {
    return this.database.query('SELECT * FROM pollard_losses WHERE stream = ANY($1) ORDER BY since', [streams]);
  }

  /** Accepts those that touch the range, and resolves with them. */
  accept(streams: number[], range: Window): Promise<Loss[]> {
    return this.database.query(
      `UPDATE pollard_losses SET is_accepted = 1 WHERE stream = ANY($1) AND is_accepted = 0
       AND since < $3 AND $2 < greatest(until, since + 1) RETURNING *`,
      [streams, ...boundsOf(range)],
    );
  }

  /** Their events have been sent again. One that has grown since it was listed stays. */
  async remove(losses: { id: number; events: number }[], sql: Sql = this.database): Promise<void> {
    for (const { id, events } of losses)
      await sql.query('DELETE FROM pollard_losses WHERE id = $1 AND events = $2', [id, events]);
  }

  /** In one step, so that the check does not pass in between. */
  replace(outdated: { id: number; events: number }[], added: NewLoss[]): Promise<void> {
    return this.database.transaction(async (sql) => {
      await this.remove(outdated, sql);
      for (const loss of added) await addLoss(sql, loss);
    }, 'durable');
  }

  uncollected({ device, connector }: ConnectorName): Promise<(Loss & { id: number })[]> {
    return this.database.query(
      `SELECT * FROM pollard_losses WHERE cause = 'not collected'
       AND stream = (SELECT id FROM pollard_streams WHERE device = $1 AND connector = $2 AND part = '')`,
      [device, connector],
    );
  }

  /** A replay or the lookback has brought these events, which `verify` may have missed. */
  async noteCollected(name: ConnectorName, events: Events): Promise<void> {
    const losses = await this.uncollected(name);
    const brought = new Set(losses.length > 0 ? events.map(lossIdOf) : []);
    for (const loss of losses) {
      const ids = idsIn(loss);
      const left = ids.filter(([content]) => !brought.has(content)).map((id) => id.join(':'));
      const count = loss.events - (ids.length - left.length);
      const save = 'UPDATE pollard_losses SET events = $3, ids = $4 WHERE id = $1 AND events = $2';
      if (count <= 0) await this.remove([loss]);
      else if (count < loss.events)
        await this.database.query(save, [loss.id, loss.events, count, left.join(' ') || null]);
    }
  }
}
