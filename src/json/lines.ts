// Events as one buffer, with a line for each. A page keeps this form from the decoder to the log, the threads and the
// target, since a buffer for each event costs more to make, copy and collect than all of its bytes do.
import type { Events } from '../model/page.js';
import { asBuffer, type ByteText } from './byte-text.js';
import { wordsOf } from './scan.js';

const LINE_FEED = 0x0a;
/** V8 maps fresh memory for each string of over 128 KB, which takes longer than to fill it. */
const TEXT_SIZE = { events: 100, bytes: 64 * 1024 };

/** What is left of `Lines` when it is sent to another thread. */
export interface SentLines {
  bytes: Uint8Array;
  ends: Uint32Array;
}

/** The same JSON in three forms. */
export interface SharedText {
  json: ByteText;
  bytes: Buffer;
  words: DataView;
}

export class Lines implements Events {
  constructor(
    readonly bytes: Buffer,
    /** For each event, the offset past its line feed. */
    readonly ends: Uint32Array,
  ) {}

  static of(events: Events): Lines {
    if (events instanceof Lines) return events;
    const builder = new LinesBuilder();
    for (const event of events) builder.add(event, 0, event.length);
    return builder.take();
  }

  /** It leaves out a last line that has no line feed. */
  static split(bytes: Buffer): Lines {
    const ends: number[] = [];
    for (let end = 0; (end = bytes.indexOf(LINE_FEED, end) + 1) > 0;) ends.push(end);
    return new Lines(bytes.subarray(0, ends.at(-1) ?? 0), Uint32Array.from(ends));
  }

  static received({ bytes, ends }: SentLines): Lines {
    return new Lines(asBuffer(bytes), ends);
  }

  static concat(lists: Events[]): Lines {
    const filled = lists.filter(({ length }) => length > 0).map((list) => Lines.of(list));
    if (filled.length === 1) return filled[0]!;
    const bytes = Buffer.allocUnsafeSlow(filled.reduce((sum, lines) => sum + lines.bytes.length, 0));
    const ends = new Uint32Array(filled.reduce((sum, { length }) => sum + length, 0));
    let [size, count] = [0, 0];
    for (const lines of filled) {
      for (const end of lines.ends) ends[count++] = size + end;
      size += lines.bytes.copy(bytes, size);
    }
    return new Lines(bytes, ends);
  }

  get length(): number {
    return this.ends.length;
  }

  /** Where an event begins among the bytes. */
  startOf(nth: number): number {
    return nth === 0 ? 0 : this.ends[nth - 1]!;
  }

  /** Nothing before the first or after the last. */
  at(nth: number): Buffer | undefined {
    return nth >= 0 && nth < this.length ? this.bytes.subarray(this.startOf(nth), this.ends[nth]! - 1) : undefined;
  }

  /** A part has bytes of its own, so that it keeps no larger page in memory. */
  slice(from = 0, to = this.length): Lines {
    return from === 0 && to >= this.length ? this : this.copy(from, to);
  }

  /** In buffers of its own, which can be moved to another thread. */
  copy(from = 0, to = this.length): Lines {
    const start = this.startOf(Math.min(from, this.length));
    const ends = this.ends.slice(from, to);
    if (start > 0) for (let nth = 0; nth < ends.length; nth++) ends[nth]! -= start;
    const bytes = Buffer.allocUnsafeSlow(ends.at(-1) ?? 0);
    this.bytes.copy(bytes, 0, start);
    return new Lines(bytes, ends);
  }

  /** The end of the events from `from` on that fill a part. The one that reaches `most.bytes` is still in it. */
  endOfPart(from: number, most: { events: number; bytes: number }): number {
    const last = Math.min(this.length, from + most.events);
    let end = last;
    while (end > from && this.sizeOf(from, end - 1) >= most.bytes) end--;
    return end;
  }

  /** The bytes of some events, without their line feeds. */
  sizeOf(from = 0, to = this.length): number {
    return this.startOf(to) - this.startOf(from) - (to - from);
  }

  /** Tells `visit` where each event lies in a text. A few events share one, which is quicker than one for each. */
  eachAsText(visit: (text: SharedText, start: number, end: number, nth: number) => void): void {
    for (let nth = 0; nth < this.length;) {
      const [offset, to] = [this.startOf(nth), this.endOfPart(nth, TEXT_SIZE)];
      const bytes = this.bytes.subarray(offset, this.startOf(to));
      const text = { json: bytes.toString('latin1'), bytes, words: wordsOf(bytes) };
      for (; nth < to; nth++) visit(text, this.startOf(nth) - offset, this.ends[nth]! - 1 - offset, nth);
    }
  }

  keys(): Iterable<number> {
    return this.ends.keys();
  }

  map<Result>(change: (event: Buffer, nth: number) => Result): Result[] {
    return Array.from({ length: this.length }, (_, nth) => change(this.at(nth)!, nth));
  }

  *[Symbol.iterator](): Iterator<Buffer> {
    for (let nth = 0; nth < this.length; nth++) yield this.at(nth)!;
  }
}

/** Events that lie one byte apart in their source, as in most answers, are copied in one piece. */
export class LinesBuilder {
  /** With the line feeds. */
  size = 0;
  #texts: ByteText[] = [];
  #ends: number[] = [];
  #runs: { source: Buffer; start: number; end: number }[] = [];

  get length(): number {
    return this.#ends.length;
  }

  /** `source` must not change before `take`. */
  add(source: Buffer, start: number, end: number): void {
    const run = this.#runs[this.#runs.length - 1];
    if (run?.source === source && run.end + 1 === start) run.end = end;
    else this.#runs.push({ source, start, end });
    this.#ends.push((this.size += end - start + 1));
  }

  /** For a builder that gets nothing but texts. They become bytes many at a time. */
  addText(text: ByteText): void {
    if (this.#texts.push(text) === TEXT_SIZE.events) this.#addTexts();
  }

  /** It is then empty again. */
  take(): Lines {
    if (this.#texts.length > 0) this.#addTexts();
    const [bytes, ends] = [Buffer.allocUnsafeSlow(this.size), new Uint32Array(this.#ends)];
    let at = 0;
    for (const { source, start, end } of this.#runs) at += source.copy(bytes, at, start, end) + 1;
    for (let nth = 0; nth < ends.length; nth++) bytes[ends[nth]! - 1] = LINE_FEED;
    [this.size, this.#ends, this.#runs] = [0, [], []];
    return new Lines(bytes, ends);
  }

  #addTexts(): void {
    const source = Buffer.from(this.#texts.join('\n'), 'latin1');
    let start = 0;
    for (const { length } of this.#texts.splice(0)) {
      this.add(source, start, start + length);
      start += length + 1;
    }
  }
}

/** Without line feeds. */
export function bytesOf(events: Events): number {
  if (events instanceof Lines) return events.sizeOf();
  let bytes = 0;
  for (const { length } of events) bytes += length;
  return bytes;
}

/** What to move, rather than copy, with a message to another thread. */
export function buffersOf(lists: Lines[]): ArrayBuffer[] {
  return lists.map(({ bytes }) => bytes.buffer as ArrayBuffer);
}

export function toLines(events: Events): Buffer {
  return Lines.of(events).bytes;
}
