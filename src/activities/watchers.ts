// The watchers of one worker, and the activities through which workflows reach them.
import { CompleteAsyncError, Context } from '@temporalio/activity';
import type { Handback, Roster, WatchOrder, WatchReceipt } from '../model/watch.js';
import type { WatchDependencies } from './watch.js';
import { Watcher } from './watcher.js';

/** Each takes about 150 bytes of every heartbeat. */
const MOST_WATCHES = 1200;
/** A watcher takes a moment to be ready, so the next is opened before the last is full. */
const SPARE_PLACES = 100;

export interface WatchActivities {
  beginWatch(order: WatchOrder): Promise<WatchReceipt | null>;
  endWatch(id: string): Promise<Handback | null>;
  outliveWatcher(): Promise<Roster>;
}

export class Watchers {
  readonly #all = new Set<Watcher>();
  #isStopped = false;

  /** `taskQueue` reaches this worker alone. */
  constructor(
    private readonly dependencies: WatchDependencies,
    private readonly taskQueue: string,
  ) {}

  readonly activities: WatchActivities = {
    beginWatch: async (order) => {
      // A workflow that was terminated, or whose task is being tried again, has left its watch behind.
      this.#end(({ workflowId }) => workflowId === order.workflowId);
      if (!this.#isStopped && [...this.#all].every(({ size }) => size > MOST_WATCHES - SPARE_PLACES)) this.#open();
      const watcher = [...this.#all].find(({ isReady, size }) => isReady && size < MOST_WATCHES);
      return watcher && (await watcher.begin(order)) ? { watcher: watcher.id, taskQueue: this.taskQueue } : null;
    },
    endWatch: async (id) => this.#end((order) => order.id === id) ?? null,
    // The first attempt lasts as long as the watcher heartbeats for it. The next, on any worker, has its last words.
    async outliveWatcher() {
      const { attempt, heartbeatDetails } = Context.current().info;
      if (attempt === 1) throw new CompleteAsyncError();
      return (heartbeatDetails as Roster | undefined) ?? { version: 1, sightings: {} };
    },
  };

  async stop(): Promise<void> {
    this.#isStopped = true;
    for (const watcher of this.#all) watcher.close();
    await Promise.all(Array.from(this.#all, ({ closed }) => closed));
  }

  #open(): void {
    const watcher = new Watcher(this.dependencies);
    this.#all.add(watcher);
    void watcher.closed.then(() => this.#all.delete(watcher));
  }

  #end(isMeant: (order: WatchOrder) => boolean): Handback | undefined {
    return Array.from(this.#all, (watcher) => watcher.end(isMeant)).find(Boolean);
  }
}
