// A validating JSON scanner. It builds no values: it notes where each object and array ends, so that a reader can
// step over one at no cost. This is the hot loop of the product, which is why it is written by hand.

const MAX_DEPTH = 512;

// Not exported: V8 folds only a module's private constants into the loop.
const SPACE = 0x20;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const OPEN_OBJECT = 0x7b;
const COMMA = 0x2c;
const COLON = 0x3a;
const MINUS = 0x2d;
const ZERO = 0x30;
/** In ASCII, each closing bracket comes two after its opening one. */
const TO_CLOSING = 2;

export class JsonError extends SyntaxError {
  override name = 'JsonError';

  constructor(
    message: string,
    /** The text is valid as far as it goes. */
    readonly isEarlyEnd = false,
  ) {
    super(message);
  }
}

function byteClass(test: (char: string) => boolean): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(test(String.fromCharCode(byte))));
}

const IS_PLAIN = byteClass((char) => char >= ' ' && char !== '"' && char !== '\\');
const IS_SPACE = byteClass((char) => ' \t\r\n'.includes(char));
const IS_DIGIT = byteClass((char) => /\d/.test(char));
const IS_HEX = byteClass((char) => /[\da-f]/i.test(char));
const IS_ESCAPE = byteClass((char) => '"\\/bfnrt'.includes(char));

/**
 * Two numbers for each container, in the order in which they open: the offset just past its end, and the slot of the
 * first container that opens after that.
 */
export class Tape {
  slots: Uint32Array;
  length = 0;
  /** The text, for reading four bytes at a time. */
  readonly words: DataView;

  constructor(bytes: Buffer) {
    this.slots = new Uint32Array(2 * (4 + (bytes.length >> 6)));
    this.words = wordsOf(bytes);
  }

  open(): number {
    if (this.length === this.slots.length) {
      const larger = new Uint32Array(this.length * 2);
      larger.set(this.slots);
      this.slots = larger;
    }
    return (this.length += 2) - 2;
  }
}

export function wordsOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

const openSlots = new Uint32Array(MAX_DEPTH);
const closingBytes = new Uint8Array(MAX_DEPTH);

/**
 * Checks the value that starts at `at`, notes its containers on the tape, and returns the offset past its end. Most
 * JSON has no space between its tokens, so one comparison comes before each call to skip it.
 */
export function scanValue(bytes: Buffer, at: number, tape: Tape): number {
  const { words } = tape;
  const lastWord = bytes.length - 4;
  let depth = 0;
  let closing = 0;
  for (let first = bytes[at]!; ;) {
    if (closing === OPEN_OBJECT + TO_CLOSING) {
      if (first !== QUOTE) throw unexpected(bytes, at);
      at = scanString(bytes, words, at, lastWord);
      if (bytes[at] !== COLON && bytes[(at = skipSpace(bytes, at))] !== COLON) throw unexpected(bytes, at);
      if ((first = bytes[++at]!) <= SPACE) first = bytes[(at = skipSpace(bytes, at))]!;
    }

    if (first === QUOTE) {
      at = scanString(bytes, words, at, lastWord);
    } else if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
      if (depth === MAX_DEPTH) throw new JsonError(`it nests deeper than the limit of ${MAX_DEPTH} levels`);
      openSlots[depth] = tape.open();
      closingBytes[depth++] = closing = first + TO_CLOSING;
      if ((first = bytes[++at]!) <= SPACE) first = bytes[(at = skipSpace(bytes, at))]!;
      if (first !== closing) continue;
    } else {
      at = scanScalar(bytes, words, at);
    }

    for (;;) {
      if (depth === 0) return at;
      const next = bytes[at++];
      if (next === COMMA) break;
      if (next === closing) {
        const slot = openSlots[--depth]!;
        tape.slots[slot] = at;
        tape.slots[slot + 1] = tape.length;
        if (depth > 0) closing = closingBytes[depth - 1]!;
      } else if (IS_SPACE[next ?? 0] !== 1) {
        throw unexpected(bytes, at - 1);
      }
    }
    if ((first = bytes[at]!) <= SPACE) first = bytes[(at = skipSpace(bytes, at))]!;
  }
}

export function skipSpace(bytes: Buffer, at: number): number {
  while (at < bytes.length && bytes[at]! <= SPACE && IS_SPACE[bytes[at]!] === 1) at++;
  return at;
}

export function scanScalar(bytes: Buffer, words: DataView, at: number): number {
  switch (bytes[at]) {
    case QUOTE:
      return scanString(bytes, words, at);
    case 0x74:
      return scanWord(bytes, at, 'true');
    case 0x66:
      return scanWord(bytes, at, 'false');
    case 0x6e:
      return scanWord(bytes, at, 'null');
    default:
      return scanNumber(bytes, at);
  }
}

/** `lastWord` is the last offset with four bytes left. Each `| 0` saves a check for overflow. */
function scanString(bytes: Buffer, words: DataView, at: number, lastWord = bytes.length - 4): number {
  for (at = (at + 1) | 0; at <= lastWord;) {
    const word = words.getInt32(at, true);
    // Subtracting sets the top bit of each byte that is below the amount. Flipping bit 1 puts the quote just above
    // the control characters, and the other flip makes a backslash zero.
    const special = (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080;
    if (special === 0) {
      at = (at + 4) | 0;
      continue;
    }
    const place = special & 0x80 ? 0 : special & 0x8000 ? 1 : special & 0x800000 ? 2 : 3;
    if (((word >> (8 * place)) & 0xff) === QUOTE) return (at + place + 1) | 0;
    at = scanEscape(bytes, at + place);
  }
  return scanLastString(bytes, at);
}

/** The rest of a string, among the last bytes of the text. */
function scanLastString(bytes: Buffer, at: number): number {
  while (bytes[at] !== QUOTE) at = IS_PLAIN[bytes[at] ?? 0] === 1 ? at + 1 : scanEscape(bytes, at);
  return at + 1;
}

function scanEscape(bytes: Buffer, at: number): number {
  if (bytes[at++] !== BACKSLASH) throw unexpected(bytes, at - 1);
  if (IS_ESCAPE[bytes[at] ?? 0] === 1) return at + 1;
  if (bytes[at] !== 0x75) throw unexpected(bytes, at);
  for (let digit = at + 1; digit <= at + 4; digit++) {
    if (IS_HEX[bytes[digit] ?? 0] !== 1) throw unexpected(bytes, digit);
  }
  return at + 5;
}

function scanWord(bytes: Buffer, at: number, word: string): number {
  for (let i = 1; i < word.length; i++) if (bytes[at + i] !== word.charCodeAt(i)) throw unexpected(bytes, at + i);
  return at + word.length;
}

function scanNumber(bytes: Buffer, at: number): number {
  if (bytes[at] === MINUS) at++;
  at = bytes[at] === ZERO ? at + 1 : scanDigits(bytes, at);
  if (bytes[at] === 0x2e) at = scanDigits(bytes, at + 1);
  if (bytes[at] === 0x65 || bytes[at] === 0x45) {
    const isSigned = bytes[at + 1] === MINUS || bytes[at + 1] === 0x2b;
    at = scanDigits(bytes, at + (isSigned ? 2 : 1));
  }
  return at;
}

function scanDigits(bytes: Buffer, start: number): number {
  let at = start;
  while (at < bytes.length && IS_DIGIT[bytes[at]!] === 1) at++;
  if (at === start) throw unexpected(bytes, at);
  return at;
}

export function unexpected(bytes: Buffer, at: number): JsonError {
  if (at >= bytes.length) return new JsonError(`it ends early, after ${bytes.length} bytes`, true);
  return new JsonError(`unexpected ${JSON.stringify(String.fromCharCode(bytes[at]!))} at byte ${at}`);
}

/** Valid JSON without the space between its tokens. */
export function compact(json: Buffer): Buffer {
  const result = Buffer.allocUnsafe(json.length);
  const words = wordsOf(json);
  let length = 0;
  for (let at = skipSpace(json, 0); at < json.length; at = skipSpace(json, at)) {
    const end = json[at] === QUOTE ? scanString(json, words, at) : at + 1;
    while (at < end) result[length++] = json[at++]!;
  }
  return result.subarray(0, length);
}
