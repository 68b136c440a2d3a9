// Runs many watches under one heartbeat. If that ends, its workflow wakes the connectors that it last named.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import { TASK_QUEUE, WORKFLOW_TASK_TIMEOUT } from '../model/ids.js';
import { WATCHER_ACTIVITY, type Handback, type Roster, type WatchOrder } from '../model/watch.js';
import { MINUTE, SECOND } from '../model/window.js';
import { Watch, type WatchDependencies } from './watch.js';

const HEARTBEAT_MS = 2 * SECOND;
/** Watches that begin within this time share a heartbeat. */
const SOON_MS = 200;
const CALL_TIMEOUT_MS = 5 * SECOND;
/** A watch that has ended stays in the roster until its workflow has surely published a newer status. */
const LINGER_MS = 30 * SECOND;
const IDLE_MS = 2 * MINUTE;

export class Watcher {
  readonly id = `watcher/${randomUUID()}`;
  /** Temporal takes its heartbeats. */
  isReady = false;
  /** Resolves when it has given up all its watches. */
  readonly closed: Promise<void>;
  readonly #named = new Map<string, Watch>();
  readonly #running = new Set<Watch>();
  readonly #awaitingHeartbeat: ((isRecorded: boolean) => void)[] = [];
  readonly #activity = { workflowId: this.id, activityId: WATCHER_ACTIVITY };
  #isClosing = false;

  constructor(private readonly dependencies: WatchDependencies) {
    this.closed = this.#run();
  }

  get size(): number {
    return this.#named.size;
  }

  /** True once Temporal has recorded the watch, so that its connector is woken whatever becomes of this process. */
  async begin(order: WatchOrder): Promise<boolean> {
    const watch = new Watch(this.dependencies, order);
    this.#named.set(order.id, watch);
    if (!(await new Promise((resolve) => this.#awaitingHeartbeat.push(resolve))) || this.#isClosing) return false;
    this.#running.add(watch);
    void watch
      .run()
      .then(() => this.#wake(watch))
      .catch(() => this.close());
    return true;
  }

  /** Ends the running watch that `isMeant` picks, if there is one. */
  end(isMeant: (order: WatchOrder) => boolean): Handback | undefined {
    for (const watch of this.#running) if (isMeant(watch.order)) return this.#end(watch);
    return undefined;
  }

  close(): void {
    this.#isClosing = true;
    this.isReady = false;
    for (const watch of this.#running) watch.end();
    this.#running.clear();
  }

  #end(watch: Watch): Handback {
    const { id } = watch.order;
    this.#running.delete(watch);
    setTimeout(() => this.#named.get(id) === watch && this.#named.delete(id), LINGER_MS).unref();
    return watch.end();
  }

  async #wake(watch: Watch): Promise<void> {
    if (!this.#running.has(watch)) return;
    const handback = this.#end(watch);
    try {
      await this.#call(({ workflow }) => workflow.getHandle(watch.order.workflowId).signal('wake', handback));
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    }
  }

  async #run(): Promise<void> {
    const options = { workflowId: this.id, taskQueue: TASK_QUEUE, workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT };
    try {
      await this.#call(({ workflow }) => workflow.start('watcher', options));
      await this.#beatWhileNeeded();
    } catch {
      this.isReady = false;
      // Its workflow may have been terminated, and would then wake nobody.
      await Promise.allSettled([...this.#running].map((watch) => this.#wake(watch)));
    }
    this.close();
    for (const resolve of this.#awaitingHeartbeat.splice(0)) resolve(false);
    // This only spares the connectors the wait for the heartbeat timeout.
    await this.#beat()
      .then(() => this.#call(({ activity }) => activity.fail(this.#activity, new Error('The watcher has closed.'))))
      .catch(() => {});
  }

  async #beatWhileNeeded(): Promise<void> {
    for (let neededAt = Date.now(), beatAt = 0; !this.#isClosing; await sleep(SOON_MS)) {
      if (this.size > 0) neededAt = Date.now();
      if (Date.now() - neededAt > IDLE_MS) return;
      if (this.#awaitingHeartbeat.length === 0 && Date.now() - beatAt < HEARTBEAT_MS) continue;
      const [began, newcomers] = [Date.now(), this.#awaitingHeartbeat.length];
      try {
        await this.#beat();
      } catch (error) {
        // Heartbeats are refused until its workflow has started the activity.
        if (beatAt === 0) continue;
        throw error;
      }
      beatAt = began;
      this.isReady = !this.#isClosing;
      for (const resolve of this.#awaitingHeartbeat.splice(0, newcomers)) resolve(true);
    }
  }

  /** Through the client, since an activity's own heartbeats are not acknowledged. */
  #beat(): Promise<void> {
    const sightings = Object.fromEntries(Array.from(this.#named, ([id, { sighting }]) => [id, sighting]));
    return this.#call(({ activity }) => activity.heartbeat(this.#activity, { version: 1, sightings } satisfies Roster));
  }

  #call<Result>(call: (client: WatchDependencies['client']) => Promise<Result>): Promise<Result> {
    const { client } = this.dependencies;
    return client.withDeadline(Date.now() + CALL_TIMEOUT_MS, () => call(client));
  }
}
