// The rows of a live read as text, batch by batch, so that memory does not grow with their number.
import { stringify } from 'csv-stringify/sync';
import { UserError } from '../model/failure.js';
import { toLines } from './lines.js';
import { isObject, parseJson, textOf, type JsonObject } from './value.js';

type Rows = AsyncIterable<Buffer[]>;

/** Few enough rows that their cells are gone before the garbage collector has to move them. */
const SLICE = 200;

/** An array with one row on each line. A failure leaves it open, so that no parser takes a part for the whole. */
export async function* asJson(rows: Rows): AsyncGenerator<string> {
  let opening = '[\n';
  for await (const batch of rows) {
    if (batch.length === 0) continue;
    yield opening + joined(batch, ',\n');
    opening = ',\n';
  }
  yield opening === ',\n' ? '\n]\n' : '[]\n';
}

export async function* asCsv(rows: Rows): AsyncGenerator<string> {
  for await (const cells of asCells(rows)) yield stringify(cells);
}

/** The first batch begins with the names of the columns, which are those that occur in it. A null is an empty cell. */
export async function* asCells(rows: Rows): AsyncGenerator<string[][]> {
  let places: Map<string, number> | undefined;
  for await (const batch of rows) {
    for (let start = 0; start < batch.length;) {
      const records = recordsOf(batch.slice(start, places ? start + SLICE : undefined));
      const head = places ? [] : [[...new Set(records.flatMap((record) => Object.keys(record)))]];
      const columns = (places ??= new Map(head[0]!.map((name, index) => [name, index])));
      yield [...head, ...records.map((record) => cellsOf(record, columns))];
      start += records.length;
    }
  }
}

function recordsOf(rows: Buffer[]): JsonObject[] {
  const text = `[${joined(rows, ',')}]`;
  const quick = JSON.parse(text) as unknown[];
  // The parser that keeps every digit is slow, so it is used only where this one has changed something.
  const exact = JSON.stringify(quick) === text ? quick : (parseJson(text) as unknown[]);
  return exact.map((row) => (isObject(row) ? row : { value: row }));
}

function cellsOf(record: JsonObject, places: Map<string, number>): string[] {
  const cells = Array<string>(places.size).fill('');
  for (const name in record) {
    const [place, value] = [places.get(name), record[name]];
    if (place === undefined)
      throw new UserError(`A later row has the field "${name}", for which there is no column. Ask for JSON.`);
    if (value !== null) cells[place] = typeof value === 'number' ? String(value) : textOf(value);
  }
  return cells;
}

function joined(rows: Buffer[], separator: string): string {
  return toLines(rows).toString().trimEnd().replaceAll('\n', separator);
}
