// Sends open dead letters once more, through today's config. Each goes to its own target, unless that config leads
// its event away from there, to targets that have never had it.
import { Lines } from '../json/lines.js';
import { Failure } from '../model/failure.js';
import type { Window } from '../model/window.js';
import { countForStream, countForTarget } from '../store/counts.js';
import type { Letter, LetterSelection, NewLetter } from '../store/dead-letters.js';
import { markAgain, MARKS } from '../store/marks.js';
import type { ReaderRow } from '../store/readers.js';
import type { LogRecord } from '../store/record.js';
import type { Sql } from '../store/sql.js';
import type { Store } from '../store/store.js';
import { isTask } from '../store/streams.js';
import { sourceOf } from '../transform/routed-events.js';
import type { Outcome } from './batch.js';
import { deliverAll } from './deliver-all.js';
import type { ReaderHost } from './host.js';
import { readerIdsOf, recordDelivery } from './log-feed.js';
import type { Feed } from './reader.js';
import type { StreamConfig } from './routing.js';
import { isSettled } from './settled.js';
import { shareOf, type Share } from './share.js';

const NO_EVENT = 'The API never gave a whole event for it, so there is nothing to send.';

export interface Resent {
  sent: number;
  /** Why the others are still open, with how many there are of each. */
  kept: Map<string, number>;
}

/** Those of a connector and of its replays. With `range`, only the letters of the windows that touch it. */
export async function resendLetters(
  host: ReaderHost,
  config: StreamConfig,
  stop: AbortSignal,
  range?: Window,
): Promise<Resent> {
  const { store } = host;
  const result: Resent = { sent: 0, kept: new Map() };
  const keep = (reason: string, count = 1): void =>
    void result.kept.set(reason, (result.kept.get(reason) ?? 0) + count);
  const streams = (await store.streams.list(config.device)).filter(
    (each) => each.connector === config.connector && !isTask(each),
  );
  for (const { id: stream } of streams) {
    const open = await store.letters.targets({ streams: [stream], range });
    const rounds = open.map((each) => ({ ...each, from: 0 }));
    const failures = new Map<string | null, string>();
    for (const { target: name, count, from, end } of rounds) {
      // Later letters must not overtake a batch that has failed, or the reader would forget how far that had come.
      if (failures.has(name)) {
        keep(failures.get(name)!, count);
        continue;
      }
      const target = config.routing.targets.find((each) => each.name === name);
      if (!target) {
        keep(
          name === null ? NO_EVENT : `The config no longer sends this device's events to the target "${name}".`,
          count,
        );
        continue;
      }
      const feed = new LetterFeed(store, config, { streams: [stream], range, target: target.name });
      // What an interrupted resend had begun holds only for the same letters.
      const order = { id: 0, words: JSON.stringify(range ?? 'all'), range: { from: 0, to: 0 } };
      const prepare = ({ state, ...row }: ReaderRow): ReaderRow => {
        const kept = state.order?.words === order.words ? state : { notes: state.notes, order };
        return { ...row, position: from, head: end, state: kept };
      };
      const reader = await store.readers.ofCommand(stream, target.name, 'resend');
      await deliverAll(host, reader, { config, target, feed, prepare }, stop).catch((error: unknown) => {
        failures.set(name, config.secrets.scrub(Failure.from(error).message));
        keep(failures.get(name)!, count - feed.closed - feed.unreadable.size);
      });
      for (const reason of [...feed.failedAgain, ...feed.unreadable.values()]) keep(reason);
      result.sent += Math.max(feed.closed - feed.failedAgain.length - feed.passedOn, 0);
      for (const [newTarget, ids] of feed.newTargets)
        rounds.push({ target: newTarget, count: ids.length, from: ids[0]!, end: ids.at(-1)! + 1 });
    }
  }
  return result;
}

/** The letters' ids serve as offsets, and those that were made together serve as a record. */
class LetterFeed implements Feed {
  readonly acceptsDeadLetters = true;
  closed = 0;
  /** The reasons of the letters that have taken the place of closed ones. */
  readonly failedAgain: string[] = [];
  /** How many of the closed ones have left letters for other targets, and the ids of those. */
  passedOn = 0;
  readonly newTargets = new Map<string, number[]>();
  readonly unreadable = new Map<number, string>();
  readonly #letters = new WeakMap<LogRecord, Letter[]>();
  /** The letters whose events also have rows of other tables for the target. */
  readonly #partial = new WeakSet<Letter>();

  constructor(
    private readonly store: Store,
    private readonly config: StreamConfig,
    private readonly selection: Required<Pick<LetterSelection, 'target'>> & LetterSelection,
  ) {}

  async next(reader: ReaderRow): Promise<LogRecord[]> {
    const letters = await this.store.letters.read(this.selection, reader.position, reader.head);
    const records: LogRecord[] = [];
    for (const letter of letters) {
      const { id, stream, stage, madeAt, window, event, reason } = letter;
      const last = records.at(-1);
      const together =
        last?.next === id && last.id === madeAt && last.since === window.from && last.until === window.to
          ? this.#letters.get(last)
          : undefined;
      if (stage === 'source') {
        this.unreadable.set(id, reason);
      } else if (last && together?.[0]!.stage === stage) {
        Object.assign(last, { next: id + 1, size: last.size + event.length });
        together.push(letter);
      } else {
        const record = {
          stream,
          id: madeAt,
          first: id,
          next: id + 1,
          collectedAt: madeAt,
          since: window.from,
          until: window.to,
          size: event.length,
        };
        this.#letters.set(record, [letter]);
        records.push(record);
      }
    }
    return records.length > 0 || letters.length === 0
      ? records
      : this.next({ ...reader, position: letters.at(-1)!.id + 1 });
  }

  /** A row that a target refused has passed its pipelines already. */
  async share(record: LogRecord, signal: AbortSignal): Promise<Share> {
    const letters = this.#letters.get(record)!;
    const [events, tables] = [Lines.of(letters.map(({ event }) => event)), letters.map(({ table }) => table)];
    const body = { events, place: '' };
    const names = letters.map(({ id, stream, madeAt }) => `dead letter ${stream} ${id} ${madeAt}`);
    const times = letters.map(({ eventTime }) => eventTime);
    if (letters[0]!.stage !== 'pipeline') return { record, body, list: { events, tables }, failed: [], times, names };
    const share = await shareOf({ record, body, tables }, this.config, this.selection.target, signal);
    if (tables.some(Boolean)) {
      const { list } = await shareOf({ record, body: { ...body } }, this.config, this.selection.target, signal);
      for (const row of list.events.keys()) this.#partial.add(letters[sourceOf(list, row)]!);
    }
    return {
      ...share,
      names,
      failed: share.failed.map((each) => ({ ...each, reached: letters[each.source]!.reached })),
    };
  }

  async record(sql: Sql, reader: ReaderRow, outcome: Outcome): Promise<void> {
    const letters = outcome.shares.flatMap(({ share }) => this.#letters.get(share.record)!);
    const settled = new Set(
      outcome.shares.flatMap((own) =>
        this.#letters.get(own.share.record)!.filter(({ table }, source) => isSettled(outcome, own, source, table)),
      ),
    );
    const closedLetters = await this.store.letters.close(
      sql,
      reader.stream,
      Array.from(settled, ({ id }) => id),
    );
    const counts = { filtered: 0, unrouted: 0 };
    for (const { record, routed } of outcome.shares.map(({ share }) => share)) {
      // Of the letters that several targets have of one event, one counts it.
      const isCounted = (letter: Letter): boolean => settled.has(letter) && letter.reached !== undefined;
      for (const fate of ['filtered', 'unrouted'] as const)
        counts[fate] +=
          routed?.unsent[fate].filter((index) => isCounted(this.#letters.get(record)![index]!)).length ?? 0;
    }
    await countForStream(sql, reader.stream, counts);
    // The offsets of this feed are the ids of its letters.
    const byId = new Map(letters.map((letter) => [letter.id, letter]));
    const renewed = outcome.letters.map((letter) => {
      const { offset, redelivery } = byId.get(letter.offset!)!;
      return { ...letter, offset, redelivery };
    });
    await recordDelivery(this.store, sql, reader, { ...outcome, letters: renewed }, { closedLetters });
    await this.#mark(sql, reader, outcome, [...settled], renewed);
    const ids = await readerIdsOf(sql, reader.stream, this.config);
    for (const { share } of outcome.shares) await this.#passOn(sql, reader, share, settled, ids);
    this.closed += closedLetters;
    this.failedAgain.push(...outcome.letters.map(({ reason }) => reason));
  }

  /** Of an event's rows, the worst off counts. One that is no longer for the target leaves the others as they are. */
  async #mark(
    sql: Sql,
    reader: ReaderRow,
    { shares }: Outcome,
    settled: Letter[],
    renewed: NewLetter[],
  ): Promise<void> {
    const sent = new Set(
      shares.flatMap(({ share, sent: indexes }) => indexes.map((index) => share.record.first + index)),
    );
    const marks = new Map<number, number>();
    const mark = (letters: NewLetter[], value: number): void => {
      for (const { offset } of letters) if (offset !== undefined) marks.set(offset, value);
    };
    const taken = settled.filter((letter) => sent.has(letter.id) || this.#partial.has(letter));
    mark(settled, MARKS.none);
    mark(taken, MARKS.taken);
    mark(renewed, MARKS.letter);
    await markAgain(sql, reader, [...marks.keys()], (offset) => marks.get(offset)!);
  }

  async #passOn(
    sql: Sql,
    reader: ReaderRow,
    share: Share,
    settled: Set<Letter>,
    readerIds: Map<string, string>,
  ): Promise<void> {
    for (const [source, own] of this.#letters.get(share.record)!.entries()) {
      const { event, window, offset, table, reason, reached } = own;
      if (!reached || !settled.has(own)) continue;
      const today = share.reachOf?.(source, table) ?? [];
      const newTargets = today.includes(this.selection.target)
        ? []
        : today.filter((name) => !reached.includes(readerIds.get(name)!));
      if (newTargets.length > 0) this.passedOn++;
      for (const target of newTargets) {
        const letter = { stage: 'pipeline', target, event, window, offset, table, reason } as const;
        const ids = await this.store.letters.add(sql, reader.stream, [letter]);
        await countForTarget(sql, { ...reader, target }, { deadLetters: 1 });
        await markAgain(sql, { ...reader, target }, offset === undefined ? [] : [offset], () => MARKS.letter);
        if (!this.newTargets.get(target)?.push(...ids)) this.newTargets.set(target, ids);
      }
    }
  }
}
