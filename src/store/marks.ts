// What each target has made of each event of a record. Nearly every record needs no marks: a reader without any has
// delivered all that it has passed.
import { liveReadersOf, type ReaderRow } from './readers.js';
import type { LogRecord } from './record.js';
import type { Sql } from './sql.js';

export const MARKS = { none: 0x6e, taken: 0x74, letter: 0x6c };

type Span = Pick<LogRecord, 'stream' | 'first' | 'next'>;

/** The `fates` column of a record: a line with the events' own fates, and a line of marks for each reader that has any. */
export interface Notes {
  fates?: Buffer;
  /** By the ids of live readers. */
  marks: Map<number, Buffer>;
}

export function isSkipped({ skips }: ReaderRow, offset: number): boolean {
  return skips.some(([from, to]) => from <= offset && offset < to);
}

export function hasPassed(reader: ReaderRow, offset: number): boolean {
  return offset < reader.position && !isSkipped(reader, offset);
}

export function awaits(reader: ReaderRow, offset: number): boolean {
  return reader.position <= offset && offset < reader.head && !isSkipped(reader, offset);
}

/** Of the records that end after `from` and up to `to`, by the offsets at which they end. */
export async function storedNotes(sql: Sql, stream: number, from: number, to: number): Promise<Map<number, Notes>> {
  const rows = await sql.query<{ next: number; fates: string }>(
    'SELECT next, fates FROM pollard_records WHERE stream = $1 AND next > $2 AND next <= $3 AND fates IS NOT NULL',
    [stream, from, to],
  );
  return new Map(rows.map(({ next, fates }) => [next, notesIn(fates)]));
}

export async function notesOf(sql: Sql, { stream, next }: Span): Promise<Notes> {
  return (await storedNotes(sql, stream, next - 1, next)).get(next) ?? { marks: new Map() };
}

function notesIn(text: string): Notes {
  const [fates = '', ...lines] = text.split('\n');
  const marks = lines.map((line) => {
    const [reader, runs = ''] = line.split(' ');
    const letters = runs.replace(/(\D)(\d+)/g, (_, mark: string, count: string) => mark.repeat(Number(count)));
    return [Number(reader), Buffer.from(letters)] as const;
  });
  return { fates: fates ? Buffer.from(fates) : undefined, marks: new Map(marks) };
}

export function printNotes({ fates, marks }: Notes): string {
  const inRuns = (own: Buffer): string => own.toString().replace(/(.)\1{2,}/g, (run, mark) => `${mark}${run.length}`);
  return [fates?.toString() ?? '', ...Array.from(marks, ([reader, own]) => `${reader} ${inRuns(own)}`)].join('\n');
}

/** One of `MARKS` for each event. */
export function marksOf(reader: ReaderRow, { first, next }: Span, notes?: Notes): Buffer {
  const stored = notes?.marks.get(reader.id);
  if (stored) return stored;
  const implied = Buffer.alloc(next - first, MARKS.none);
  for (let offset = first; offset < Math.min(next, reader.position); offset++)
    if (hasPassed(reader, offset)) implied[offset - first] = MARKS.taken;
  return implied;
}

/**
 * A resend or a redelivery has dealt with the events at these offsets, for a target. `change` gives the new mark of
 * each. The stream's row must be locked.
 */
export async function markAgain(
  sql: Sql,
  { stream, target }: Pick<ReaderRow, 'stream' | 'target'>,
  offsets: number[],
  change: (offset: number, before: number) => number,
): Promise<void> {
  const live = offsets.length > 0 && (await liveReadersOf(sql, stream)).find((each) => each.target === target);
  if (!live) return;
  const find = 'SELECT stream, first, next FROM pollard_records WHERE stream = $1 AND next > $2 ORDER BY next LIMIT 1';
  for (let left = offsets.toSorted((a, b) => a - b); left.length > 0;) {
    const [record] = await sql.query<Span>(find, [stream, left[0]]);
    if (!record) return;
    const own = left.filter((offset) => record.first <= offset && offset < record.next);
    left = left.filter((offset) => offset >= record.next);
    if (own.length === 0) continue;
    const notes = await notesOf(sql, record);
    const marks = marksOf(live, record, notes);
    for (const offset of own) marks[offset - record.first] = change(offset, marks[offset - record.first]!);
    notes.marks.set(live.id, marks);
    const save = 'UPDATE pollard_records SET fates = $3 WHERE stream = $1 AND next = $2';
    await sql.query(save, [stream, record.next, printNotes(notes)]);
  }
}
