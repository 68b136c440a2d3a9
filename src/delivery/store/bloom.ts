// A Bloom filter for values that are hashes already, so that their own bytes choose the bits.

/** About one value in 7,000 that was never added looks as if it were. */
const BITS_A_VALUE = 20;
const PROBES = 8;

export class BloomFilter {
  constructor(readonly bits: Uint8Array) {}

  static withRoomFor(count: number): BloomFilter {
    return new BloomFilter(new Uint8Array(Math.ceil((count * BITS_A_VALUE) / 8)));
  }

  /** `start` and `step` are two 32-bit parts of the hash. */
  add(start: number, step: number): void {
    for (let probe = 0; probe < PROBES; probe++, start += step) {
      const bit = this.#bitAt(start);
      this.bits[bit >>> 3]! |= 1 << (bit & 7);
    }
  }

  mayHave(start: number, step: number): boolean {
    for (let probe = 0; probe < PROBES; probe++, start += step) {
      const bit = this.#bitAt(start);
      if ((this.bits[bit >>> 3]! & (1 << (bit & 7))) === 0) return false;
    }
    return true;
  }

  #bitAt(place: number): number {
    return (((place >>> 0) / 2 ** 29) * this.bits.length) >>> 0;
  }
}
