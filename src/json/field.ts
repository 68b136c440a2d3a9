// One field of an event, found without reading the rest. For work that is done on every event of a page.
import { fromByteText, quoted, type ByteText } from './byte-text.js';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COLON = 0x3a;
const COMMA = 0x2c;
const SPACE = 0x20;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;

/** The JSON of the keys that lead to a field. Each lacks its opening quote, since a search is quickest where its first byte is rare. */
export type Field = ByteText[];

export function fieldOf(keys: (string | number)[]): Field {
  return keys.map((key) => quoted(String(key)).slice(1));
}

/**
 * The JSON of the string, number or word at `field`, through objects alone, in the valid event between `start` and
 * `end`. Keys are compared as they are written, so finding nothing does not prove that it is not there.
 */
export function scalarAt(json: ByteText, field: Field, start = 0, end = json.length): string | undefined {
  let at = afterSpace(json, start);
  for (const key of field) if ((at = valueOf(json, at, end, key)) < 0) return undefined;
  const first = json.charCodeAt(at);
  if (first === QUOTE) return fromByteText(json.slice(at, endOfString(json, at) + 1));
  if (first === OPEN_OBJECT || first === OPEN_ARRAY) return undefined;
  let to = at;
  for (let byte; (byte = json.charCodeAt(to)) > SPACE && byte !== COMMA && byte !== CLOSE_OBJECT;) to++;
  return json.slice(at, to);
}

/** False only if the event cannot have the field. */
export function mayHold(json: ByteText, [key]: Field): boolean {
  return json.includes(key!);
}

/** Where the value of `key` begins in the object at `start`, or -1. Of two equal keys the last counts, as in `JSON.parse`. */
function valueOf(json: ByteText, start: number, end: number, key: ByteText): number {
  if (json.charCodeAt(start) !== OPEN_OBJECT) return -1;
  let found = -1;
  for (let at = start + 1, depth = 1; depth > 0 && at < end; at++) {
    const byte = json.charCodeAt(at);
    if (byte === QUOTE) {
      const from = at;
      at = endOfString(json, at);
      if (depth !== 1 || at - from !== key.length || !json.startsWith(key, from + 1)) continue;
      const next = afterSpace(json, at + 1);
      if (json.charCodeAt(next) !== COLON) continue;
      const isOnly = found < 0 && !mayRepeat(json, next, end, key);
      found = afterSpace(json, next + 1);
      if (isOnly) break;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
  }
  return found;
}

/** Whether the object may have the key again after `from`. Where it follows a brace, it begins another object. */
function mayRepeat(json: ByteText, from: number, end: number, key: ByteText): boolean {
  for (let at = json.indexOf(key, from); at >= 0 && at < end; at = json.indexOf(key, at + 1))
    if (json.charCodeAt(at - 1) === QUOTE && json.charCodeAt(at - 2) !== OPEN_OBJECT) return true;
  return false;
}

function endOfString(json: ByteText, start: number): number {
  const { length } = json;
  let at = start + 1;
  for (; at < length; at++) {
    const byte = json.charCodeAt(at);
    if (byte === QUOTE) break;
    if (byte === BACKSLASH) at++;
  }
  return at;
}

function afterSpace(json: ByteText, start: number): number {
  let at = start;
  while (json.charCodeAt(at) <= SPACE) at++;
  return at;
}
