// A JSON array, or JSON lines, of any length: it is cut between records, and each piece is parsed on its own.
import { MEGABYTE } from '../../../http/client.js';
import { allEventsAt } from '../../../http/decoding/json.js';
import { JsonNode } from '../../../json/node.js';
import type { JsonPath } from '../../../json/path.js';
import { JsonError } from '../../../json/scan.js';

const MAX_PIECE = 128 * MEGABYTE;

export async function* jsonRecords(text: AsyncIterable<string>, path?: JsonPath): AsyncGenerator<Buffer[]> {
  const splitter = new Splitter();
  let pending = '';
  let count = 0;
  const recordsIn = (piece: string): Buffer[] => {
    const records = parsePiece(piece, splitter.isArray, count, path);
    count += records.length;
    return records.map(({ line }) => line);
  };

  for await (const chunk of text) {
    const boundary = path ? -1 : splitter.lastBoundaryIn(chunk);
    if (boundary >= 0) {
      yield recordsIn(pending + chunk.slice(0, boundary) + (splitter.isArray ? ']' : ''));
      pending = splitter.isArray ? '[' : '';
    }
    pending += chunk.slice(boundary + 1);
    if (pending.length > MAX_PIECE)
      throw new Error(
        `it holds a value larger than ${MAX_PIECE / MEGABYTE} MB. Save the records as an array, or one a line`,
      );
  }
  yield recordsIn(pending);
  if (count === 0 && pending.trim() === '') throw new Error('it is empty');
}

function parsePiece(piece: string, isArray: boolean, before: number, path?: JsonPath): JsonNode[] {
  try {
    if (isArray) return JsonNode.parse(piece).children();
    const values = JsonNode.parseLines(Buffer.from(piece));
    if (path && path.all(values).length === 0) throw new Error(`it has nothing at recordspath "${path.text}"`);
    return path ? allEventsAt([path], values) : values;
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    throw new Error(`it is not valid JSON: ${error.message}${before > 0 ? `, counted from record ${before + 1}` : ''}`);
  }
}

/** Follows strings and brackets across chunks, to know where one record ends. */
class Splitter {
  #first = '';
  #depth = 0;
  #isInString = false;
  #isEscaped = false;

  get isArray(): boolean {
    return this.#first === '[';
  }

  /** The place of the last comma or line break between two records, or -1. */
  lastBoundaryIn(chunk: string): number {
    this.#first ||= chunk.trimStart().charAt(0);
    const [separator, level] = this.isArray ? [',', 1] : ['\n', 0];
    let boundary = -1;
    for (let at = 0; at < chunk.length; at++) {
      const char = chunk[at];
      if (this.#isEscaped) this.#isEscaped = false;
      else if (char === '"') this.#isInString = !this.#isInString;
      else if (this.#isInString) this.#isEscaped = char === '\\';
      else if (char === '[' || char === '{') this.#depth++;
      else if (char === ']' || char === '}') this.#depth--;
      else if (char === separator && this.#depth === level) boundary = at;
    }
    return boundary;
  }
}
