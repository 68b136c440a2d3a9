import { EventEmitter, once } from 'node:events';
import type { FetchInput } from '../model/polling/pass.js';

const REST_MS = 5000;

/**
 * Holds fetches back in a process that is about to change the config. Its workflows wake with overdue timers, and
 * would otherwise poll once with the old config, and in `run --once` one time too many.
 */
export class Gate {
  readonly #opened = new Set<string>();
  readonly #openings = new EventEmitter().setMaxListeners(0);
  readonly #closedAt = Date.now();
  #isOpenToAll = false;

  /** With `request`, only the fetches that serve that poll request ever pass. */
  constructor(private readonly request?: string) {}

  open(device: string): void {
    this.#opened.add(device);
    this.#openings.emit('open');
  }

  openToAll(): void {
    this.#isOpenToAll = true;
    this.#openings.emit('open');
  }

  readonly admit = async (
    { device, request, assignedAt = 0 }: Pick<FetchInput, 'device' | 'request' | 'assignedAt'>,
    signal: AbortSignal,
  ): Promise<number | undefined> => {
    const isOpen = (): boolean => this.#isOpenToAll || this.#opened.has(device);
    if (this.request !== undefined && request === this.request) return undefined;
    if (isOpen()) return this.request === undefined ? undefined : REST_MS;
    while (!isOpen()) await once(this.#openings, 'open', { signal });
    // Unless its config is of this very start, its input may be stale by now, so the workflow gets to look again.
    return this.request === undefined && assignedAt > this.#closedAt ? undefined : 0;
  };
}
