// Takes one stream to one target, a batch at a time: read, route, write, commit. The commit moves its position together
// with the target's notes, its dead letters and its counts, so after a kill they all agree.
import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { MEGABYTE } from '../http/client.js';
import { codeOf, Failure, messageOf } from '../model/failure.js';
import { counted } from '../model/wording.js';
import type { CommitStep, ReaderRow, ReaderState } from '../store/readers.js';
import { memoryOf, Superseded, type LogRecord } from '../store/record.js';
import type { Sql } from '../store/sql.js';
import { untilStored } from '../store/until-stored.js';
import type { Batching, Notes, Target, Writer } from '../targets/target.js';
import { addUnconverted, countUnconverted, describeUnconverted, type Unconverted } from '../transform/rule.js';
import { TargetBatch, type Outcome } from './batch.js';
import type { ReaderHost } from './host.js';
import type { StreamConfig } from './routing.js';
import type { Share } from './share.js';

const DEFAULT_BATCHING: Batching = { events: 1000, bytes: MEGABYTE, waitMs: 0, isPinned: false };
/** A few records are usually enough for a batch. Where they are not, many are asked for. */
const RECORD_LIMITS = [12, 10_000];
/** Some are being read while others are being routed. */
const SHARES_AT_ONCE = 5;

/** Where a reader's records come from, and what is counted when it has passed them. */
export interface Feed {
  /** The records from its position on, oldest first. None once it has passed them all. */
  next(reader: ReaderRow, limit: number): Promise<LogRecord[]>;
  share(record: LogRecord, signal: AbortSignal): Promise<Share>;
  /** Works ahead on the records that follow a batch, while that is routed and written. */
  prepare?(records: LogRecord[], signal: AbortSignal): void;
  /** Part of the commit. */
  record(sql: Sql, reader: ReaderRow, outcome: Outcome): Promise<void>;
  /** No number of refusals shows that the target is broken. */
  acceptsDeadLetters?: boolean;
}

export interface Assignment {
  config: StreamConfig;
  target: Target;
  feed: Feed;
  /** Ends the request that is under way. */
  signal: AbortSignal;
}

export class Reader {
  #open?: { writer: Writer; release(): void };
  #staged: ReaderState['notes'] = {};
  readonly #unconverted: Unconverted = {};

  /** This process has claimed `row`. */
  constructor(
    private readonly host: ReaderHost,
    public row: ReaderRow,
    private readonly assignment: Assignment,
  ) {}

  get hasCaughtUp(): boolean {
    return this.row.position >= this.row.head;
  }

  /** Delivers the next batch. If it `mayWait` for that to fill, it resolves instead with the time when it is due. */
  async deliverBatch({ mayWait = false } = {}): Promise<number | undefined> {
    const { feed, target, signal } = this.assignment;
    const { position, flushTo, state, tries } = this.row;
    const batching = { ...DEFAULT_BATCHING, ...target.batching };
    const { records, following } = await this.#choose(batching);
    if (records.length === 0) return this.#commit({ position: this.row.head }, true).then(() => undefined);
    const dueAt = records[0]!.collectedAt + batching.waitMs;
    const isBegun = state.pinnedTo !== undefined || tries > 0;
    if (mayWait && following.length === 0 && !isBegun && flushTo <= position && dueAt > Date.now()) return dueAt;

    const memory = records.reduce((sum, record) => sum + memoryOf(record), 0);
    // Connectors for which a target fails must not use up the share of those for which it works.
    return this.host.budget.during(`${target.name} ${tries > 0}`, memory, async () => {
      signal.throwIfAborted();
      // The batch's own records go first.
      const ahead = tries === 0 && following.length > 0 && setImmediate().then(() => feed.prepare?.(following, signal));
      const [shares] = await Promise.all([sharesOf(feed, records, signal), ahead]);
      await this.#send(shares, batching);
      return undefined;
    });
  }

  async close(): Promise<void> {
    const open = this.#open;
    this.#open = undefined;
    // All that it has written is durable.
    await open?.writer.close?.().catch(() => {});
    open?.release();
  }

  /** `following` are some records that did not fit. */
  async #choose({ events, bytes }: Batching): Promise<{ records: LogRecord[]; following: LogRecord[] }> {
    const { pinnedTo } = this.row.state;
    for (const limit of RECORD_LIMITS) {
      const found = await this.assignment.feed.next(this.row, limit);
      const sum = { events: 0, bytes: 0 };
      const end = found.findIndex(({ first, next, size }, index) => {
        [sum.events, sum.bytes] = [sum.events + next - first, sum.bytes + size];
        if (pinnedTo !== undefined) return index > 0 && next > pinnedTo;
        return index > 0 && (sum.events > events || sum.bytes > bytes || index === RECORD_LIMITS.at(-1)! - 1);
      });
      if (end >= 0) return { records: found.slice(0, end), following: found.slice(end) };
      if (found.length < limit || limit === RECORD_LIMITS.at(-1)) return { records: found, following: [] };
    }
    return { records: [], following: [] };
  }

  async #send(shares: Share[], { isPinned }: Batching): Promise<void> {
    const { config, feed } = this.assignment;
    const batch = new TargetBatch(shares, this.row, config, feed.acceptsDeadLetters ?? false);
    const pinnedTo = shares.at(-1)!.record.next;
    if (isPinned && !batch.isEmpty && this.row.state.pinnedTo !== pinnedTo)
      await this.#commit({ state: { ...this.row.state, pinnedTo } }, false);
    let outcome: Outcome;
    try {
      // A writer that has notes may have something to repair.
      const writer = (!batch.isEmpty || this.row.state.notes) && (await this.#writer());
      if (writer && !batch.isEmpty) await writer.write(batch.view());
      outcome = batch.finish();
    } catch (error) {
      const partial = error instanceof Superseded ? undefined : batch.abandon();
      if (partial) await this.#record(partial, false);
      throw asTargetFailure(error, this.row.target);
    }
    await this.#record(outcome, true);
    if (this.row.purpose === 'live') for (const { record } of shares) this.host.store.log.passed(record);
  }

  async #record(outcome: Outcome, isWhole: boolean): Promise<void> {
    const { position, shares, ahead, refusals } = outcome;
    const before = this.row;
    const notes = { ...before.state.notes, ...this.#staged };
    const pinnedTo = isWhole ? undefined : before.state.pinnedTo;
    const damaged = shares.reduce(
      (sum, { share: { record, damage }, isPassed }) => sum + (damage && isPassed ? record.next - record.first : 0),
      before.state.damaged ?? 0,
    );
    const state = {
      ...before.state,
      damaged: before.purpose === 'redelivery' ? damaged : undefined,
      ahead,
      refusals,
      pinnedTo,
      notes: Object.keys(notes).length > 0 ? notes : undefined,
    };
    this.#tell(outcome);
    await this.#commit({ position, state }, isWhole, (sql, target) =>
      this.assignment.feed.record(sql, { ...before, target }, outcome),
    );
    this.#staged = {};
  }

  /** To give up would send the batch again. */
  async #commit(change: Partial<ReaderRow>, hasSucceeded: boolean, more?: CommitStep): Promise<void> {
    const commit = (): Promise<ReaderRow> =>
      this.host.store.readers.commit({ ...this.row, ...change }, hasSucceeded, more);
    this.row = await untilStored(commit, this.assignment.signal, ({ message }) => this.#log(message));
  }

  async #writer(): Promise<Writer> {
    if (this.#open) return this.#open.writer;
    const { config, target, signal } = this.assignment;
    const { device, tenant, labels, connector, streamName, secrets } = config;
    const http = { ...this.host.services, secrets, signal, observer: { warned: (text: string) => this.#warn(text) } };
    const saved = (): ReturnType<Notes['saved']> => this.row.state.notes ?? {};
    const notes: Notes = {
      saved,
      save: (name, value) =>
        this.#commit({ state: { ...this.row.state, notes: { ...saved(), [name]: value } } }, false),
      stage: (name, value) => void (this.#staged = { ...this.#staged, [name]: value }),
    };
    const { connection, release } = await this.host.connections.acquire(target);
    try {
      const stream = { device, tenant, labels, connector, streamName, http };
      this.#open = { writer: await connection.writer(stream, notes), release };
      return this.#open.writer;
    } catch (error) {
      release();
      throw error;
    }
  }

  #tell({ shares, letters, discarded }: Outcome): void {
    const [target, { secrets }] = [`Target "${this.row.target}"`, this.assignment.config];
    for (const { share } of shares.filter(({ isPassed }) => isPassed)) {
      const { record, damage, routed } = share;
      if (damage) this.#warn(`${target} has missed ${counted(record.next - record.first, 'event')}: ${damage}.`);
      if (countUnconverted(routed?.unconverted) > 0)
        this.#warn(describeUnconverted(addUnconverted(this.#unconverted, routed?.unconverted)));
    }
    if (discarded.count > 0)
      this.#warn(
        `${target} has discarded ${counted(discarded.count, 'event')} without saying which: ${secrets.excerpt(discarded.reason)}`,
      );
    if (letters.length > 0)
      this.#log(`${counted(letters.length, 'dead letter')} for the target "${this.row.target}": ${letters[0]!.reason}`);
  }

  /** `status` shows it too. */
  #warn(text: string): void {
    this.row = { ...this.row, warning: { text, at: Date.now() } };
    this.#log(text);
  }

  #log(text: string): void {
    const { device, connector } = this.assignment.config;
    this.host.warn(`${device}/${connector}: ${text}`);
  }
}

function sharesOf(feed: Feed, records: LogRecord[], signal: AbortSignal): Promise<Share[]> {
  const turns = pLimit(SHARES_AT_ONCE);
  return turns.map(records, (record) => feed.share(record, signal)).finally(() => turns.clearQueue());
}

function asTargetFailure(error: unknown, target: string): unknown {
  // The store is no target, although writers keep their notes in it.
  const isOfStore =
    codeOf(error)?.startsWith('SQLITE_') || (error instanceof Failure && error.traits.kind === 'storage');
  if (isOfStore || error instanceof Superseded) return error;
  const isFull = codeOf(error) === 'ENOSPC' || codeOf(error) === 'EDQUOT';
  const why = isFull ? 'its disk is full. Free some space' : messageOf(error).replace(/\.$/, '');
  const { retryable = true, retryAfterMs, status, isHeld } = error instanceof Failure ? error.traits : {};
  const summary = `Target "${target}" ${isFull ? 'has a full disk' : isHeld ? 'takes nothing' : 'failed'}`;
  const traits = { kind: 'target', summary, retryable, retryAfterMs, status, isHeld } as const;
  return new Failure(`Target "${target}" did not accept the events: ${why}.`, traits);
}
