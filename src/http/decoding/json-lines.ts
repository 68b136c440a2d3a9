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
}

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
    const failure = error && notJson(error, text, response, secrets);
    if (failure && isCutShort(text, mayTouch)) throw failure;
    for (const piece of endingAtBadRecords(records, isUtf8(text))) {
      if (doubtful && piece.document.length === 0) {
        doubtful.failure ??= failure;
        if (doubtful.badRecords.push(...piece.badRecords!) > MOST_BROKEN_FIRST_LINES) throw doubtful.failure!;
        continue;
      }
      if (doubtful?.failure) yield { document: [], badRecords: doubtful.badRecords };
      doubtful = undefined;
      yield piece;
    }
  }
  if (doubtful?.failure) throw doubtful.failure;
}

/** See `inParts`. A value with invalid text becomes a bad record later. */
function* endingAtBadRecords(records: (JsonNode | BadRecord)[], isValidText: boolean): Generator<Values> {
  let document: JsonNode[] = [];
  for (const record of records) {
    const isValue = record instanceof JsonNode;
    if (isValue) document.push(record);
    if (isValue && (isValidText || isUtf8(record.line))) continue;
    yield { document, badRecords: isValue ? [] : [record] };
    document = [];
  }
  if (document.length > 0) yield { document, badRecords: [] };
}

/** The values of a body that is declared as JSON. If it is none: its lines, provided that most are whole values. */
export async function decodeJsonOrLines(response: HttpResponse, secrets: Secrets, mayTouch: boolean): Promise<Values> {
  const text = await response.uncheckedUtf8();
  try {
    return { document: parseBody(text, response, secrets, mayTouch) };
  } catch (error) {
    const { records } = recordsByLine(text, mayTouch);
    const document = records.filter((record) => record instanceof JsonNode);
    const badRecords = records.filter((record): record is BadRecord => !(record instanceof JsonNode));
    if (document.length > badRecords.length && !isCutShort(text, mayTouch)) return { document, badRecords };
    throw error;
  }
}

/** Among broken lines only an object or a list that begins its line counts, as anything else may be a piece of one. */
function recordsByLine(text: Buffer, mayTouch: boolean): { records: (JsonNode | BadRecord)[]; error?: JsonError } {
  const whole = parsed(text, mayTouch);
  if (!(whole instanceof JsonError)) return { records: whole };
  const records: (JsonNode | BadRecord)[] = [];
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
