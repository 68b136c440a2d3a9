// Tells new rows from delivered ones. A row that is late by less than the allowed latency still counts as new,
// because the timestamps within that stretch are remembered, each with the number of rows that had it.

/** The earliest time that a Date can hold. Unlike -Infinity, it can be stored as JSON. */
const NO_FLOOR = -8.64e15;

type Tally = [time: number, rows: number][];

interface Edges {
  /** Rows before this time are not delivered any more. */
  floor: number;
  /**
   * What to ask from: the last timestamp up to the floor. An API that computes a point at each step from the start,
   * as Prometheus does, then names the same points as before.
   */
  start: number;
}

/** What a position keeps of one watermark. */
export interface Mark extends Edges {
  /** In the order of time. */
  delivered: Tally;
  /** What a reading in progress has come across, and the edges that it has earned for the next. */
  open?: { met: Tally; next: Edges };
}

/** The mark for a reading that asks from `earliest`, unless the watermark has moved since then. */
export function markFrom(earliest: number, mark: Mark = { floor: NO_FLOOR, start: earliest, delivered: [] }): Mark {
  const [newest = NO_FLOOR] = mark.delivered.at(-1) ?? [];
  return newest >= earliest ? mark : { ...mark, start: earliest };
}

export class Watermark {
  readonly #delivered: Map<number, number>;
  readonly #met: Map<number, number>;
  #next: Edges;

  /** `capacity` is how many timestamps it remembers. */
  constructor(
    private readonly mark: Mark,
    private readonly latencyMs: number,
    private readonly capacity: number,
  ) {
    this.#delivered = new Map(mark.delivered);
    this.#met = new Map(mark.open?.met);
    this.#next = mark.open?.next ?? mark;
  }

  /** Call it once for each row of a reading, in any order. */
  isNew(time: number): boolean {
    if (time < this.mark.floor) return false;
    const count = (this.#met.get(time) ?? 0) + 1;
    this.#met.set(time, count);
    return count > (this.#delivered.get(time) ?? 0);
  }

  /** The mark from which this reading, which reaches to the time `end`, goes on. */
  midway(end: number): Mark {
    this.#advance(end);
    return { ...this.mark, open: { met: [...this.#met], next: this.#next } };
  }

  /** The mark from which the next reading begins. */
  settled(end: number): Mark {
    const countOf = (time: number): number => Math.max(this.#delivered.get(time) ?? 0, this.#met.get(time) ?? 0);
    const delivered: Tally = this.#advance(end).map((time) => [time, countOf(time)]);
    return { ...this.#next, delivered };
  }

  /** Moves the next edges up, forgets what they leave behind, and returns the times that are left. */
  #advance(end: number): number[] {
    const times = [...new Set([...this.#delivered.keys(), ...this.#met.keys()])].sort((a, b) => a - b);
    // A timestamp in the future must not carry the floor past the present.
    const late = Math.min(times.at(-1) ?? -Infinity, end) - this.latencyMs;
    const floor = Math.max(this.#next.floor, late, (times.at(-this.capacity - 1) ?? -Infinity) + 1);
    this.#next = { floor, start: Math.max(this.#next.start, times.findLast((time) => time <= floor) ?? -Infinity) };
    for (const time of times) if (time < floor && !this.#delivered.has(time)) this.#met.delete(time);
    return times.filter((time) => time >= floor);
  }
}
