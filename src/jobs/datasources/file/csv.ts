// CSV as spreadsheets save it. Each row becomes an object of texts, named by the header.
import { BrokenCsv, csvRows } from '../../../http/decoding/csv-rows.js';
import { counted } from '../../../model/wording.js';
import { folded } from '../../../schema/spelling.js';
import { PAGE_RECORDS } from '../datasource.js';

const DELIMITERS = [',', ';', '\t', '|'];
const ABOVE_HEADER = 'If there are lines above the header, set skiplines';

export interface CsvLayout {
  delimiter?: string;
  skiplines: number;
}

export async function* csvRecords(text: AsyncGenerator<string>, layout: CsvLayout): AsyncGenerator<Buffer[]> {
  const { head, delimiter, skipped } = findHeader((await text.next()).value ?? '', layout);
  const texts = (async function* (): AsyncGenerator<string> {
    yield head;
    yield* text;
  })();

  let header: string[] | undefined;
  const records: Buffer[] = [];
  try {
    for await (const rows of csvRows(texts, { delimiter, trim: true })) {
      for (const { cells, number } of rows) {
        if (header) records.push(recordOf(header, cells, skipped + number));
        else header = headerOf(cells, skipped + number);
      }
      if (records.length >= PAGE_RECORDS) yield records.splice(0, PAGE_RECORDS);
    }
  } catch (error) {
    throw error instanceof BrokenCsv ? new BrokenCsv(skipped + error.row) : error;
  }
  if (!header) throw new Error('it is empty, without even a header');
  yield records;
}

/** Drops what stands above the header, which includes Excel's `sep=;` line, and finds the delimiter. */
function findHeader(start: string, layout: CsvLayout): { head: string; delimiter: string; skipped: number } {
  if (start.includes('\0')) throw new Error('it is not text in this encoding. For UTF-16, set encoding to unicode');
  const lines = start.split(/(?<=\n|\r(?!\n))/);
  const [, declared] = /^"?sep=(.)"?\s*$/i.exec(lines[0] ?? '') ?? [];
  const skipped = Math.max(layout.skiplines, declared ? 1 : 0);
  const head = lines.slice(skipped).join('');
  const [header = ''] = /^.*[^\s,;|].*/m.exec(head.replace(/"[^"]*"/g, 'name')) ?? [];
  const uses = (delimiter: string): number => header.split(delimiter).length;
  const commonest = DELIMITERS.reduce((best, other) => (uses(other) > uses(best) ? other : best));
  return { head, skipped, delimiter: layout.delimiter ?? declared ?? commonest };
}

/** Each column's name as it begins a JSON member, or nothing for a column without one. */
function headerOf(cells: string[], row: number): string[] {
  const names = cells.map((cell) => cell.trim());
  const twice = names.find(
    (name, column) => name && names.findIndex((other) => folded(other) === folded(name)) < column,
  );
  if (twice) throw new Error(`its header, in row ${row}, names the column "${twice}" twice. Rename one`);
  return names.map((name) => name && `${JSON.stringify(name)}:`);
}

function recordOf(header: string[], cells: string[], row: number): Buffer {
  let members = '';
  for (let column = 0; column < Math.max(header.length, cells.length); column++) {
    const [name, cell] = [header[column], cells[column]];
    if (name && cell !== undefined) members += `,${name}${JSON.stringify(cell)}`;
    else if (cell)
      throw new Error(
        `row ${row} has a value in column ${column + 1}, which the header does not name. ${ABOVE_HEADER}`,
      );
    else if (name)
      throw new Error(
        `row ${row} has ${counted(cells.length, 'column')}, but the header has ${header.length}. Remove or complete that row`,
      );
  }
  return Buffer.from(`{${members.slice(1)}}`);
}
