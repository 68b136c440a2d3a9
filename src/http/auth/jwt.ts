import type { JsonNode } from '../../json/node.js';
import type { JsonPath } from '../../json/path.js';
import { Failure } from '../../model/failure.js';
import type { Transport } from '../client.js';
import type { HttpContext, Issued } from '../context.js';
import type { HttpRequest } from '../request.js';
import type { HttpResponse } from '../response.js';
import type { Auth } from './auth.js';
import { bearerAuth } from './header.js';
import { jsonOf, lifetimeOf, logIn, noToken } from './login.js';

const USUAL_KEYS = ['access_token', 'accessToken', 'token', 'jwt', 'id_token'];

/** A login request of any shape whose answer holds a token. */
export interface JwtLogin {
  /** Names the token that it gets. */
  credential: unknown;
  /** The ways to ask, of which each is tried if the one before it is refused. */
  requests: HttpRequest[];
  /** Where the token is. With neither, it is under one of the usual keys, or is the whole body. */
  path?: JsonPath;
  header?: string;
  /** A prefix to take off the token. */
  strip?: string;
  /** What goes before the token on data requests. */
  prefix: string;
  secrets: (string | undefined)[];
  transport: Transport;
}

export function jwtAuth(login: JwtLogin): Auth {
  async function issue(context: HttpContext): Promise<Issued> {
    const response = await firstAccepted(login, context);
    const body = await jsonOf(response);
    const found = (await findToken(login, response, body))?.trim();
    if (!found)
      throw noToken(response, login.header ? `header ${login.header}` : (login.path?.text ?? 'a usual key'), body);
    const prefix = [login.strip, 'Bearer '].find((candidate) => candidate && found.startsWith(candidate)) ?? '';
    const value = found.slice(prefix.length).trim();
    return { value, lifetimeMs: lifetimeOf(value, body) };
  }
  return bearerAuth({ credential: login.credential, isSession: true, issue }, login.secrets, login.prefix);
}

/** If all are refused, the first refusal is the one to tell. */
async function firstAccepted({ requests, transport }: JwtLogin, context: HttpContext): Promise<HttpResponse> {
  let refusal: Failure | undefined;
  for (const request of requests) {
    try {
      return await logIn(request, transport, context);
    } catch (error) {
      if (!(error instanceof Failure) || error.traits.retryable || !error.traits.status) throw error;
      refusal ??= error;
    }
  }
  throw refusal!;
}

async function findToken(
  { header, path }: JwtLogin,
  response: HttpResponse,
  body?: JsonNode,
): Promise<string | undefined> {
  if (header) return response.header(header);
  if (!body) return path && path.text !== '$' ? undefined : /^\s*[\w.~+/=-]+\s*$/.exec(await response.text())?.[0];
  const candidates = path ? path.all(body) : [body, ...USUAL_KEYS.map((key) => body.get(key))];
  return candidates.find((node) => node?.type === 'string')?.text;
}
