// Who may use the HTTP API, and for what.
import type { Context, MiddlewareHandler } from 'hono';
import { HTTPException } from 'hono/http-exception';
import type { AuditEntry } from '../store/audit.js';
import type { Caller, TokenScope } from './tokens.js';

/** What the audit log is told beside the route. An entry with `isRead` is made for a `GET` too. */
export type AuditNote = Partial<Pick<AuditEntry, 'action' | 'outcome'>> & { order?: string; isRead?: boolean };

export interface Api {
  Variables: { caller: Caller; audit?: AuditNote };
}

/** By an API token, or by the token of a person's session. */
export type FindCaller = (token: string) => Promise<Caller | undefined>;

export const RANKS: TokenScope[] = ['none', 'read', 'operate', 'all'];

const LIMITS = {
  none: 'This token may only run jobs.',
  read: 'This token has scope:read, so it may change nothing, and read no event.',
  operate: 'This token may signal, replay, resend, verify and read events, but it may not save a device or run a job.',
};

export function forbidden(message: string): HTTPException {
  return new HTTPException(403, { message });
}

/** Its message speaks only of the request, so any caller may read it. */
export function badRequest(message: string): HTTPException {
  return new HTTPException(400, { message });
}

export function authenticate(findCaller: FindCaller): MiddlewareHandler<Api> {
  return async (context, next) => {
    context.set('caller', await callerOf(context, findCaller));
    return next();
  };
}

export function bearerOf(context: Context): string {
  return /^Bearer +(\S+)$/i.exec(context.req.header('authorization') ?? '')?.[1] ?? '';
}

export async function callerOf(context: Context, findCaller: FindCaller): Promise<Caller> {
  const caller = await findCaller(bearerOf(context));
  if (caller?.flaw) throw forbidden(caller.flaw);
  if (caller) return caller;
  context.header('www-authenticate', 'Bearer');
  throw new HTTPException(401, {
    message: 'Send the API token as "Authorization: Bearer …". By default it is in the file api-token of the data dir.',
  });
}

export function requireScope({ scope }: Caller, needed: TokenScope): void {
  if (scope !== 'all' && RANKS.indexOf(scope) < RANKS.indexOf(needed)) throw forbidden(LIMITS[scope]);
}

/** The method decides, so that a new route cannot be left open by mistake. */
export const withinScope: MiddlewareHandler<Api> = (context, next) => {
  const { method } = context.req;
  requireScope(context.var.caller, ['GET', 'HEAD'].includes(method) ? 'read' : method === 'POST' ? 'operate' : 'all');
  return next();
};

export function maySee({ tenants }: Caller, { tenant }: { tenant?: string | null }): boolean {
  return !tenants || (!!tenant && tenants.includes(tenant));
}

/** It is the same whether or not the thing exists, so that no customer can learn another's name. */
export function notTheirs({ tenants = [] }: Caller, what: string): HTTPException {
  return forbidden(`This token is only for the tenant ${tenants.join(' and ')}, and ${what} is not theirs.`);
}

export function isLoopback(host: string): boolean {
  return /^(localhost|127\.[\d.]+|\[?::1\]?)$/.test(host);
}

/** A page of another origin says so in `Origin`. One that has pointed its own name at loopback shows in `Host`. */
export function ownOriginOnly(listensOn: string): MiddlewareHandler {
  return (context, next) => {
    const { host, hostname } = new URL(context.req.url);
    const origin = context.req.header('origin');
    const isForeign = origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === host);
    if (isForeign || (isLoopback(listensOn) && !isLoopback(hostname)))
      throw forbidden('Requests from other origins are refused.');
    return next();
  };
}
