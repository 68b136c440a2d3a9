// Actions on a selection of connectors. One that takes long goes on in the background, and can be asked about.
import { randomUUID } from 'node:crypto';
import { Hono, type Context } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import { isObject, parseContainer } from '../json/value.js';
import { messageOf } from '../model/failure.js';
import { SWITCHES } from '../model/plan.js';
import { SECOND, type Window } from '../model/window.js';
import { within as clipped } from '../monitoring/coverage/coverage.js';
import { nameOf } from '../monitoring/connector-rows.js';
import { filter, filtered } from '../monitoring/overview.js';
import type { ReadModel } from '../monitoring/read-model.js';
import type { Status } from '../monitoring/status.js';
import { notKnown } from '../schema/spelling.js';
import { StoredAction } from '../store/actions.js';
import { within } from '../time/within.js';
import type { Session } from '../worker/session.js';
import type { RunningWorker } from '../worker/worker.js';
import { badRequest, forbidden, type Api, type AuditNote } from './access.js';
import { auditedAction, auditEnd, outcomeOf } from './audit.js';
import { Operator, type Outcome, type Watch } from './operator.js';
import { rangeIn, requireValid } from './parameters.js';
import type { Caller } from './tokens.js';
import { View } from './view.js';

const ACTIONS = [...SWITCHES, 'replay', 'cancel-replay', 'resend', 'redeliver', 'verify'] as const;
const ANSWER_WITHIN_MS = 2 * SECOND;
const MOST_RUNNING = 10;
const MOST_KEPT = 100;

export type ActionName = (typeof ACTIONS)[number];

const order = z.strictObject({
  selectors: z.array(z.string().min(1)).min(1).max(1000).optional(),
  connectors: z.array(z.string()).min(1).max(100_000).optional(),
  filter: z.strictObject(filter.shape).optional(),
  from: z.string().optional(),
  to: z.string().optional(),
  gaps: z.boolean().optional(),
  target: z.string().min(1).optional(),
  again: z.boolean().optional(),
  replay: z.string().optional(),
  id: z
    .string()
    .regex(/^[\w-]{8,64}$/, 'must be 8 to 64 letters, digits or dashes.')
    .optional(),
});

const ONLY_FOR: Record<string, ActionName[]> = {
  target: ['replay', 'redeliver'],
  again: ['replay'],
  replay: ['cancel-replay'],
};

export type Order = z.output<typeof order>;

export interface Action {
  id: string;
  name: ActionName;
  connectors: number;
  /** From 0 to 1, where it can be told. */
  share: number | null;
  /** Null while it runs. */
  outcomes: Outcome[] | null;
}

interface Kept {
  action: Action;
  owner: string;
  cancel: AbortController;
}

export function actionRoutes(
  session: Session,
  worker: RunningWorker,
  readModel: ReadModel,
  stop: AbortSignal,
): Hono<Api> {
  const operator = new Operator(session, worker);
  const kept = new Map<string, Kept>();

  /** Throws for an order that cannot be carried out. */
  async function prepare(
    name: ActionName,
    asked: Order,
    view: View,
  ): Promise<(rows: Status[], watch: Watch) => Promise<Outcome[]>> {
    const range = rangeIn(asked);
    const { target, again } = asked;
    for (const [key, takers] of Object.entries(ONLY_FOR))
      if (key in asked && !takers.includes(name)) throw badRequest(`Only ${takers.join(' or ')} takes ${key}.`);
    if (name === 'cancel-replay') return (rows) => operator.cancelReplay(rows, asked.replay);
    if (name === 'resend') return (rows, { signal }) => operator.resend(rows, signal);
    if (name === 'redeliver') {
      if (!range || target === undefined) throw badRequest('Say what to send and where, with from and target.');
      const words = JSON.stringify([asked.from, asked.to]);
      return (rows, watch) => operator.redeliver(rows, { target, range, words }, watch);
    }
    if (name !== 'replay' && name !== 'verify') return (rows) => operator.signal(rows, name);
    if (name === 'replay' && asked.gaps) {
      const coverage = new Map((await view.coverage()).map((row) => [nameOf(row), row]));
      const gapsOf = (device: string, connector: string): Window[] => {
        const own = coverage.get(`${device}/${connector}`);
        return own ? (range ? clipped(own, range) : own).gaps : [];
      };
      return (rows) => operator.replay(rows, { range, target, again }, gapsOf);
    }
    if (!range) throw badRequest(`Say what to read, with from${name === 'replay' ? ' or gaps' : ''}.`);
    if (name === 'replay') return (rows) => operator.replay(rows, { range, target, again });
    return (rows, watch) => operator.verify(rows, range, watch);
  }

  function watchOf({ action, cancel }: Kept): Watch {
    const shares = new Map<Status, number>();
    return {
      signal: AbortSignal.any([stop, cancel.signal]),
      onProgress(row, share) {
        action.share = (action.share ?? 0) + (share - (shares.get(row) ?? 0)) / action.connectors;
        shares.set(row, share);
      },
    };
  }

  /** Another worker may be carrying it out. */
  async function actionOf(context: Context<Api>, { cancels = false } = {}): Promise<Action> {
    const [owner, id] = [ownerOf(context.var.caller), context.req.param('id')!];
    const [own, stored] = [kept.get(owner + id), new StoredAction<Action>(session.store, owner, id)];
    if (cancels && own) own.cancel.abort();
    else if (cancels) await stored.cancel();
    const action = own?.action ?? (await stored.read());
    if (action) return action;
    throw new HTTPException(404, { message: 'This token has no such action. Its worker may have stopped.' });
  }

  return new Hono<Api>()
    .get('/actions/:id', async (context) => context.json(await actionOf(context)))
    .post('/actions/:id/cancel', async (context) => context.json(await actionOf(context, { cancels: true })))
    .post('/actions/:name', async (context) => {
      const name = ACTIONS.find((known) => known === context.req.param('name'));
      if (!name)
        throw new HTTPException(404, { message: `The action ${notKnown(context.req.param('name'), [...ACTIONS])}` });
      const body = parseContainer(await context.req.text());
      if (!isObject(body)) throw badRequest('The body must be a JSON object, as in {"selectors": ["okta"]}.');
      const { id = randomUUID(), ...asked } = requireValid(order, body);
      const { caller } = context.var;
      const entry = { order: JSON.stringify(asked), action: auditedAction(name, asked, []) };
      context.set('audit', entry);
      if (name === 'redeliver' && caller.tenants) throw forbidden('Only the operator may redeliver.');

      const view = new View(readModel, caller);
      const rows = await rowsFor(asked, view);
      const carryOut = await prepare(name, asked, view);
      const owner = ownerOf(caller);
      if (kept.has(owner + id)) throw idTaken();
      if ([...kept.values()].filter((each) => each.owner === owner && !each.action.outcomes).length >= MOST_RUNNING)
        throw new HTTPException(429, {
          message: `This token has ${MOST_RUNNING} actions under way. Wait for one to end.`,
        });

      const action: Action = { id, name, connectors: rows.length, share: null, outcomes: null };
      const own = { action, owner, cancel: new AbortController() };
      const oldest = [...kept.values()].find((each) => each.action.outcomes);
      if (oldest && kept.size >= MOST_KEPT) kept.delete(oldest.owner + oldest.action.id);
      kept.set(owner + id, own);
      const stored = new StoredAction<Action>(session.store, owner, id);
      // A connector can be disabled while the store fails.
      if ((await within(ANSWER_WITHIN_MS, stored.add(action)).catch(() => true)) === false) {
        kept.delete(owner + id);
        throw idTaken();
      }
      const ended = carryOut(rows, watchOf(own))
        .catch((error: unknown) =>
          rows.map(({ device, connector }) => ({ device, connector, ok: false, message: messageOf(error) })),
        )
        .then((outcomes) => {
          readModel.forget();
          action.outcomes = outcomes;
        });
      void stored.follow(action, ended, () => own.cancel.abort());
      await within(ANSWER_WITHIN_MS, ended);

      const entryNow = (): AuditNote => {
        const { outcomes } = action;
        return { ...entry, outcome: outcomeOf(outcomes), action: auditedAction(name, asked, rows, outcomes ?? []) };
      };
      context.set('audit', entryNow());
      if (!action.outcomes) void ended.then(() => auditEnd(session.store.database, context, entryNow()));
      return context.json(action, action.outcomes ? 200 : 202);
    });
}

function idTaken(): HTTPException {
  return new HTTPException(409, { message: 'An action with that id has been begun.' });
}

async function rowsFor({ selectors, connectors, filter: wanted }: Order, view: View): Promise<Status[]> {
  if (!selectors && !connectors && !wanted) throw badRequest('Name the connectors, with selectors or a filter.');
  if (selectors && connectors) throw badRequest('Give either selectors or connectors.');
  const named = await (connectors ? view.named(connectors) : view.status(selectors));
  if (!wanted) return named;
  const matching = new Set(filtered(await view.connectors(), await view.background(), wanted).map(nameOf));
  return named.filter((row) => matching.has(nameOf(row)));
}

/** Two tokens or people may have one name, and yet not the same rights. */
function ownerOf({ name, scope, tenants }: Caller): string {
  return JSON.stringify([name, scope, tenants]);
}
