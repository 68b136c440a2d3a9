// When each of many keys was last seen, in flat memory. A `Map` of as many strings takes several times as long, most
// of it in cache misses and garbage collection.
import { HASH_DIGITS, PREFIX_DIGITS } from './keys.js';

export const KEY_BYTES = (PREFIX_DIGITS + HASH_DIGITS) / 2;
export const PREFIX_BYTES = PREFIX_DIGITS / 2;
const WORDS = KEY_BYTES / 4;

/** Keys end to end, for reading a word at a time. */
export type PackedKeys = Int32Array;

export function packKeys(keys: string[]): PackedKeys {
  const words = new Int32Array(keys.length * WORDS);
  bytesOfKeys(words).write(keys.join(''), 'hex');
  return words;
}

export function bytesOfKeys({ buffer }: PackedKeys): Buffer {
  return Buffer.from(buffer);
}

export class KeyIndex {
  size = 0;
  /** In the order in which they were first added, with room for more. */
  keys: PackedKeys = new Int32Array(0);
  times = new Float64Array(0);
  /** Open addressing: each holds a key's number plus one, or 0. At most half are taken. */
  #slots = new Int32Array(1);

  add(keys: PackedKeys, seen: number): void {
    this.#makeRoom(keys.length / WORDS);
    for (let at = 0; at < keys.length; at += WORDS) {
      const slot = this.#slotOf(keys, at);
      if (this.#slots[slot] === 0) {
        for (let word = 0; word < WORDS; word++) this.keys[this.size * WORDS + word] = keys[at + word]!;
        this.#slots[slot] = ++this.size;
      }
      this.times[this.#slots[slot]! - 1] = seen;
    }
  }

  lastSeen(keys: PackedKeys, nth: number): number | undefined {
    const entry = this.#slots[this.#slotOf(keys, nth * WORDS)]!;
    return entry === 0 ? undefined : this.times[entry - 1];
  }

  /** The numbers of the keys that have each prefix. */
  byPrefix(): Map<string, number[]> {
    const bytes = bytesOfKeys(this.keys);
    const groups = new Map<string, number[]>();
    let [last, group] = [-1, [] as number[]];
    for (let nth = 0; nth < this.size; nth++) {
      const number = bytes.readUIntBE(nth * KEY_BYTES, PREFIX_BYTES);
      if (number !== last) {
        const prefix = (last = number).toString(16).padStart(PREFIX_DIGITS, '0');
        groups.set(prefix, (group = groups.get(prefix) ?? []));
      }
      group.push(nth);
    }
    return groups;
  }

  /** The slot that holds the key at word `at`, or the free one that would. Its last word is part of a hash. */
  #slotOf(keys: PackedKeys, at: number): number {
    const mask = this.#slots.length - 1;
    for (let slot = (keys[at + WORDS - 1]! ^ keys[at]!) & mask; ; slot = (slot + 1) & mask) {
      const own = (this.#slots[slot]! - 1) * WORDS;
      if (own < 0) return slot;
      let word = 0;
      while (word < WORDS && this.keys[own + word] === keys[at + word]) word++;
      if (word === WORDS) return slot;
    }
  }

  #makeRoom(more: number): void {
    if (this.size + more <= this.times.length) return;
    const room = 2 ** Math.ceil(Math.log2(this.size + more));
    const { keys, times } = this;
    [this.keys, this.times, this.#slots] = [
      new Int32Array(room * WORDS),
      new Float64Array(room),
      new Int32Array(2 * room),
    ];
    this.keys.set(keys);
    this.times.set(times);
    for (let nth = 0; nth < this.size; nth++) this.#slots[this.#slotOf(keys, nth * WORDS)] = nth + 1;
  }
}
