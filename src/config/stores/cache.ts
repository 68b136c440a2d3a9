// The secrets of one store, as a process remembers them for all its devices.
import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { messageOf } from '../../model/failure.js';
import type { Secrets } from '../../model/secrets.js';
import { MINUTE, SECOND } from '../../model/window.js';
import { Withheld, type ReadSecret } from './store.js';

/** A read that has failed, or that a refusal has asked for in vain, is not made again for this long. */
const REST_MS = 5 * SECOND;
const READS_AT_ONCE = 8;
/** A store that stays down is in the log this often. */
const REMINDER_MS = 10 * MINUTE;

/** For the log of a worker: a store has failed, and older values are in use. */
export const storeNotices = new EventEmitter<{ warning: [text: string] }>();

export interface Cached {
  /** The last that the store gave. */
  secret?: Awaited<ReturnType<ReadSecret>>;
  /** Why the last read failed. */
  trouble?: string;
}

interface Entry extends Cached {
  expiresAt: number;
  /** Before this, a refusal is no reason to read it again. */
  confirmedUntil: number;
  reading?: Promise<void>;
}

export class SecretCache {
  readonly #entries = new Map<string, Entry>();
  readonly #inTurn = pLimit(READS_AT_ONCE);
  /** While it lasts no read is made, or a thousand tenants would each wait for their own timeout. */
  #outage?: { trouble: string; until: number };
  #warnedAt = -Infinity;

  constructor(
    private readonly name: string,
    private readonly read: ReadSecret,
    private readonly ttlMs: number,
    private readonly credentials: Secrets,
  ) {}

  peek(name: string): Cached {
    return this.#entries.get(name) ?? {};
  }

  /** Reads a secret that has expired, or that `isRefused`. It never rejects, and returns nothing if no read is due. */
  refresh(name: string, isRefused = false): Promise<void> | undefined {
    const entry = this.#entries.get(name) ?? { expiresAt: 0, confirmedUntil: 0 };
    this.#entries.set(name, entry);
    const now = performance.now();
    if (entry.reading || (now < entry.expiresAt && (!isRefused || now < entry.confirmedUntil))) return entry.reading;
    return (entry.reading = this.#inTurn(() => this.#update(name, entry, isRefused)).finally(
      () => (entry.reading = undefined),
    ));
  }

  async #update(name: string, entry: Entry, isRefused: boolean): Promise<void> {
    if (this.#outage && performance.now() < this.#outage.until)
      return this.#failed(entry, this.#outage.trouble, this.#outage.until);
    try {
      const secret = await this.read(name);
      const now = performance.now();
      const confirmedUntil = isRefused && isDeepStrictEqual(secret, entry.secret) ? now + REST_MS : 0;
      Object.assign(entry, { secret, trouble: undefined, expiresAt: now + this.ttlMs, confirmedUntil });
    } catch (error) {
      const trouble = this.credentials.excerpt(messageOf(error)).replace(/\.$/, '');
      const until = performance.now() + Math.min(REST_MS, this.ttlMs);
      if (!(error instanceof Withheld)) this.#outage = { trouble, until };
      // To delete or disable a secret is a way to withdraw it.
      else if (error.because === 'missing') entry.secret = undefined;
      this.#failed(entry, trouble, until);
    }
  }

  #failed(entry: Entry, trouble: string, until: number): void {
    Object.assign(entry, { trouble, expiresAt: until, confirmedUntil: until });
    if (entry.secret === undefined || performance.now() - this.#warnedAt < REMINDER_MS) return;
    this.#warnedAt = performance.now();
    storeNotices.emit('warning', keptValue(this.name, trouble));
  }
}

export function keptValue(store: string, trouble: string): string {
  return `The credentials store "${store}" cannot be read, so its last values stay in use: ${trouble}.`;
}
