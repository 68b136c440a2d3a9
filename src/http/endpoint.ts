import { Failure, type FailureTraits } from '../model/failure.js';
import { NO_AUTH, type Auth } from './auth/auth.js';
import { DEFAULT_TRANSPORT, transmit, type Transport } from './client.js';
import type { HttpContext, Token } from './context.js';
import type { RateLimit } from './limiter.js';
import type { ReportedQuota } from './quota.js';
import { describeRequest, originOf, resolveLink, type HttpRequest } from './request.js';
import type { HttpResponse } from './response.js';
import { statusFailure, traitsOf } from './status.js';

const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];

/** Any other configured header may hold a credential. */
const HARMLESS_HEADERS = ['accept', 'content-type', 'user-agent'];

/** An API, and how to speak to it. */
export interface Endpoint {
  /** The origins that may receive credentials. */
  origins: string[];
  auth?: Auth;
  limit?: RateLimit;
  quota?: ReportedQuota;
  transport?: Transport;
  /** What an error status means, where the API differs from the usual. */
  classify?: (response: HttpResponse) => FailureTraits;
}

/** Sends one request and resolves with a 2xx response. Anything else is a `Failure`. */
export async function send(endpoint: Endpoint, request: HttpRequest, context: HttpContext): Promise<HttpResponse> {
  const response = await exchange(endpoint, request, context);
  if (response.ok) return response;
  throw await statusFailure(response, context.secrets, endpoint.classify?.(response) ?? traitsOf(response));
}

/** Like `send`, but resolves with any status. It paces, signs in, follows redirects, and renews a refused token once. */
export async function exchange(endpoint: Endpoint, request: HttpRequest, context: HttpContext): Promise<HttpResponse> {
  const { grant, secrets } = endpoint.auth ?? NO_AUTH;
  context.secrets.add(...secrets);
  if (!grant) return follow(endpoint, request, undefined, context);

  const attempt = async (refused?: Pick<Token, 'version'>): Promise<HttpResponse> => {
    const token = await context.tokens.get(grant, context, refused);
    // A session's token is a list of cookies, and an API may echo any one of them.
    context.secrets.addAcquired(token.value, ...(token.value.match(/(?<==)[^;=]{8,}/g) ?? []));
    const response = await follow(endpoint, request, token, context);
    return Object.assign(response, { token: isTrusted(endpoint, response.request) ? token : undefined });
  };
  const response = await attempt();
  const isEnded =
    grant.isSession && response.status === 403 && (endpoint.classify ?? traitsOf)(response).kind === 'credential';
  if (!response.token || (response.status !== 401 && !isEnded)) return response;
  response.discard();
  return attempt(response.token);
}

async function follow(
  endpoint: Endpoint,
  first: HttpRequest,
  token: Token | undefined,
  context: HttpContext,
): Promise<HttpResponse> {
  let request = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    // Only now, with the token in hand: a wait for one would let paced requests bunch up behind it.
    await takeTurn(redirects === 0 ? endpoint : {}, context);
    const outgoing = isTrusted(endpoint, request)
      ? (endpoint.auth ?? NO_AUTH).apply(request, token)
      : withoutCredentials(request, context);
    const response = await observed(outgoing, endpoint.transport ?? DEFAULT_TRANSPORT, context);
    await heedLimits(endpoint, response, context);
    const location = response.header('location');
    if (!REDIRECTS.includes(response.status) || location === undefined) return response;
    response.discard();
    request = redirected(request, response.status, resolveLink(location, request.url));
  }
  const message = `${describeRequest(first)} was redirected more than ${MAX_REDIRECTS} times.`;
  throw new Failure(message, { kind: 'status', summary: 'too many redirects' });
}

/** The shared quota comes last, so that nothing disturbs its spacing. */
async function takeTurn(own: Pick<Endpoint, 'quota' | 'limit'>, context: HttpContext): Promise<void> {
  const askedAt = performance.now();
  await own.quota?.wait(context.limiter, context.signal);
  await context.limiter.turn(own.limit, context.signal);
  await context.quota?.turn(context.signal);
  context.observer?.throttled?.(Math.floor(performance.now() - askedAt));
}

async function heedLimits(endpoint: Endpoint, response: HttpResponse, context: HttpContext): Promise<void> {
  await endpoint.quota?.observe(response, context.limiter);
  if (response.status < 400 || !context.quota) return;
  const { kind, retryAfterMs } = (endpoint.classify ?? traitsOf)(response);
  // A store that fails is found out by the next turn, and must not hide what the API said.
  if (kind === 'throttled') await context.quota.pause(retryAfterMs).catch(() => {});
}

async function observed(request: HttpRequest, transport: Transport, context: HttpContext): Promise<HttpResponse> {
  const started = performance.now();
  let response: HttpResponse | undefined;
  try {
    return (response =
      context.alreadyAnswered?.(request, transport) ?? (await transmit(request, transport, context.signal)));
  } finally {
    context.observer?.exchanged?.({ request, response, durationMs: performance.now() - started });
  }
}

function redirected(request: HttpRequest, status: number, url: string): HttpRequest {
  if (status >= 307) return { ...request, url };
  const { 'content-type': _, ...headers } = request.headers;
  return { method: 'GET', url, headers };
}

function isTrusted({ origins }: Endpoint, { url }: HttpRequest): boolean {
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return origins.includes(originOf(url));
  throw new Failure('The API pointed to an address that is not an HTTP URL.', {
    kind: 'response',
    summary: 'bad link',
  });
}

function withoutCredentials(request: HttpRequest, { secrets }: HttpContext): HttpRequest {
  if (request.body !== undefined && secrets.scrub(request.body) !== request.body) {
    const origin = originOf(request.url);
    const message = `The request body holds a credential, so it is not sent to ${origin}. Add it to trusted_origins if it may be.`;
    throw new Failure(message, { kind: 'config', summary: 'origin not trusted' });
  }
  const headers = Object.entries(request.headers).filter(([name]) => HARMLESS_HEADERS.includes(name));
  return { ...request, headers: Object.fromEntries(headers) };
}
