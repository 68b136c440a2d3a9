// Rate limits are declared by sources, and kept by whoever runs them.
import { setTimeout as sleep } from 'node:timers/promises';

/** Limits with the same `key` are one, as those of a live connector and its replays are. */
export type RateLimit = { key: string } & (
  | { /** A wait before every request. */ spacingMs: number }
  | { /** This many requests in any span of `perMs`. */ count: number; perMs: number }
);

export interface Limiter {
  /** Resolves when one more request may go. It is asked for every request, and serves in order, so none starves. */
  turn(limit: RateLimit | undefined, signal: AbortSignal): Promise<void>;
  /** The API has said that the quota `key` is used up for this long. */
  pause(key: string, ms: number): Promise<void>;
  pausedMs(key: string): Promise<number>;
}

/** Keeps the limits of one process. */
export class LocalLimiter implements Limiter {
  readonly #booked = new Map<string, number[]>();
  readonly #pausedUntil = new Map<string, number>();

  async turn(limit: RateLimit | undefined, signal: AbortSignal): Promise<void> {
    if (!limit) return;
    const booked = this.#booked.get(limit.key) ?? [];
    const now = performance.now();
    const slot =
      'spacingMs' in limit
        ? Math.max(booked.at(-1) ?? now, now) + limit.spacingMs
        : Math.max((booked.at(-limit.count) ?? -Infinity) + limit.perMs, now);
    this.#booked.set(limit.key, [...booked, slot].slice('count' in limit ? -limit.count : -1));
    if (slot > now) await sleep(Math.ceil(slot - now), undefined, { signal });
  }

  async pause(key: string, ms: number): Promise<void> {
    this.#pausedUntil.set(key, Date.now() + ms);
  }

  async pausedMs(key: string): Promise<number> {
    return Math.max((this.#pausedUntil.get(key) ?? 0) - Date.now(), 0);
  }
}
