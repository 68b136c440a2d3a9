// An event whose fields are read and changed many times. `JsonNode` suits a page, of which little is read once; this
// notes the place of every value in one pass, so that a field is found without scanning again.
import { bytesOf, fromByteText, quoted, unescaped, type ByteText } from './byte-text.js';
import type { SharedText } from './lines.js';
import { JsonNode, type JsonType } from './node.js';
import { scanScalar, skipSpace, unexpected, wordsOf } from './scan.js';

const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const OPEN_OBJECT = 0x7b;
/** In ASCII, each closing bracket comes two after its opening one. */
const TO_CLOSING = 2;

// The index has an entry of five numbers for each value, in the order in which the values begin.
const START = 0;
const END = 1;
/** The first entry that is not inside this one. */
const NEXT = 2;
/** Of a member: the place of its key's first letter. */
const KEY = 3;
/** Inverted if the key has escapes or is not ASCII. */
const KEY_LENGTH = 4;
const ENTRY = 5;

/** Events share an index, since a typed array takes longer to make than an event to read. */
const SHARED_LENGTH = 65_536;
let shared = new Int32Array(0);
let used = 0;

/** A member's new JSON, or none to remove it. */
export interface Change {
  key: string;
  json: ByteText | undefined;
}

/** Where an outermost value lies in its source. The bytes are those of the source, if they are at hand. */
interface Place {
  start: number;
  end: number;
  bytes?: Buffer;
  words?: DataView;
}

export class JsonView {
  private constructor(
    private readonly source: ByteText,
    /** Only of the outermost value, which is not indexed until something is read from it. */
    private readonly place: Place | undefined,
    private index: Int32Array,
    private entry: number,
  ) {}

  /** `json` has been checked. */
  static of(json: Buffer | ByteText): JsonView {
    const [source, bytes] = typeof json === 'string' ? [json] : [json.toString('latin1'), json];
    return new JsonView(source, { start: 0, end: source.length, bytes, words: undefined }, shared, -1);
  }

  static within({ json, bytes, words }: SharedText, start: number, end: number): JsonView {
    return new JsonView(json, { start, end, bytes, words }, shared, -1);
  }

  /** Throws `JsonError`. */
  static parse(text: string): JsonView {
    return JsonView.of(JsonNode.parse(text).line);
  }

  get type(): JsonType {
    const first = this.#indexed().source.charCodeAt(this.index[this.entry + START]!);
    if (first === QUOTE) return 'string';
    if (first === OPEN_OBJECT) return 'object';
    if (first === OPEN_ARRAY) return 'array';
    return first === 0x6e ? 'null' : first === 0x74 || first === 0x66 ? 'boolean' : 'number';
  }

  /** The value as it was written. */
  get json(): ByteText {
    const { source, place, index, entry } = this;
    return place ? source.slice(place.start, place.end) : source.slice(index[entry + START], index[entry + END]);
  }

  /** A string's content, and any other value as it was written. */
  get text(): string {
    if (this.type !== 'string') return fromByteText(this.json);
    const { source, index, entry } = this;
    return unescaped(source.slice(index[entry + START]! + 1, index[entry + END]! - 1));
  }

  /** An object's value for `key`; the last one, as in `JSON.parse`, if it has several. */
  get(key: string): JsonView | undefined {
    if (this.type !== 'object') return undefined;
    const { index, entry } = this;
    let found = -1;
    for (let each = entry + ENTRY, end = index[entry + NEXT]!; each < end; each = index[each + NEXT]!) {
      if (this.#hasKey(each, key)) found = each;
    }
    return found < 0 ? undefined : this.#at(found);
  }

  /** The elements of an array, or the values of an object. */
  children(): JsonView[] {
    const { index, entry } = this.#indexed();
    const children: JsonView[] = [];
    for (let each = entry + ENTRY; each < index[entry + NEXT]!; each = index[each + NEXT]!)
      children.push(this.#at(each));
    return children;
  }

  entries(): [key: string, value: JsonView][] {
    return this.type === 'object' ? this.children().map((child) => [this.#keyOf(child.entry), child]) : [];
  }

  /** An object with `changes`, which are used up. A member keeps its place, and new ones come last. */
  changed(changes: Change[]): ByteText {
    const { source, index, entry } = this.#indexed();
    let members = '';
    // Members that stand side by side are copied in one piece.
    let from = index[entry + END]!;
    let to = from;
    for (let each = entry + ENTRY, end = index[entry + NEXT]!; each < end; each = index[each + NEXT]!) {
      let change: Change | undefined;
      for (const other of changes) if (this.#hasKey(each, other.key)) change = other;
      const keyStart = index[each + KEY]! - 1;
      const keyEnd = this.#keyEnd(each) + 1;
      const isTight = keyEnd + 1 === index[each + START];
      if (change || !isTight || keyStart !== to + 1) {
        members = withMember(members, source.slice(from, to));
        from = to = keyStart;
      }
      if (!change && isTight) {
        to = index[each + END]!;
        continue;
      }
      const json = change ? change.json : this.#at(each).json;
      if (json !== undefined) members = withMember(members, `${source.slice(keyStart, keyEnd)}:${json}`);
      if (change) change.json = undefined;
    }
    members = withMember(members, source.slice(from, to));
    for (const { key, json } of changes)
      if (json !== undefined) members = withMember(members, `${quoted(key)}:${json}`);
    return `{${members}}`;
  }

  #at(entry: number): JsonView {
    return new JsonView(this.source, undefined, this.index, entry);
  }

  #hasKey(entry: number, key: string): boolean {
    const length = this.index[entry + KEY_LENGTH]!;
    if (length !== key.length) return length < 0 && this.#keyOf(entry) === key;
    const start = this.index[entry + KEY]!;
    for (let i = 0; i < length; i++) if (this.source.charCodeAt(start + i) !== key.charCodeAt(i)) return false;
    return true;
  }

  #keyEnd(entry: number): number {
    const length = this.index[entry + KEY_LENGTH]!;
    return this.index[entry + KEY]! + (length < 0 ? ~length : length);
  }

  #keyOf(entry: number): string {
    return unescaped(this.source.slice(this.index[entry + KEY], this.#keyEnd(entry)));
  }

  #indexed(): this {
    if (this.entry < 0) this.#build(this.place!);
    return this;
  }

  #build({ start, end, bytes = bytesOf(this.source), words = wordsOf(bytes) }: Place): void {
    // Each value takes two bytes at least. What is never written of a large array takes no memory.
    const most = ENTRY * (((end - start) >> 1) + 1);
    if (most > SHARED_LENGTH) {
      fill((this.index = new Int32Array(most)), 0, bytes, words, start);
      this.entry = 0;
    } else {
      if (used + most > shared.length) [shared, used] = [new Int32Array(SHARED_LENGTH), 0];
      const entry = used;
      used = fill((this.index = shared), entry, bytes, words, start);
      this.entry = entry;
    }
  }
}

function withMember(members: ByteText, member: ByteText): ByteText {
  return members === '' ? member : member === '' ? members : `${members},${member}`;
}

/** Writes the entries of the value at `start` from `free` on, and returns the place after them. */
function fill(index: Int32Array, free: number, bytes: Buffer, words: DataView, start: number): number {
  const { length } = bytes;
  // While a container is open, its NEXT holds the one around it.
  let open = -1;
  let opening = 0;
  for (let at = start; ;) {
    const entry = free;
    free += ENTRY;
    if (bytes[at]! <= SPACE) at = skipSpace(bytes, at);
    if (opening === OPEN_OBJECT) {
      const key = ++at;
      let bits = 0;
      for (let byte; at < length && (byte = bytes[at]!) !== QUOTE; at++) {
        bits |= byte === BACKSLASH ? (at++, 0x80) : byte;
      }
      index[entry + KEY] = key;
      index[entry + KEY_LENGTH] = bits < 0x80 ? at - key : ~(at - key);
      if (bytes[++at]! <= SPACE) at = skipSpace(bytes, at);
      if (bytes[++at]! <= SPACE) at = skipSpace(bytes, at);
    }

    const first = bytes[at]!;
    index[entry + START] = at;
    if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
      index[entry + NEXT] = open;
      open = entry;
      opening = first;
      if (bytes[++at]! <= SPACE) at = skipSpace(bytes, at);
      if (bytes[at] !== first + TO_CLOSING) continue;
    } else {
      index[entry + END] = at = scanScalar(bytes, words, at);
      index[entry + NEXT] = free;
    }

    for (;;) {
      if (open < 0) return free;
      if (bytes[at]! <= SPACE) at = skipSpace(bytes, at);
      const next = bytes[at++];
      if (next === COMMA) break;
      if (next !== opening + TO_CLOSING) throw unexpected(bytes, at - 1);
      const closed = open;
      open = index[closed + NEXT]!;
      index[closed + END] = at;
      index[closed + NEXT] = free;
      if (open >= 0) opening = bytes[index[open + START]!]!;
    }
  }
}
