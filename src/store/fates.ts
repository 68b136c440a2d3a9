// Which events have gone to no target. Each target reads at its own time, and the config may change between two of
// them, so an event's fate is what its readers have done with it together, and not what one config makes of it.
import type { Lines } from '../json/lines.js';
import { countByTime, countForStream } from './counts.js';
import { awaits, hasPassed, MARKS, marksOf, notesOf, printNotes, storedNotes, type Notes } from './marks.js';
import { liveReadersOf, type ReaderRow } from './readers.js';
import type { LogRecord } from './record.js';
import type { Sql } from './sql.js';

/**
 * A record keeps one of these letters for each event. Most keep none, which means that every event is sent that a
 * reader has passed. An open event may yet be for a target that has not come to it.
 */
const FATES = { open: 0x6f, sent: 0x73, filtered: 0x66, unrouted: 0x75 };

/** What a batch has made of one record. Events are named by their indexes in the record. */
export interface Passage {
  record: LogRecord;
  events: Lines;
  /** The reader's target has taken them, or has dead letters for them. */
  sent: number[];
  /** Those of them that have dead letters. */
  refused: number[];
  /** The reader's config has them for no target at all. */
  unsent?: Record<'filtered' | 'unrouted', number[]>;
  unconverted: number;
}

const isUnsent = (fate?: number): boolean => fate === FATES.filtered || fate === FATES.unrouted;

/** A live reader is about to move to `position`. The stream's row must be locked. */
export async function countPassed(sql: Sql, reader: ReaderRow, position: number, passages: Passage[]): Promise<void> {
  if (passages.length === 0) return;
  const { stream } = reader;
  const readers = await liveReadersOf(sql, stream);
  const others = readers.filter(({ id }) => id !== reader.id);
  const stored = await storedNotes(sql, stream, passages[0]!.record.first, passages.at(-1)!.record.next);
  let [unsentCount, isAnySent] = [0, false];
  for (const passage of passages) {
    const { record, sent, refused, unsent, unconverted } = passage;
    const { first, next } = record;
    const [from, to] = [Math.max(reader.position - first, 0), Math.max(Math.min(position, next) - first, 0)];
    if (unconverted > 0 && next <= position && !others.some((other) => hasPassed(other, next - 1)))
      await countForStream(sql, stream, { unconverted });
    isAnySent ||= sent.length > 0;
    const notes = stored.get(next) ?? { marks: new Map<number, Buffer>() };
    const isPlain =
      refused.length === 0 && sent.length === to - from && sent.every((index, nth) => index === from + nth);
    if (isPlain && !stored.has(next)) continue;

    const isMarked = !isPlain || notes.marks.has(reader.id);
    if (isMarked) {
      const marks = marksOf(reader, record, notes);
      for (const index of sent) if (marks[index] === MARKS.none) marks[index] = MARKS.taken;
      for (const index of refused) marks[index] = MARKS.letter;
      notes.marks.set(reader.id, marks);
    }
    const before = notes.fates ?? impliedFates(record, readers);
    const own = Buffer.alloc(before.length, FATES.open);
    for (const fate of ['filtered', 'unrouted'] as const)
      for (const index of unsent?.[fate] ?? []) own[index] = FATES[fate];
    const after = Buffer.from(before);
    for (const index of sent) after[index] = FATES.sent;
    for (let index = from; index < to; index++) {
      if (after[index] !== FATES.open) continue;
      // It is for another target, and no other is left to get it.
      const isStranded = own[index] === FATES.open && !others.some((other) => awaits(other, first + index));
      after[index] = isStranded ? FATES.unrouted : own[index]!;
      if (isUnsent(after[index])) unsentCount++;
      else isAnySent = true;
    }
    if (isMarked || !after.equals(before)) await saveFates(sql, passage, before, { ...notes, fates: after });
  }
  const count = 'UPDATE pollard_streams SET unsent = unsent + $2 WHERE id = $1 AND unsent IS NOT NULL';
  await sql.query(count, [stream, isAnySent ? null : unsentCount]);
}

/** A redelivery has sent these events. Resolves with how many of them had gone nowhere. */
export async function countRescued(sql: Sql, passage: Pick<Passage, 'record' | 'events' | 'sent'>): Promise<number> {
  const { stream } = passage.record;
  const { fates: before, marks } = await notesOf(sql, passage.record);
  if (!before) return 0;
  const fates = Buffer.from(before);
  for (const index of passage.sent) fates[index] = FATES.sent;
  const rescued = fates.equals(before) ? 0 : -(await saveFates(sql, passage, before, { fates, marks }));
  if (rescued > 0) await sql.query('UPDATE pollard_streams SET unsent = NULL WHERE id = $1', [stream]);
  return rescued;
}

function impliedFates({ first, next }: LogRecord, readers: ReaderRow[]): Buffer {
  const fates = Buffer.alloc(next - first, FATES.open);
  for (const reader of readers) {
    for (let offset = first; offset < Math.min(next, reader.position); offset++)
      if (hasPassed(reader, offset)) fates[offset - first] = FATES.sent;
  }
  return fates;
}

/** Resolves with how many more events have gone nowhere than before. */
async function saveFates(
  sql: Sql,
  { record, events }: Pick<Passage, 'record' | 'events'>,
  before: Buffer,
  notes: Required<Notes>,
): Promise<number> {
  const { stream, next } = record;
  const [was, now] = [tally(before, events), tally(notes.fates, events)];
  const save = 'UPDATE pollard_records SET fates = $3, filtered = $4, unrouted = $5 WHERE stream = $1 AND next = $2';
  await sql.query(save, [stream, next, printNotes(notes), now.filtered, now.unrouted]);
  const change = { filtered: now.filtered - was.filtered, unrouted: now.unrouted - was.unrouted };
  if (change.filtered !== 0 || change.unrouted !== 0) {
    await countForStream(sql, stream, change);
    await countByTime(sql, record, { ...change, filteredBytes: now.filteredBytes - was.filteredBytes });
  }
  return change.filtered + change.unrouted;
}

function tally(fates: Buffer, events: Lines): Record<'filtered' | 'filteredBytes' | 'unrouted', number> {
  const sums = { filtered: 0, filteredBytes: 0, unrouted: 0 };
  fates.forEach((fate, index) => {
    if (fate === FATES.unrouted) sums.unrouted++;
    if (fate !== FATES.filtered) return;
    sums.filtered++;
    sums.filteredBytes += events.sizeOf(index, index + 1);
  });
  return sums;
}
