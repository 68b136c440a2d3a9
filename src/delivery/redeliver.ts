// Sends a range of the log to one target again, through today's rule, pipelines and routes.
import { setTimeout as sleep } from 'node:timers/promises';
import { Lines } from '../json/lines.js';
import { Failure } from '../model/failure.js';
import { DEFAULT_RETRY, retryDelay } from '../model/polling/retry.js';
import type { Window } from '../model/window.js';
import { countForStream } from '../store/counts.js';
import { newId } from '../store/database.js';
import type { Letter, LetterSelection } from '../store/dead-letters.js';
import { countRescued } from '../store/fates.js';
import type { Loss } from '../store/losses.js';
import { markAgain, MARKS } from '../store/marks.js';
import { unskip, type ReaderRow, type ReaderState } from '../store/readers.js';
import type { LogRecord } from '../store/record.js';
import type { Sql } from '../store/sql.js';
import type { Store } from '../store/store.js';
import type { Stream } from '../store/streams.js';
import type { Target } from '../targets/target.js';
import { eventTimeOf } from '../transform/event-time.js';
import { sourceOf } from '../transform/routed-events.js';
import type { Outcome } from './batch.js';
import { deliverAll } from './deliver-all.js';
import type { ReaderHost } from './host.js';
import { LogFeed, recordDelivery, refusedIn } from './log-feed.js';
import type { StreamConfig } from './routing.js';
import { isSettled } from './settled.js';
import type { Share } from './share.js';

const NOT_IN_THE_LOG: Loss['cause'][] = ['damaged', 'abandoned'];

/** What is saved with the reader. `losses` are those that it is to mend, as they were when it began. */
type Order = NonNullable<ReaderState['order']> & { losses?: { id: number; events: number; since: number }[] };

type OpenLetter = Pick<Letter, 'id' | 'table' | 'redelivery'>;

export interface Redelivery {
  stream: Stream;
  config: StreamConfig;
  target: Target;
  range: Window;
  /** The range as it was typed. After a kill, the same words go on with the range that they meant then. */
  words: string;
  /** What is sent is added to it, also before a failure. */
  sent: Redelivered;
  /** `share` is from 0 to 1. */
  onProgress?(share: number): void;
}

export interface Redelivered {
  /** What the target took in this run. */
  events: number;
  deadLetters: number;
  discarded: number;
  /** The events of records that cannot be read, also those that an earlier run has passed. */
  damaged: number;
}

/**
 * Events that are still waiting for the target are left to its own reader. Resolves with the part of the range whose
 * events the log has deleted, which may have grown since the redelivery began.
 */
export async function redeliver(host: ReaderHost, order: Redelivery, stop: AbortSignal): Promise<Window | undefined> {
  const { store } = host;
  const { stream, config, target, range, words, sent } = order;
  const live = (await store.readers.list([stream.id])).find(
    (row) => row.target === target.name && row.removedAt === null,
  );
  const losses = (await store.losses.list([stream.id]))
    .filter(({ target: name, cause }) => name === target.name && !NOT_IN_THE_LOG.includes(cause))
    .flatMap(({ id, events, since, until }) => (since >= range.from && until <= range.to ? { id, events, since } : []));
  let begun: Order = { id: newId(), words, range, losses };
  const prepare = (row: ReaderRow): ReaderRow => {
    if (row.position < row.head && row.state.order?.words === words) {
      begun = row.state.order;
      return row;
    }
    const state = { notes: row.state.notes, order: begun };
    return { ...row, position: stream.first, head: live?.position ?? stream.next, state };
  };
  let [failures, damaged] = [0, 0];
  const onBatch = ({ position, head, state }: ReaderRow): void => {
    [failures, damaged] = [0, state.damaged ?? 0];
    order.onProgress?.(position >= head ? 1 : Math.max(position - stream.first, 0) / (head - stream.first));
  };
  const reader = await store.readers.ofCommand(stream.id, target.name, 'redelivery');
  for (;;) {
    try {
      const feed = new RangeFeed(store, config, target.name, sent);
      await deliverAll(host, reader, { config, target, feed, prepare, onBatch }, stop);
      break;
    } catch (error) {
      const pauseMs = stop.aborted ? undefined : retryDelay(Failure.from(error).traits, ++failures, DEFAULT_RETRY);
      if (pauseMs === undefined) throw error;
      await sleep(pauseMs, undefined, { signal: stop });
    }
  }

  sent.damaged += damaged;
  for (const { first, next, since, until } of await store.log.missing(stream.id))
    if (since < begun.range.to && until > begun.range.from) sent.damaged += next - first;
  const { trimmedTo = Infinity } = (await store.streams.byId(stream.id)) ?? {};
  const repaired = begun.losses?.filter(({ since }) => since >= trimmedTo) ?? [];
  if (sent.discarded + sent.damaged === 0) await store.losses.remove(repaired);
  const { from, to } = begun.range;
  return trimmedTo > from ? { from, to: Math.min(trimmedTo, to) } : undefined;
}

/** By the offsets of their events. */
async function openLetters(store: Store, selection: LetterSelection): Promise<Map<number, OpenLetter[]>> {
  const open = new Map<number, OpenLetter[]>();
  const read = (from?: number): ReturnType<typeof store.letters.read> => store.letters.read(selection, from);
  for (let some = await read(); some.length > 0; some = await read(some.at(-1)!.id + 1))
    for (const { id, offset, table, redelivery } of some)
      if (offset !== undefined) open.set(offset, [...(open.get(offset) ?? []), { id, table, redelivery }]);
  return open;
}

/** It serves one try, since a failure may leave an event with letters of both this redelivery and earlier times. */
class RangeFeed extends LogFeed {
  #reader?: ReaderRow;
  #letters?: Map<number, OpenLetter[]>;
  /** Of each record that the range cuts, whether it holds the event at an index. */
  readonly #cuts = new WeakMap<LogRecord, (source: number) => boolean>();

  constructor(
    store: Store,
    config: StreamConfig,
    target: string,
    private readonly result: Redelivered,
  ) {
    super(store, config, target);
  }

  override async next(reader: ReaderRow, limit: number): Promise<LogRecord[]> {
    const { stream, position, head, state } = (this.#reader = reader);
    const { range } = state.order!;
    this.#letters ??= await openLetters(this.store, { streams: [stream], range, target: this.target });
    return (await this.store.log.after(stream, position, limit, range)).filter(({ first }) => first < head);
  }

  /** Of a window that the range cuts, the events that tell their time are taken by that. */
  override async share(record: LogRecord, signal: AbortSignal): Promise<Share> {
    const share = await super.share(record, signal);
    const { head, state } = this.#reader!;
    const { from, to } = state.order!.range;
    if (record.next <= head && record.since >= from && record.until <= to) return share;
    const isWanted = (source: number): boolean => {
      const event = share.body.events.at(source)!;
      const told = eventTimeOf(event, event, this.config.eventTime);
      const time = told === undefined ? from : Math.max(Math.min(told, record.until - 1), record.since);
      return record.first + source < head && time >= from && time < to;
    };
    this.#cuts.set(record, isWanted);
    const { list } = share;
    const rows = [...list.events.keys()].filter((row) => isWanted(sourceOf(list, row)));
    const failed = share.failed.filter(({ source }) => isWanted(source));
    if (rows.length === list.events.length) return { ...share, failed };
    const [events, tables] = [rows.map((row) => list.events.at(row)!), rows.map((row) => list.tables?.[row])];
    return {
      ...share,
      failed,
      list: { events: Lines.of(events), tables, sources: rows.map((row) => sourceOf(list, row)) },
    };
  }

  /**
   * Only events that had gone nowhere or were dead letters now count as delivered, so that the counts still add up. The
   * earlier letters of an event are closed, whether it is taken or gets new ones, or a resend would deliver it twice.
   */
  override async record(sql: Sql, reader: ReaderRow, outcome: Outcome): Promise<void> {
    const { discarded } = outcome;
    const redelivery = reader.state.order!.id;
    const letters = outcome.letters.map((letter) => ({ ...letter, redelivery }));
    const sum = { taken: 0, rescued: 0, closed: 0, renewed: 0 };
    const shares: Outcome['shares'] = [];
    for (const own of outcome.shares) {
      const { share, taken, bytes, sent, isPassed } = own;
      const isKnown = sent.length > 0 && discarded.count === 0;
      const { record, body } = share;
      const [handed, refused] = [new Set(sent), new Set(refusedIn(record, outcome))];
      const [earlier, hadLetters] = [[] as number[], new Set<number>()];
      for (const index of handed) {
        for (const letter of this.#letters!.get(record.first + index) ?? []) {
          if (isKnown && letter.redelivery !== redelivery && isSettled(outcome, own, index, letter.table)) {
            earlier.push(letter.id);
            hadLetters.add(index);
          } else refused.add(index);
        }
      }
      const closed = earlier.length > 0 ? await this.store.letters.close(sql, reader.stream, earlier) : 0;
      const renewed = Math.min(refusedIn(record, outcome).filter((index) => hadLetters.has(index)).length, closed);
      const unsent = isKnown ? await countRescued(sql, { record, events: body.events, sent }) : 0;
      const rescued = Math.min(unsent + closed - renewed, taken);
      [sum.closed, sum.renewed] = [sum.closed + closed, sum.renewed + renewed];
      const offsets = [...body.events.keys()].map((index) => record.first + index);
      await markAgain(sql, reader, offsets, (offset, before) => {
        if (before === MARKS.taken || !handed.has(offset - record.first)) return before;
        return refused.has(offset - record.first) ? MARKS.letter : MARKS.taken;
      });
      shares.push({ share, sent, isPassed, taken: rescued, bytes: rescued && Math.round((bytes * rescued) / taken) });
      [sum.taken, sum.rescued] = [sum.taken + taken, sum.rescued + rescued];
    }
    if (letters.length > 0) await countForStream(sql, reader.stream, { deadLetters: letters.length - sum.renewed });
    await recordDelivery(
      this.store,
      sql,
      reader,
      { ...outcome, shares, letters: await this.withReaderIds(sql, reader.stream, letters) },
      { closedLetters: sum.closed, redelivered: sum.taken - sum.rescued - discarded.count },
    );
    await unskip(
      sql,
      reader.stream,
      reader.target,
      outcome.shares.flatMap((each) => (each.isPassed ? this.#offsetsOf(each.share) : [])),
    );
    const { result } = this;
    result.events += sum.taken - discarded.count;
    [result.deadLetters, result.discarded] = [result.deadLetters + letters.length, result.discarded + discarded.count];
  }

  #offsetsOf({ record, body }: Share): ReaderRow['skips'] {
    const isWanted = this.#cuts.get(record);
    const runs: ReaderRow['skips'] = [];
    for (const source of [...body.events.keys()].filter((each) => isWanted?.(each) ?? true)) {
      const [offset, last] = [record.first + source, runs.at(-1)];
      if (last?.[1] === offset) last[1]++;
      else runs.push([offset, offset + 1]);
    }
    return runs;
  }
}
