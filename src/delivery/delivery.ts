// Runs the live readers of a worker. A reader costs nothing until it is due: an append of this process wakes it at once,
// and a scan of the store finds those that another process has left, or whose pause is over.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { Failure, messageOf } from '../model/failure.js';
import { DEFAULT_RETRY } from '../model/polling/retry.js';
import { HOUR, MINUTE, SECOND } from '../model/window.js';
import type { DueReader, ReaderRow } from '../store/readers.js';
import { Superseded } from '../store/record.js';
import type { Stream } from '../store/streams.js';
import { within } from '../time/within.js';
import type { ReaderHost } from './host.js';
import { LogFeed } from './log-feed.js';
import { Reader } from './reader.js';
import type { StreamConfig } from './routing.js';

const SCAN_MS = 250;
/** A reader with a backlog then lets the others of its destination go first. */
const TURN_MS = 2 * SECOND;
/** A reader rests after its turn, so that the small pages of a quick API share a batch, unless this many events wait. */
const REST = { ms: 25, events: 1000 };
/** For each destination. Those that are failing have places of their own, so that they hold up no other. */
const READERS_AT_ONCE = { working: 32, failing: 8 };
/** After a stop, what is waiting gets this long to be sent, and a batch that is under way gets this long to arrive. */
const STOP_MS = { flush: 3 * SECOND, abort: 6 * SECOND };

export interface DeliveryHooks {
  configOf(stream: Stream): Promise<StreamConfig>;
  onFailure?(stream: Stream, failure: Failure, tries: number, pauseMs: number): void;
}

export class Delivery {
  readonly #lanes = new Map<string, LimitFunction>();
  /** The readers that have their turn, or wait for it. */
  readonly #turns = new Map<number, Promise<void>>();
  /** Those of them whose stream has grown meanwhile. */
  readonly #woken = new Set<number>();
  readonly #stop = new AbortController();
  readonly #abort = new AbortController();
  #running?: Promise<unknown>;
  #isOver = false;

  constructor(
    readonly host: ReaderHost,
    private readonly hooks: DeliveryHooks,
  ) {
    setMaxListeners(0, this.#abort.signal);
    host.store.log.onAppended = (due) => {
      for (const { id } of due) if (this.#turns.has(id)) this.#woken.add(id);
      this.#wake(due);
    };
  }

  /** Takes up what is waiting in the store, and keeps the log trimmed. The config in the store must be current. */
  start(): void {
    const { trimmer, bodies, counts } = this.host.store;
    const trim = async (): Promise<number> => {
      await trimmer.trim();
      return Math.min(Math.max((await trimmer.limits()).keepMs / 10, SECOND), MINUTE);
    };
    this.#running ??= Promise.all([
      this.#repeat(() => this.#scan().then(() => SCAN_MS)),
      this.#repeat(trim),
      this.#repeat(() => Promise.all([bodies.removeOrphans(), counts.prune()]).then(() => HOUR)),
    ]);
  }

  /** What is still waiting afterwards stays in the log. */
  async stop(): Promise<void> {
    const { readers, trimmer } = this.host.store;
    const idle = async (): Promise<void> => {
      while (this.#turns.size > 0) await Promise.all(this.#turns.values());
    };
    const flush = async (): Promise<void> => {
      await this.#running;
      await readers.flush();
      // A scan passes over those whose turn is just ending.
      for (const id of this.#turns.keys()) this.#woken.add(id);
      await this.#scan();
    };
    this.#stop.abort();
    await within(STOP_MS.flush, (this.#running ? flush().catch(() => {}) : Promise.resolve()).then(idle));
    this.#isOver = true;
    await within(STOP_MS.abort - STOP_MS.flush, idle());
    this.#abort.abort();
    await within(2 * SECOND, idle());
    if (this.#running) await within(2 * SECOND, trimmer.trim()).catch(() => {});
    await this.host.close();
  }

  /** `work` resolves with the pause before its next time. */
  async #repeat(work: () => Promise<number>): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const pauseMs = await work().catch((error: unknown) => {
        this.host.warn(`The event log: ${Failure.from(error).message}`);
        return 2 * SECOND;
      });
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  async #scan(): Promise<void> {
    this.#wake(await this.host.store.readers.due(await this.host.join(), Date.now()));
  }

  #wake(due: DueReader[]): void {
    for (const reader of due.filter(({ id }) => !this.#turns.has(id) && !this.#isOver)) {
      const { id, destination, tries } = reader;
      const kind = tries > 0 ? 'failing' : 'working';
      const lane = this.#lanes.get(kind + destination) ?? pLimit(READERS_AT_ONCE[kind]);
      this.#lanes.set(kind + destination, lane);
      const turn = lane(() => this.#takeTurn(id)).catch((error: unknown) => {
        // It is still due, so a scan finds it again.
        this.host.warn(`The event log: ${Failure.from(error).message}`);
        return false;
      });
      const end = async (isDueAgain: boolean): Promise<void> => {
        await sleep(REST.ms);
        this.#turns.delete(id);
        if (this.#woken.delete(id) || isDueAgain) this.#wake([{ ...reader, tries: 0 }]);
      };
      this.#turns.set(id, turn.then(end));
    }
  }

  /** Resolves with whether the reader has more to do at once. */
  async #takeTurn(id: number): Promise<boolean> {
    const { readers, streams, cipher } = this.host.store;
    const row = this.#isOver ? undefined : await this.host.claim(id);
    const stream = row && (await streams.byId(row.stream));
    if (!row || !stream) return false;
    // Another worker may have had a turn since the scan.
    if (row.dueAt === null || row.dueAt > Date.now()) return readers.release(row, row.dueAt ?? Date.now());

    let [config, reader]: [StreamConfig?, Reader?] = [];
    try {
      config = await this.hooks.configOf(stream);
      reader = this.#readerFor(row, config);
      const dueAt = await this.#deliverForATurn(reader, stream).finally(() => reader!.close());
      return await readers.release(reader.row, dueAt ?? Date.now());
    } catch (error) {
      const last = reader?.row ?? row;
      if (error instanceof Superseded || this.#abort.signal.aborted) return readers.release(last, Date.now());
      const { traits } = Failure.from((await config?.onFailure?.(error)) ?? error);
      const failure = new Failure(config?.secrets.scrub(Failure.from(error).message) ?? messageOf(error), traits);
      const pauseMs = pauseAfter(last.tries, traits.retryAfterMs);
      this.hooks.onFailure?.(stream, failure, last.tries + 1, pauseMs);
      const since = last.failure?.since ?? Date.now();
      return readers.release(last, Date.now() + pauseMs, {
        ...traits,
        message: cipher.encrypt(failure.message),
        since,
      });
    }
  }

  #readerFor(row: ReaderRow, config: StreamConfig): Reader {
    const target = config.routing.targets.find(({ name }) => name === row.target);
    // The config was changed between the claim and now.
    if (!target)
      throw new Failure(`The config has no target "${row.target}".`, {
        kind: 'config',
        summary: 'unknown target',
        retryable: true,
      });
    const feed = new LogFeed(this.host.store, config, target.name);
    return new Reader(this.host, row, { config, target, feed, signal: this.#abort.signal });
  }

  /** Resolves with a time if the reader waits for its batch to fill. */
  async #deliverForATurn(reader: Reader, { id, revision }: Stream): Promise<number | undefined> {
    const wasFailing = reader.row.tries > 0;
    const [{ head }, end] = [reader.row, Date.now() + TURN_MS];
    const hasWork = ({ position, head: latest }: ReaderRow): boolean =>
      position < head || latest - position >= REST.events;
    while (hasWork(reader.row) && reader.row.removedAt === null) {
      const dueAt = await reader.deliverBatch({ mayWait: true });
      if (dueAt !== undefined || wasFailing || this.#isOver || Date.now() >= end) return dueAt;
      // Each commit shows the reader newer events, which must not pass through a config that has been replaced.
      if (!reader.hasCaughtUp && (await this.host.store.streams.byId(id))?.revision !== revision) break;
    }
    return undefined;
  }
}

function pauseAfter(tries: number, askedMs = 0): number {
  const { firstDelayMs, factor, maxDelayMs } = DEFAULT_RETRY;
  const backoff = Math.min(firstDelayMs * factor ** tries, maxDelayMs) * (1 - Math.random() / 4);
  return Math.ceil(Math.max(backoff, Math.min(askedMs, HOUR)));
}
