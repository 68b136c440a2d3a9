import type { LinesBuilder } from './lines.js';
import { compact, scanScalar, scanValue, skipSpace, Tape, unexpected } from './scan.js';

export type JsonType = 'object' | 'array' | 'string' | 'number' | 'boolean' | 'null';

const OPEN_OBJECT = 0x7b;
const OPEN_ARRAY = 0x5b;
const TYPE_BY_FIRST_BYTE: Partial<Record<number, JsonType>> = {
  [OPEN_OBJECT]: 'object',
  [OPEN_ARRAY]: 'array',
  0x22: 'string',
  0x74: 'boolean',
  0x66: 'boolean',
  0x6e: 'null',
};
const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const LONGEST_RUN = 1000;

interface Document {
  bytes: Buffer;
  tape: Tape;
  hasLineBreaks: boolean;
}

/** A value inside checked JSON text. It is only a place in the bytes, so it keeps its digits and key order. */
export class JsonNode {
  readonly #document: Document;
  readonly #start: number;
  readonly #end: number;
  /** The tape slot of the first container at or after its start. */
  readonly #slot: number;

  private constructor(document: Document, start: number, end: number, slot: number) {
    this.#document = document;
    this.#start = start;
    this.#end = end;
    this.#slot = slot;
  }

  /** The values of a text that holds one value, or one on each line; with `mayTouch`, one after another. Throws `JsonError`. */
  static parseLines(bytes: Buffer, mayTouch = false): JsonNode[] {
    const hasLineBreaks = bytes.includes(LINE_FEED) || bytes.includes(CARRIAGE_RETURN);
    const document = { bytes, tape: new Tape(bytes), hasLineBreaks };
    const values: JsonNode[] = [];
    for (let at = skipSpace(bytes, 0); at < bytes.length;) {
      const slot = document.tape.length;
      const end = scanValue(bytes, at, document.tape);
      values.push(new JsonNode(document, at, end, slot));
      at = skipSpace(bytes, end);
      if (at < bytes.length && !mayTouch && !bytes.subarray(end, at).includes(LINE_FEED)) throw unexpected(bytes, at);
    }
    return values;
  }

  /** The one value of a text. Throws `JsonError`. */
  static parse(text: Buffer | string): JsonNode {
    const bytes = typeof text === 'string' ? Buffer.from(text) : text;
    const [value, extra] = JsonNode.parseLines(bytes);
    if (!value || extra) throw unexpected(bytes, extra ? extra.#start : bytes.length);
    return value;
  }

  get type(): JsonType {
    return TYPE_BY_FIRST_BYTE[this.#document.bytes[this.#start]!] ?? 'number';
  }

  /** In bytes. */
  get size(): number {
    return this.#end - this.#start;
  }

  /** The value as it was written. */
  get json(): string {
    return this.#document.bytes.toString('utf8', this.#start, this.#end);
  }

  /** A string's content, and any other value as it was written. */
  get text(): string {
    const { json } = this;
    if (this.type !== 'string') return json;
    return json.includes('\\') ? (JSON.parse(json) as string) : json.slice(1, -1);
  }

  /** The value on one line: its own bytes, unless they were spread over several. */
  get line(): Buffer {
    const bytes = this.#document.bytes.subarray(this.#start, this.#end);
    const isSpread = this.#document.hasLineBreaks && (bytes.includes(LINE_FEED) || bytes.includes(CARRIAGE_RETURN));
    return isSpread ? compact(bytes) : bytes;
  }

  /** Adds its `line`, without making a buffer of it. */
  addTo(lines: LinesBuilder): void {
    if (!this.#document.hasLineBreaks) return lines.add(this.#document.bytes, this.#start, this.#end);
    const { line } = this;
    if (line.length === this.size) lines.add(this.#document.bytes, this.#start, this.#end);
    else lines.add(line, 0, line.length);
  }

  /** As `JSON.parse` reads it, which rounds long numbers. */
  toValue(): unknown {
    return JSON.parse(this.json);
  }

  /** The elements of an array, or the values of an object. */
  children(): JsonNode[] {
    const parts = this.#parts();
    return this.type === 'object' ? parts.filter((_, index) => index % 2 === 1) : parts;
  }

  /** Like `children`, some at a time, for a list that may have millions. To yield each costs more than to find it. */
  *childrenInRuns(): Generator<JsonNode[], undefined> {
    if (this.type !== 'array') {
      yield this.children();
      return;
    }
    for (let next = this.#firstPart(); next;) {
      const run = this.#parts(next, LONGEST_RUN);
      next = this.#partAfter(run.at(-1)!);
      yield run;
    }
  }

  entries(): [key: string, value: JsonNode][] {
    const parts = this.type === 'object' ? this.#parts() : [];
    return Array.from({ length: parts.length / 2 }, (_, index) => [parts[2 * index]!.text, parts[2 * index + 1]!]);
  }

  /** An object's value for `key`; the last one, as in `JSON.parse`, if it has several. */
  get(key: string): JsonNode | undefined {
    const parts = this.type === 'object' ? this.#parts() : [];
    for (let index = parts.length - 2; index >= 0; index -= 2) {
      if (parts[index]!.#spells(key)) return parts[index + 1];
    }
    return undefined;
  }

  #spells(key: string): boolean {
    const { bytes } = this.#document;
    const length = this.#end - this.#start - 2;
    for (let i = 0; i < length; i++) {
      const byte = bytes[this.#start + 1 + i]!;
      if (byte === 0x5c || byte > 0x7f) return this.text === key;
      if (byte !== key.charCodeAt(i)) return false;
    }
    return length === key.length;
  }

  /** Everything directly inside a container: elements, or keys and values in turn. */
  #parts(from = this.#firstPart(), most = Infinity): JsonNode[] {
    const parts: JsonNode[] = [];
    for (let part = from; part && parts.length < most; part = this.#partAfter(part)) parts.push(part);
    return parts;
  }

  #firstPart(): JsonNode | undefined {
    const { bytes } = this.#document;
    return opensContainer(bytes[this.#start])
      ? this.#partAt(skipSpace(bytes, this.#start + 1), this.#slot + 2)
      : undefined;
  }

  #partAfter(part: JsonNode): JsonNode | undefined {
    const { bytes, tape } = this.#document;
    const slot = opensContainer(bytes[part.#start]) ? tape.slots[part.#slot + 1]! : part.#slot;
    return this.#partAt(skipSpace(bytes, skipSpace(bytes, part.#end) + 1), slot);
  }

  #partAt(at: number, slot: number): JsonNode | undefined {
    if (at >= this.#end - 1) return undefined;
    const { bytes, tape } = this.#document;
    const end = opensContainer(bytes[at]) ? tape.slots[slot]! : scanScalar(bytes, tape.words, at);
    return new JsonNode(this.#document, at, end, slot);
  }
}

function opensContainer(byte: number | undefined): boolean {
  return byte === OPEN_OBJECT || byte === OPEN_ARRAY;
}
