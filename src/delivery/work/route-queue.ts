// Takes the records of one reader through the pool. A thread waits for the main thread between two tasks, so the
// records that come while a task runs share the next one.
import { availableParallelism } from 'node:os';
import { nextTick } from 'node:process';
import { MEGABYTE } from '../../http/client.js';
import { bytesOf } from '../../json/lines.js';
import type { Routed } from '../../transform/routed-events.js';
import type { Routing } from '../routing.js';
import { routeInPool, type Unrouted } from './pool.js';

/** So that a slow pipeline leaves most of the pool to other connectors, and a core to the main thread. */
const TASKS_AT_ONCE = availableParallelism() > 2 ? 2 : 1;
const SHARED_TASK = { events: 5000, bytes: 4 * MEGABYTE };

/** A task's limits of time and memory are those of one record, so after a failure each record gets its own. */
const tooSlowToShare = new WeakSet<Routing>();

interface Waiting {
  record: Unrouted;
  resolve(routed: Routed): void;
  reject(error: unknown): void;
}

export class RouteQueue {
  #waiting: Waiting[] = [];
  #tasks = 0;

  constructor(
    private readonly routing: Routing,
    readonly signal: AbortSignal,
  ) {}

  route(record: Unrouted): Promise<Routed> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ record, resolve, reject });
      // By then the rest of its batch has come.
      nextTick(() => void this.#work());
    });
  }

  async #work(): Promise<void> {
    while (this.#tasks < TASKS_AT_ONCE && this.#waiting.length > 0) {
      this.#tasks++;
      await this.#run(this.#waiting.splice(0, this.#countForTask()));
      this.#tasks--;
    }
  }

  #countForTask(): number {
    if (tooSlowToShare.has(this.routing)) return 1;
    let [events, bytes] = [0, 0];
    const end = this.#waiting.findIndex(({ record }, nth) => {
      [events, bytes] = [events + record.events.length, bytes + bytesOf(record.events)];
      return nth > 0 && (events > SHARED_TASK.events || bytes > SHARED_TASK.bytes);
    });
    return end < 0 ? this.#waiting.length : end;
  }

  async #run(task: Waiting[]): Promise<void> {
    try {
      const records = task.map(({ record }) => record);
      for (const [nth, routed] of (await routeInPool(this.routing, records, this.signal)).entries())
        task[nth]!.resolve(routed);
    } catch (error) {
      if (task.length === 1 || this.signal.aborted) return task.forEach((each) => each.reject(error));
      tooSlowToShare.add(this.routing);
      this.#waiting = [...task, ...this.#waiting];
    }
  }
}
