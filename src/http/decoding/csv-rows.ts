// The one CSV reader, for responses and for files.
import { pipeline, Readable } from 'node:stream';
import { CsvError, parse, type Options } from 'csv-parse';
import { MEGABYTE } from '../client.js';

const MAX_ROW_MB = 16;
const ROWS_AT_A_TIME = 1000;

export interface CsvRow {
  cells: string[];
  /** Counts from 1, and counts the empty rows that are left out too. */
  number: number;
}

/** The text cannot be read on from a row. The parser's own message would quote the data. */
export class BrokenCsv extends Error {
  constructor(readonly row: number) {
    super(`row ${row} has a quote that is not closed, or is larger than ${MAX_ROW_MB} MB`);
  }
}

/** The rows that are not empty, as they arrive. They may differ in length, and a stray quote is read as text. */
export async function* csvRows(
  texts: AsyncIterable<string>,
  dialect: Pick<Options, 'delimiter' | 'quote' | 'trim'>,
): AsyncGenerator<CsvRow[]> {
  const parser = parse({
    ...dialect,
    escape: dialect.quote ?? '"',
    record_delimiter: ['\r\n', '\n', '\r'],
    relax_quotes: true,
    relax_column_count: true,
    max_record_size: MAX_ROW_MB * MEGABYTE,
  });
  let rows: CsvRow[] = [];
  let number = 0;
  try {
    // An error of the texts reaches this loop, as the parser is destroyed with it.
    for await (const cells of pipeline(Readable.from(texts), parser, () => {}) as AsyncIterable<string[]>) {
      number++;
      if (cells.some((cell) => cell !== '')) rows.push({ cells, number });
      if (rows.length < ROWS_AT_A_TIME && parser.readableLength > 0) continue;
      yield rows;
      rows = [];
    }
  } catch (error) {
    throw error instanceof CsvError ? new BrokenCsv(Number(error.records) + 1) : error;
  }
  yield rows;
}
