// A pool of threads, with the limits that keep one connector's page from harming the process.
import { availableParallelism } from 'node:os';
import type { MessagePort } from 'node:worker_threads';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Piscina } from 'piscina';
import { codeOf, Failure, messageOf } from '../../model/failure.js';
import { SECOND } from '../../model/window.js';

const HEAP_MB = 1024;
const IDLE_MS = 60 * SECOND;

export class Threads {
  #pool?: Promise<Piscina>;
  readonly #turns: LimitFunction;

  /** There are more threads than cores, so that a few pages that take long leave room for the rest. */
  constructor(
    private readonly module: URL,
    private readonly most = Math.max(8, 2 * availableParallelism()),
  ) {
    this.#turns = pLimit(most);
  }

  /**
   * Runs an export of the module. `begin` is called when a thread is free, and its signal ends that thread. `what`
   * names the work in a failure.
   */
  run<Result>(
    name: string,
    task: unknown,
    transferList: (ArrayBuffer | MessagePort)[],
    what: string,
    begin: () => AbortSignal,
  ): Promise<Result> {
    return this.#turns(async () => {
      const pool = await (this.#pool ??= this.#create());
      const signal = begin();
      try {
        return (await pool.run(task, { name, transferList, signal } as object)) as Result;
      } catch (error) {
        if (signal.aborted) throw signal.reason;
        const why =
          codeOf(error) === 'ERR_WORKER_OUT_OF_MEMORY'
            ? `needed more than the limit of ${HEAP_MB} MB`
            : `ended its thread: ${messageOf(error)}`;
        throw new Failure(`${what} ${why.replace(/\.$/, '')}.`, {
          kind: 'internal',
          summary: 'a page ended its thread',
        });
      }
    });
  }

  /** Loaded on first use, since most connectors never need a thread. */
  async #create(): Promise<Piscina> {
    const { Piscina } = await import('piscina');
    const pool = new Piscina({
      filename: this.module.href,
      minThreads: 0,
      maxThreads: this.most,
      idleTimeout: IDLE_MS,
      // Or a thread's own timers and sockets would stand still between its tasks.
      atomics: 'disabled',
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
    });
    // A thread that fails between tasks, as by a timer that a hook left behind, is simply replaced.
    return pool.on('error', () => {});
  }
}

export function tookTooLong(what: string, limitMs: number): Failure {
  const message = `${what} took longer than the limit of ${limitMs / SECOND} s of work, and was ended.`;
  return new Failure(message, { kind: 'internal', summary: 'a page took too long' });
}
