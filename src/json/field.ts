// One field of an event, found without reading the rest. For work that is done on every event of a page.
import { bytesOf, quoted, type ByteText } from './byte-text.js';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COLON = 0x3a;
const COMMA = 0x2c;
const SPACE = 0x20;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;

interface Key {
  /** With its quotes. */
  bytes: Buffer;
  /** Without the opening quote, since a search is quickest where its first byte is rare. */
  tail: ByteText;
}

/** The keys that lead to a field. */
export type Field = Key[];

export function fieldOf(keys: (string | number)[]): Field {
  return keys.map((key) => quoted(String(key))).map((json) => ({ bytes: bytesOf(json), tail: json.slice(1) }));
}

/**
 * The JSON of the string, number or word at `field`, through objects alone. `json` must be valid. Keys are compared as
 * they are written, so finding nothing does not prove that it is not there.
 */
export function scalarAt(json: Buffer, field: Field): string | undefined {
  let at = afterSpace(json, 0);
  for (const key of field) if ((at = valueOf(json, at, key)) < 0) return undefined;
  if (json[at] === QUOTE) return json.toString('utf8', at, endOfString(json, at) + 1);
  if (json[at] === OPEN_OBJECT || json[at] === OPEN_ARRAY) return undefined;
  let end = at;
  while (json[end]! > SPACE && json[end] !== COMMA && json[end] !== CLOSE_OBJECT) end++;
  return json.toString('latin1', at, end);
}

/** Where the value of `key` begins in the object at `start`, or -1. Of two equal keys the last counts, as in `JSON.parse`. */
function valueOf(json: Buffer, start: number, key: Key): number {
  if (json[start] !== OPEN_OBJECT) return -1;
  let found = -1;
  for (let at = start + 1, depth = 1, { length } = json; depth > 0 && at < length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      const from = at;
      at = endOfString(json, at);
      if (depth !== 1 || at + 1 - from !== key.bytes.length || !holds(json, from, key.bytes)) continue;
      const next = afterSpace(json, at + 1);
      if (json[next] !== COLON) continue;
      const isOnly = found < 0 && !mayRepeat(json, next, key);
      found = afterSpace(json, next + 1);
      if (isOnly) break;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
  }
  return found;
}

/** False only if the event cannot have the field. */
export function mayHold(json: Buffer, [key]: Field): boolean {
  return json.includes(key!.tail, 0, 'latin1');
}

/** Whether the object may have the key again after `from`. Where it follows a brace, it begins another object. */
function mayRepeat(json: Buffer, from: number, { tail }: Key): boolean {
  const rest = json.toString('latin1', from);
  for (let at = rest.indexOf(tail); at >= 0; at = rest.indexOf(tail, at + 1))
    if (rest.charCodeAt(at - 1) === QUOTE && rest.charCodeAt(at - 2) !== OPEN_OBJECT) return true;
  return false;
}

function holds(json: Buffer, from: number, key: Buffer): boolean {
  for (let index = 0; index < key.length; index++) if (json[from + index] !== key[index]) return false;
  return true;
}

function endOfString(json: Buffer, start: number): number {
  const { length } = json;
  let at = start + 1;
  for (; at < length; at++) {
    const byte = json[at];
    if (byte === QUOTE) break;
    if (byte === BACKSLASH) at++;
  }
  return at;
}

function afterSpace(json: Buffer, start: number): number {
  let at = start;
  while (json[at]! <= SPACE) at++;
  return at;
}
