// What the audit log is told of requests.
import type { Context, MiddlewareHandler } from 'hono';
import { LRUCache } from 'lru-cache';
import { groupedBy } from '../model/grouping.js';
import { MINUTE } from '../model/window.js';
import { nameOf } from '../monitoring/connector-rows.js';
import type { AuditedAction, AuditEntry } from '../store/audit.js';
import type { Database } from '../store/database.js';
import type { ConnectorName } from '../store/history.js';
import { audit } from '../worker/audit.js';
import type { Api, AuditNote } from './access.js';
import type { Outcome } from './operator.js';

const MOST_NAMES = 100;
const MOST_RESULTS = 10;
const MOST_MESSAGE_LENGTH = 500;
/** A page that follows events asks every few seconds. */
const READ_AGAIN_MS = 10 * MINUTE;

/** Records each request that could change something or shows events, also when it is refused. */
export function audited(database: Database): MiddlewareHandler<Api> {
  const reads = new LRUCache<string, true>({ max: 1000, ttl: READ_AGAIN_MS });
  return async (context, next) => {
    await next();
    const { caller, audit: note = {} } = context.var;
    if (['GET', 'HEAD'].includes(context.req.method)) {
      const read = JSON.stringify([caller, context.req.path, note, context.res.status]);
      if (!note.isRead || reads.has(read)) return;
      reads.set(read, true);
    }
    await auditEnd(database, context, note);
  };
}

export function auditEnd(database: Database, context: Context<Api>, note: AuditNote): Promise<void> {
  const { status } = context.res;
  const { order, action, isRead, outcome = status < 300 ? 'done' : status === 403 ? 'refused' : 'failed' } = note;
  const { pathname, search } = new URL(context.req.url);
  // Never the body itself: that of a save holds credentials. What is searched for may be a person's name.
  const what = [context.req.method, isRead ? pathname : pathname + search, order ?? []].flat().join(' ');
  return audit(database, { who: context.var.caller.name, via: 'api', what, outcome, action });
}

/** An action is done only if it is done for every connector. */
export function outcomeOf(outcomes: Outcome[] | null): AuditEntry['outcome'] {
  return outcomes ? (outcomes.every(({ ok }) => ok) ? 'done' : 'failed') : 'begun';
}

export function auditedAction(
  name: string,
  { from, to, target }: Pick<AuditedAction, 'from' | 'to' | 'target'>,
  rows: ConnectorName[],
  outcomes: Outcome[] = [],
): AuditedAction {
  const results = groupedBy(outcomes, ({ message }) => message)
    .sort((a, b) => Number(a[0].ok) - Number(b[0].ok) || b.length - a.length)
    .slice(0, MOST_RESULTS)
    .map((group) => ({
      ok: group[0].ok,
      message: group[0].message.slice(0, MOST_MESSAGE_LENGTH),
      count: group.length,
      connectors: group.slice(0, 3).map(nameOf),
    }));
  const [start, end, where] = [from, to, target].map((text) => text?.slice(0, 200));
  const connectors = rows.slice(0, MOST_NAMES).map(nameOf);
  return { name, from: start, to: end, target: where, count: rows.length, connectors, results };
}
