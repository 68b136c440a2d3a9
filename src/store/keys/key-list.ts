// Dedupe keys end to end in flat memory. As strings they would cost more to make, hash and collect than to look up.

/** A key is a prefix that names its space, and then a hash of its event. */
export const PREFIX_BYTES = 6;
export const HASH_BYTES = 14;
export const KEY_BYTES = PREFIX_BYTES + HASH_BYTES;
export const KEY_WORDS = KEY_BYTES / 4;
export const PREFIX_DIGITS = 2 * PREFIX_BYTES;

export class KeyList {
  readonly length: number;
  readonly bytes: Buffer;

  constructor(readonly words: Int32Array) {
    this.length = words.length / KEY_WORDS;
    this.bytes = Buffer.from(words.buffer, words.byteOffset, words.byteLength);
  }

  /** Keys that have a prefix and no hash yet. */
  static blank(prefix: string, length: number): KeyList {
    const list = new KeyList(new Int32Array(length * KEY_WORDS));
    list.bytes.fill(prefix.padEnd(2 * KEY_BYTES, '0'), 'hex');
    return list;
  }

  static fromBytes(bytes: Buffer): KeyList {
    return new KeyList(new Int32Array(new Uint8Array(bytes).buffer));
  }

  static concat(lists: KeyList[]): KeyList {
    const all = new KeyList(new Int32Array(lists.reduce((sum, { words }) => sum + words.length, 0)));
    lists.reduce((at, { bytes }) => at + bytes.copy(all.bytes, at), 0);
    return all;
  }

  /** `hash` has a character for each byte. */
  setHash(nth: number, hash: string): void {
    const { bytes } = this;
    for (let byte = 0; byte < HASH_BYTES; byte++) bytes[hashAt(nth) + byte] = hash.charCodeAt(byte);
  }

  prefixOf(nth: number): string {
    return this.bytes.toString('hex', nth * KEY_BYTES, hashAt(nth));
  }

  hexOf(nth: number): string {
    return this.bytes.toString('hex', nth * KEY_BYTES, (nth + 1) * KEY_BYTES);
  }

  withPrefix(prefix: string): KeyList {
    const copy = new KeyList(this.words.slice());
    for (let nth = 0; nth < this.length; nth++) copy.bytes.write(prefix, nth * KEY_BYTES, 'hex');
    return copy;
  }

  pick(nths: number[]): KeyList {
    const picked = new Int32Array(nths.length * KEY_WORDS);
    for (const [place, nth] of nths.entries()) picked.set(this.slice(nth, nth + 1).words, place * KEY_WORDS);
    return new KeyList(picked);
  }

  slice(from: number, to: number): KeyList {
    return new KeyList(this.words.subarray(from * KEY_WORDS, to * KEY_WORDS));
  }
}

/** Where the hash of the `nth` key begins among the bytes. */
export function hashAt(nth: number): number {
  return nth * KEY_BYTES + PREFIX_BYTES;
}
