// A quota that the API reports in response headers. Requests pause just before it is used up.
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure, type FailureTraits } from '../model/failure.js';
import { SECOND } from '../model/window.js';
import { waitUntil } from '../time/http-wait.js';
import type { Limiter } from './limiter.js';
import type { HttpResponse } from './response.js';
import { traitsOf } from './status.js';

/** A longer wait is left to a timer in the workflow. */
const LONGEST_SLEEP_MS = 10 * SECOND;
/** This much is left for the requests in flight, and for the credential's other users. */
const RESERVE = 0.02;

export interface QuotaHeaders {
  limit: string;
  remaining: string;
  reset: string;
  retryAfter: string;
}

export class ReportedQuota {
  constructor(
    readonly key: string,
    private readonly headers: QuotaHeaders,
  ) {}

  async wait(limiter: Limiter, signal: AbortSignal): Promise<void> {
    const restMs = await limiter.pausedMs(this.key);
    if (restMs > LONGEST_SLEEP_MS) {
      const message = `The API's quota is nearly used up. It is refilled in ${Math.ceil(restMs / SECOND)} s.`;
      throw new Failure(message, {
        kind: 'throttled',
        summary: 'quota used up',
        retryable: true,
        retryAfterMs: restMs,
      });
    }
    if (restMs > 0) await sleep(restMs, undefined, { signal });
  }

  async observe(response: HttpResponse, limiter: Limiter): Promise<void> {
    const reserve = Math.max(1, Number(response.header(this.headers.limit) ?? 0) * RESERVE);
    const isLow = Number(response.header(this.headers.remaining) ?? NaN) <= reserve;
    const rest = isLow ? this.#askedWait(response) : undefined;
    if (rest) await limiter.pause(this.key, rest);
  }

  readonly classify = (response: HttpResponse): FailureTraits => {
    const traits = traitsOf(response);
    const isSpent = response.status === 429 || response.header(this.headers.remaining) === '0';
    const retryAfterMs = isSpent && response.status !== 401 ? this.#askedWait(response) : undefined;
    return retryAfterMs === undefined
      ? traits
      : { ...traits, kind: 'throttled', retryable: true, refused: false, retryAfterMs };
  };

  #askedWait(response: HttpResponse): number | undefined {
    return waitUntil(response.header(this.headers.retryAfter) ?? response.header(this.headers.reset), Date.now());
  }
}
