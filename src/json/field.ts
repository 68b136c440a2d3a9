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

/**
 * The text of the string or number that `keys` lead to, through objects alone. `json` must be valid. Keys are compared
 * as they are written, and of two equal ones the first counts.
 */
export function scalarAt(json: Buffer, keys: Buffer[]): string | undefined {
  let at = afterSpace(json, 0);
  for (const key of keys) if ((at = valueOf(json, at, key)) < 0) return undefined;
  if (json[at] === QUOTE) {
    const text = json.toString('utf8', at + 1, endOfString(json, at));
    return text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text;
  }
  if (json[at] === OPEN_OBJECT || json[at] === OPEN_ARRAY) return undefined;
  let end = at;
  while (json[end]! > SPACE && json[end] !== COMMA && json[end] !== CLOSE_OBJECT) end++;
  return json.toString('latin1', at, end);
}

/** Where the value of `key` begins in the object at `start`, or -1. */
function valueOf(json: Buffer, start: number, key: Buffer): number {
  if (json[start] !== OPEN_OBJECT) return -1;
  for (let at = start + 1, depth = 1; depth > 0 && at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      const from = at + 1;
      at = endOfString(json, at);
      if (depth !== 1 || at - from !== key.length || !holds(json, from, key)) continue;
      const next = afterSpace(json, at + 1);
      if (json[next] === COLON) return afterSpace(json, next + 1);
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
  }
  return -1;
}

function holds(json: Buffer, from: number, key: Buffer): boolean {
  for (let index = 0; index < key.length; index++) if (json[from + index] !== key[index]) return false;
  return true;
}

function endOfString(json: Buffer, start: number): number {
  let at = start + 1;
  while (at < json.length && json[at] !== QUOTE) at += json[at] === BACKSLASH ? 2 : 1;
  return at;
}

function afterSpace(json: Buffer, start: number): number {
  let at = start;
  while (json[at]! <= SPACE) at++;
  return at;
}
