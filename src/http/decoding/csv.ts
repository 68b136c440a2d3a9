import { stringify } from 'csv-stringify/sync';
import type { BadRecord } from '../../model/page.js';
import { counted } from '../../model/wording.js';
import type { HttpResponse } from '../response.js';
import { BrokenCsv, csvRows } from './csv-rows.js';
import { brokenLine } from './json-lines.js';
import { unreadable } from './json.js';
import type { Content } from './parts.js';

export interface CsvDialect {
  delimiter: string;
  quote: string;
  hasHeader: boolean;
}

/** A body that begins with this many rows that do not fit its header is not CSV at all. */
const MOST_BROKEN_FIRST_ROWS = 1000;

/** Each row as a JSON object of texts, as it arrives. Without a header, the columns are `col0`, `col1` and so on. */
export async function* decodeCsv(response: HttpResponse, dialect: CsvDialect): AsyncGenerator<Content, undefined> {
  const head = (await response.peek(0))?.toString('utf8', 0, 100) ?? '';
  if (/^\s*<(!doctype|html|\?xml)/i.test(head)) throw unreadable(response, 'CSV', 'it is a web page or XML.');

  const { delimiter, quote } = dialect;
  let endsInLineBreak = false;
  async function* texts(): AsyncGenerator<string> {
    for await (const text of response.textStream()) {
      if (text !== '') endsInLineBreak = /[\r\n]$/.test(text.slice(-1));
      yield text;
    }
  }

  let keys: string[] | undefined;
  /** Broken rows are passed on only with a whole one, and until then this says what is wrong with the latest. */
  let broken: BadRecord[] = [];
  let problem: string | undefined;
  let hasEvents = false;
  try {
    for await (const rows of csvRows(texts(), { delimiter, quote })) {
      const events: Buffer[] = [];
      for (const { cells, number } of rows) {
        const isHeader = !keys && dialect.hasHeader;
        keys ??= keysFor(isHeader ? cells : cells.map(() => ''));
        if (isHeader) continue;
        problem =
          cells.length === keys.length
            ? undefined
            : `line ${number} has ${counted(cells.length, 'column')}, not ${keys.length}`;
        if (problem) broken.push(brokenLine(stringify([cells], { delimiter, quote, eof: false }), 'CSV', problem));
        else events.push(Buffer.from(`{${cells.map((cell, index) => keys![index] + JSON.stringify(cell)).join(',')}}`));
      }
      hasEvents ||= events.length > 0;
      if (!hasEvents && broken.length > MOST_BROKEN_FIRST_ROWS) break;
      if (events.length === 0 && (!hasEvents || broken.length <= MOST_BROKEN_FIRST_ROWS)) continue;
      yield { document: [], events, badRecords: broken };
      broken = [];
    }
  } catch (error) {
    throw error instanceof BrokenCsv ? unreadable(response, 'CSV', `${error.message}.`) : error;
  }
  // A last row that is broken and has no line break was cut short.
  if (problem && (!hasEvents || !endsInLineBreak)) throw unreadable(response, 'CSV', `${problem}.`);
  yield { document: [], events: [], badRecords: broken };
}

/** A name that an earlier column has gets a number, so that no cell is lost. */
function keysFor(header: string[]): string[] {
  const names = new Set<string>();
  for (const [index, written] of header.entries()) {
    let name = written || `col${index}`;
    for (let copy = 2; names.has(name); copy++) name = `${written}_${copy}`;
    names.add(name);
  }
  return [...names].map((name) => `${JSON.stringify(name)}:`);
}
