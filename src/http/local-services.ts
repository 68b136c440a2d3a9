import { TokenCache, type Renew } from './auth/tokens.js';
import type { HttpContext } from './context.js';
import { LocalLimiter } from './limiter.js';

/** Tokens and rate limits for a command that runs without Temporal, and shares them with no worker. */
export function localServices(
  signal: AbortSignal = new AbortController().signal,
  renew?: Renew,
): Omit<HttpContext, 'secrets'> {
  return { tokens: new TokenCache(renew), limiter: new LocalLimiter(), signal };
}
