import { isUtf8 } from 'node:buffer';
import { JsonNode } from '../../json/node.js';
import { JsonError } from '../../json/scan.js';
import type { BadRecord } from '../../model/page.js';
import type { Secrets } from '../../model/secrets.js';
import { MEGABYTE } from '../client.js';
import { PageTooLarge, type HttpResponse } from '../response.js';
import { charsetOf, invalidRecord } from './charset.js';
import { notJson, parseBody } from './json.js';

/** A body that is smaller, and has arrived by then, is read whole, so that one that is cut short ships nothing. */
const STREAM_FROM = { bytes: 4 * MEGABYTE, ms: 2000 };
/** A body that begins with this many broken lines is not JSON lines at all. */
const MOST_BROKEN_FIRST_LINES = 1000;

/** A stream cannot be handed to another thread, so one with a longer line is asked for again there. */
const LONGEST_INLINE_LINE = 16 * MEGABYTE;

export interface Values {
  document: JsonNode[];
  badRecords?: BadRecord[];
  /** Of a stream: the same, cut after each bad record, as `inParts` needs. */
  runs?: Values[];
}

export type LineRecord = JsonNode | BadRecord;

/** Whether the body is long or slow, and begins with a whole value on a line of its own. */
export async function isJsonLinesStream(response: HttpResponse): Promise<boolean> {
  const head = await response.peek(STREAM_FROM.bytes, STREAM_FROM.ms);
  // One that was handed over from another thread is there whole, and its first line may be all of it.
  const end = head?.subarray(0, STREAM_FROM.bytes).indexOf('\n') ?? -1;
  return end > 0 && !(parsed(head!.subarray(charsetOf(head!, undefined).markLength, end), true) instanceof JsonError);
}

/** The values of a body that has one on each line, as they arrive. A broken line is set aside, if others are whole. */
export async function* decodeJsonLines(
  response: HttpResponse,
  secrets: Secrets,
  mayTouch: boolean,
): AsyncGenerator<Values> {
  /** Until a line has been readable: the broken ones, and the error of the first. */
  let doubtful: { badRecords: BadRecord[]; failure?: Error } | undefined = { badRecords: [] };
  for await (const text of inWholeLines(response)) {
    const { records, error } = recordsByLine(text, mayTouch);
    const all: LineRecord[] = doubtful ? [...doubtful.badRecords, ...records] : records;
    const values = streamed(all, isUtf8(text));
    const failure = error && notJson(error, text, response, secrets);
    if (failure && isCutShort(text, mayTouch)) throw failure;
    if (doubtful && values.document.length === 0) {
      doubtful = { badRecords: values.badRecords, failure: doubtful.failure ?? failure };
      if (doubtful.badRecords.length > MOST_BROKEN_FIRST_LINES) break;
    } else {
      yield values;
      doubtful = undefined;
    }
  }
  if (doubtful?.failure) throw doubtful.failure;
}

/** The values of some records of a stream. */
export function streamed(records: LineRecord[], isValidText = true): Required<Values> {
  return { ...sorted(records), runs: [...endingAtBadRecords(records, isValidText)] };
}

/** A value with invalid text becomes a bad record later. */
function* endingAtBadRecords(records: LineRecord[], isValidText: boolean): Generator<Values> {
  for (let [from, to] = [0, 1]; to <= records.length; to++) {
    const last = records[to - 1]!;
    const isGood = last instanceof JsonNode && (isValidText || isUtf8(last.line));
    if (isGood && to < records.length) continue;
    yield sorted(records.slice(from, to));
    from = to;
  }
}

function sorted(records: LineRecord[]): { document: JsonNode[]; badRecords: BadRecord[] } {
  return {
    document: records.filter((record) => record instanceof JsonNode),
    badRecords: records.filter((record): record is BadRecord => !(record instanceof JsonNode)),
  };
}

/** The values of a body that is declared as JSON. If it is none: its lines, provided that most are whole values. */
export async function decodeJsonOrLines(response: HttpResponse, secrets: Secrets, mayTouch: boolean): Promise<Values> {
  const text = await response.uncheckedUtf8();
  try {
    return { document: parseBody(text, response, secrets, mayTouch) };
  } catch (error) {
    const { document, badRecords } = sorted(recordsByLine(text, mayTouch).records);
    if (document.length > badRecords.length && !isCutShort(text, mayTouch)) return { document, badRecords };
    throw error;
  }
}

/** Among broken lines only an object or a list that begins its line counts, as anything else may be a piece of one. */
function recordsByLine(text: Buffer, mayTouch: boolean): { records: LineRecord[]; error?: JsonError } {
  const whole = parsed(text, mayTouch);
  if (!(whole instanceof JsonError)) return { records: whole };
  const records: LineRecord[] = [];
  // As Latin-1, each byte survives the splitting.
  for (const written of text.toString('latin1').split(/\r?\n/)) {
    if (written.trim() === '') continue;
    const line = Buffer.from(written, 'latin1');
    const values = /^[[{]/.test(written) ? parsed(line, mayTouch) : new JsonError('it does not begin with { or [');
    if (values instanceof JsonError) records.push(brokenLine(line, 'JSON', values.message));
    else for (const value of values) records.push(value);
  }
  return { records, error: whole };
}

export function brokenLine(line: Buffer, format: string, why: string): BadRecord {
  const reason = `The API sent a line that is not valid ${format}: ${why}.`;
  return { json: isUtf8(line) ? JSON.stringify(line.toString()) : invalidRecord(line).json, reason };
}

/** A last line without its line break that stops in the middle of a value. */
function isCutShort(text: Buffer, mayTouch: boolean): boolean {
  const last = parsed(text.subarray(text.lastIndexOf('\n') + 1), mayTouch);
  return last instanceof JsonError && last.isEarlyEnd;
}

function parsed(text: Buffer, mayTouch: boolean): JsonNode[] | JsonError {
  try {
    return JsonNode.parseLines(text, mayTouch);
  } catch (error) {
    if (error instanceof JsonError) return error;
    throw error;
  }
}

async function* inWholeLines(response: HttpResponse): AsyncGenerator<Buffer> {
  let [rest, restLength]: [Buffer[], number] = [[], 0];
  for await (const chunk of response.utf8Stream()) {
    if (response.largePages && restLength > LONGEST_INLINE_LINE) throw new PageTooLarge();
    const end = chunk.lastIndexOf('\n') + 1;
    if (end > 0) {
      yield Buffer.concat([...rest, chunk.subarray(0, end)]);
      [rest, restLength] = [[], 0];
    }
    rest.push(chunk.subarray(end));
    restLength += chunk.length - end;
  }
  yield Buffer.concat(rest);
}
