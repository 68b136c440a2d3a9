// The feed of a target's live reader: the log itself.
import { DAY, startOfUnit } from '../model/window.js';
import { DamagedRecord } from '../store/bodies.js';
import { countByTime, countForStream, countForTarget, hourOf } from '../store/counts.js';
import type { NewLetter } from '../store/dead-letters.js';
import { countPassed } from '../store/fates.js';
import { addLoss } from '../store/losses.js';
import { readerOf } from '../store/reader-matching.js';
import { liveReadersOf, type ReaderRow } from '../store/readers.js';
import type { LogRecord } from '../store/record.js';
import type { Sql } from '../store/sql.js';
import type { Store } from '../store/store.js';
import { countUnconverted } from '../transform/rule.js';
import type { Outcome } from './batch.js';
import type { Feed } from './reader.js';
import type { StreamConfig } from './routing.js';
import { damagedShare, shareOf, type Share } from './share.js';

const AHEAD_BYTES = 2 * 1024 * 1024;
/** For all readers together, since a record that is being read ahead is outside their budget of memory. */
const MOST_AHEAD = 8;
let recordsAhead = 0;

export class LogFeed implements Feed {
  constructor(
    protected readonly store: Store,
    protected readonly config: StreamConfig,
    protected readonly target: string,
    readonly acceptsDeadLetters = false,
  ) {}

  async next({ stream, position, head, skips }: ReaderRow, limit: number): Promise<LogRecord[]> {
    const start = skips.reduce((at, [from, to]) => (from <= at && at < to ? to : at), position);
    const end = Math.min(head, ...skips.map(([from]) => from).filter((from) => from > start));
    if (start >= end) return [];
    const found = await this.store.log.after(stream, start, limit);
    const [next] = found;
    const hole = found.findIndex(({ first }, index) => first >= end || first > (found[index - 1]?.next ?? start));
    if (next && hole !== 0) return hole < 0 ? found : found.slice(0, hole);
    // Only a damaged database lacks a record. To read this one fails, so it is counted as lost.
    const missing = (await this.store.log.missing(stream)).find((each) => each.next > start && each.first <= start);
    const { since = 0, until = Date.now() } = missing ?? {};
    return [
      { stream, id: -1, first: start, next: Math.min(next?.first ?? end, end), collectedAt: 0, since, until, size: 1 },
    ];
  }

  async share(record: LogRecord, signal: AbortSignal): Promise<Share> {
    try {
      const body = await this.store.log.read(record, this.config.routing.targets.length);
      return await shareOf({ record, body }, this.config, this.target, signal);
    } catch (error) {
      if (error instanceof DamagedRecord) return damagedShare(record, error.message);
      throw error;
    }
  }

  /** What it works out stays in the log's cache, which bounds the memory. */
  prepare(records: LogRecord[], signal: AbortSignal): void {
    let bytes = 0;
    for (const record of records) {
      if (bytes >= AHEAD_BYTES || recordsAhead >= MOST_AHEAD) return;
      bytes += record.size;
      recordsAhead++;
      void Promise.allSettled([this.share(record, signal)]).then(() => recordsAhead--);
    }
  }

  async record(sql: Sql, reader: ReaderRow, outcome: Outcome): Promise<void> {
    const { stream, target, position } = reader;
    const passages = outcome.shares
      .filter(({ share }) => share.damage === undefined)
      .map(({ share: { record, body, routed }, sent }) => {
        const [refused, unconverted] = [refusedIn(record, outcome), countUnconverted(routed?.unconverted)];
        return { record, events: body.events, sent, refused, unsent: routed?.unsent, unconverted };
      });
    await countPassed(sql, reader, outcome.position, passages);
    for (const { share } of outcome.shares.filter(({ isPassed }) => isPassed)) {
      const { record, damage } = share;
      if (damage === undefined) continue;
      const [events, reason] = [record.next - Math.max(record.first, position), this.store.cipher.encrypt(damage)];
      await addLoss(sql, {
        stream,
        target,
        cause: 'damaged',
        since: record.since,
        until: record.until,
        events,
        reason,
      });
    }
    if (outcome.letters.length > 0) await countForStream(sql, stream, { deadLetters: outcome.letters.length });
    await recordDelivery(this.store, sql, reader, {
      ...outcome,
      letters: await this.withReaderIds(sql, stream, outcome.letters),
    });
  }

  /** A target may have another name by the time that a letter is resent. */
  protected async withReaderIds(sql: Sql, stream: number, letters: NewLetter[]): Promise<NewLetter[]> {
    if (!letters.some(({ reached }) => reached)) return letters;
    const ids = await readerIdsOf(sql, stream, this.config);
    return letters.map((letter) => ({ ...letter, reached: letter.reached?.map((name) => ids.get(name)!) }));
  }
}

/** The indexes of a record's events that have become dead letters in a batch. */
export function refusedIn({ first, next }: LogRecord, { letters }: Outcome): number[] {
  return letters.flatMap(({ offset = -1 }) => (first <= offset && offset < next ? offset - first : []));
}

/** By the names of a config's targets. One that has no reader stands for itself. */
export async function readerIdsOf(sql: Sql, stream: number, { routing }: StreamConfig): Promise<Map<string, string>> {
  const readers = await liveReadersOf(sql, stream);
  return new Map(routing.targets.map((target) => [target.name, String(readerOf(readers, target)?.id ?? target.name)]));
}

/** Keeps a batch's dead letters, and counts for its target. `closedLetters` were sent again in it. */
export async function recordDelivery(
  store: Store,
  sql: Sql,
  reader: ReaderRow,
  { shares, letters, discarded }: Outcome,
  { closedLetters = 0, redelivered = 0 } = {},
): Promise<void> {
  const { stream, target } = reader;
  await store.letters.add(
    sql,
    stream,
    letters.map((letter) => ({ ...letter, target })),
  );
  const byTime = new Map<string, { record: LogRecord; delivered: number; bytes: number }>();
  const total = { delivered: 0, bytes: 0 };
  let toDeduct = discarded.count;
  for (const { share, taken, bytes } of shares.filter((each) => each.taken > 0)) {
    const { record } = share;
    const [time, deducted] = [`${hourOf(record)} ${startOfUnit(record.collectedAt, DAY)}`, Math.min(toDeduct, taken)];
    toDeduct -= deducted;
    if (!byTime.has(time)) byTime.set(time, { record, delivered: 0, bytes: 0 });
    for (const sum of [byTime.get(time)!, total])
      [sum.delivered, sum.bytes] = [sum.delivered + taken - deducted, sum.bytes + bytes];
  }
  const counts = { ...total, redelivered, deadLetters: letters.length - closedLetters, discarded: discarded.count };
  const live = await countForTarget(sql, reader, counts);
  for (const { record, ...sum } of live === undefined ? [] : byTime.values())
    await countByTime(sql, record, { reader: live, ...sum });
  if (discarded.count === 0) return;
  const since = Math.min(...shares.map(({ share }) => share.record.since));
  const until = Math.max(...shares.map(({ share }) => share.record.until));
  const reason = store.cipher.encrypt(discarded.reason);
  await addLoss(sql, { stream, target, cause: 'discarded', since, until, events: discarded.count, reason });
}
