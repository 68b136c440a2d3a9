// One field of an event, found without reading the rest. For work that is done on every event of a page.

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COLON = 0x3a;
const COMMA = 0x2c;
const SPACE = 0x20;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;

/** The keys that lead to a field, each with its quotes. */
export type Field = Buffer[];

export function fieldOf(keys: (string | number)[]): Field {
  return keys.map((key) => Buffer.from(JSON.stringify(String(key))));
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
function valueOf(json: Buffer, start: number, key: Buffer): number {
  if (json[start] !== OPEN_OBJECT) return -1;
  let found = -1;
  for (let at = start + 1, depth = 1, { length } = json; depth > 0 && at < length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      const from = at;
      at = endOfString(json, at);
      if (depth !== 1 || at + 1 - from !== key.length || !holds(json, from, key)) continue;
      const next = afterSpace(json, at + 1);
      if (json[next] !== COLON) continue;
      found = afterSpace(json, next + 1);
      if (!mayHold(json, found, key)) break;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
  }
  return found;
}

/** The search leaves out the opening quote, since it is quickest where its first byte is rare. */
export function mayHold(json: Buffer, from: number, key: Buffer): boolean {
  if (!tails.has(key)) tails.set(key, key.subarray(1));
  return json.includes(tails.get(key)!, from);
}

const tails = new WeakMap<Buffer, Buffer>();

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
