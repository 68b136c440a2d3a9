import { isUtf8 } from 'node:buffer';
import { stringify } from 'csv-stringify/sync';
import type { BadRecord } from '../../model/page.js';
import { counted } from '../../model/wording.js';
import type { HttpResponse } from '../response.js';
import { invalidText, invalidRecord } from './charset.js';
import { BrokenCsv, csvRows, type CsvRow } from './csv-rows.js';
import { unreadable } from './json.js';
import { brokenLine } from './json-lines.js';
import type { Content } from './parts.js';
import { NONE_FOUND } from './unread-records.js';

export interface CsvDialect {
  delimiter: string;
  quote: string;
  hasHeader: boolean;
}

/** A body that begins with this many rows that do not fit its header is not CSV at all. */
const MOST_BROKEN_FIRST_ROWS = 1000;
/** Cells are read with one character for each byte, so that invalid bytes last until their row is judged. */
const BYTES = 'latin1';
const HEAD_LENGTH = 200;

/** Nearly any text parses as CSV, so what is plainly something else is told by how it begins. */
const OTHER_FORMATS: [RegExp, string][] = [
  [
    /^\s*<([!?]|(html|head|body|title|script|meta|div|center|p|h\d)\b|([\w:]+)[ >].*(xmlns|<\/\3>))/is,
    'a web page or XML',
  ],
  [/^\s*(\[\s*)*(\{\s*("[^"]*"\s*:|\})|\[\s*[\]"]|\[[\d\s,]+\]\s*$)|^\s*null\s*$/, 'JSON'],
  /* oxlint-disable no-control-regex -- these are the signatures of binary formats */
  [/^\x1f\x8b/, 'a gzip file. Set isGzipCompressed'],
  [/^(PK[\x03\x05]|PAR1|%PDF-|BZh\d1AY|\x28\xb5\x2f\xfd)|\0/, 'an archive, or otherwise no text'],
  /* oxlint-enable no-control-regex */
];
const OTHER_TYPE = /^[^;]*(html|json|xml|pdf)/i;

/** Each row as a JSON object of texts, as it arrives. Without a header, the columns are `col0`, `col1` and so on. */
export async function* decodeCsv(response: HttpResponse, dialect: CsvDialect): AsyncGenerator<Content, undefined> {
  const [delimiter, quote] = [dialect.delimiter, dialect.quote].map((text) => Buffer.from(text).toString(BYTES));
  let head = '';
  let endsInLineBreak = false;
  async function* chunks(): AsyncGenerator<Buffer> {
    for await (const chunk of response.utf8Stream()) {
      if (head.length < HEAD_LENGTH) refuseOtherFormat((head += chunk.toString(BYTES, 0, HEAD_LENGTH)), response);
      if (chunk.length > 0) endsInLineBreak = /[\r\n]/.test(chunk.toString(BYTES, chunk.length - 1));
      yield chunk;
    }
  }

  let first: string[] | undefined;
  let keys: string[] = [];
  /** Broken rows are passed on only with a whole one, and until then this says what is wrong with the latest. */
  const broken: BadRecord[] = [];
  let problem: string | undefined;
  let hasEvents = false;
  try {
    reading: for await (const rows of csvRows(chunks(), { delimiter, quote, encoding: BYTES, salvages: true })) {
      const events: Buffer[] = [];
      for (const row of rows) {
        const { cells, isUnclosed } = row;
        if (!first) {
          [first, keys] = [cells, keysFor(row, dialect, response)];
          if (dialect.hasHeader) continue;
        }
        problem = problemOf(row, keys.length);
        if (problem) {
          const line = isUnclosed ? cells[0]! : stringify([cells], { delimiter, quote, eof: false });
          broken.push(brokenLine(Buffer.from(line, BYTES), 'CSV', problem));
          if (!hasEvents && broken.length > MOST_BROKEN_FIRST_ROWS) break reading;
          continue;
        }
        if (!hasEvents && keys.length === 1) refuseOtherType(response);
        hasEvents = true;
        // See `inParts`.
        if (broken.length > 0) yield { document: [], events: events.splice(0), badRecords: broken.splice(0) };
        const members = cells.map((cell, index) => keys[index] + JSON.stringify(cell));
        const event = Buffer.from(`{${members.join(',')}}`, BYTES);
        if (isUtf8(event)) events.push(event);
        else broken.push(invalidRecord(event));
      }
      const badRecords = hasEvents && (events.length > 0 || broken.length > MOST_BROKEN_FIRST_ROWS) && broken.splice(0);
      if (badRecords) yield { document: [], events, badRecords };
    }
  } catch (error) {
    throw error instanceof BrokenCsv ? unreadable(response, 'CSV', `${error.message}.`) : error;
  }
  // A last row that is broken and has no line break was cut short.
  if (problem && (!hasEvents || !endsInLineBreak)) throw unreadable(response, 'CSV', `${problem}.`);
  if (!hasEvents && response.status !== 204) refuseNotice(first ?? [], response);
  yield { document: [], events: [], badRecords: broken };
}

function refuseOtherFormat(head: string, response: HttpResponse): void {
  const [, format] = OTHER_FORMATS.find(([pattern]) => pattern.test(head)) ?? [];
  if (format) throw unreadable(response, 'CSV', `it is ${format}.`);
}

/** Servers mislabel their CSV, so a declared type counts only against a body that shows no columns. */
function refuseOtherType(response: HttpResponse): void {
  const [, type] = OTHER_TYPE.exec(response.header('content-type') ?? '') ?? [];
  if (type) throw unreadable(response, 'CSV', `it has no columns, and is declared as ${type.toUpperCase()}.`);
}

/** One line alone is a header without rows, or a notice such as "Down for maintenance, back soon". */
function refuseNotice(cells: string[], response: HttpResponse): void {
  if (NONE_FOUND.test(cells.join())) return;
  if (cells.length <= 1) refuseOtherType(response);
  const isProse = cells.length === 1 ? / |error/i.test(cells[0]!) : cells.some((cell) => /^ \S+ \S/.test(cell));
  if (isProse) throw unreadable(response, 'CSV', 'it is one line of text, and no header.');
}

function problemOf({ cells, number, isUnclosed }: CsvRow, columns: number): string | undefined {
  if (isUnclosed) return `line ${number} has a quote that is not closed`;
  return cells.length === columns ? undefined : `line ${number} has ${counted(cells.length, 'column')}, not ${columns}`;
}

/** A name that an earlier column has gets a number, so that no cell is lost. */
function keysFor({ cells, number, isUnclosed }: CsvRow, { hasHeader }: CsvDialect, response: HttpResponse): string[] {
  if (isUnclosed) throw new BrokenCsv(number);
  if (hasHeader && !isUtf8(Buffer.from(cells.join(), BYTES))) throw invalidText(response.request);
  const names = new Set<string>();
  for (const [index, cell] of cells.entries()) {
    const written = (hasHeader && cell) || `col${index}`;
    let name = written;
    for (let copy = 2; names.has(name); copy++) name = `${written}_${copy}`;
    names.add(name);
  }
  return [...names].map((name) => `${JSON.stringify(name)}:`);
}
