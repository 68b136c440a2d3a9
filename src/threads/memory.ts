// Bounds the bytes of large pages that a process holds, however many connectors are reading.
import { unlessAborted } from '../time/within.js';

/** One read's part of the budget. */
export interface Reservation {
  reserve(bytes: number, onWait: () => void): Promise<void>;
  /** For good. */
  release(): void;
}

/** Whoever has held bytes the longest may always go on, so the bound is the limit plus one page, and nobody starves. */
export class MemoryBudget {
  /** In the order in which they began to hold any. */
  readonly #held = new Map<Reservation, number>();
  readonly #waiting: (() => void)[] = [];
  #total = 0;

  constructor(private readonly limit: number) {}

  /** `signal` ends a wait. */
  open(signal: AbortSignal): Reservation {
    let isOver = false;
    const own: Reservation = {
      reserve: async (bytes, onWait) => {
        if (!isOver) this.#held.set(own, this.#held.get(own) ?? 0);
        while (this.#total + bytes > this.limit && this.#held.has(own) && this.#held.keys().next().value !== own) {
          onWait();
          await unlessAborted(new Promise<void>((wake) => this.#waiting.push(wake)), signal);
        }
        // A download that outlives its read holds nothing that could be released later.
        if (!this.#held.has(own)) return;
        this.#held.set(own, this.#held.get(own)! + bytes);
        this.#total += bytes;
      },
      release: () => {
        isOver = true;
        if (!this.#held.has(own)) return;
        this.#total -= this.#held.get(own)!;
        this.#held.delete(own);
        for (const wake of this.#waiting.splice(0)) wake();
      },
    };
    return own;
  }
}
