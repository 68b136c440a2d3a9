import type { Doubt, Ending } from './ending.js';
import type { Position } from './page.js';
import type { Sealed } from './sealed.js';
import type { Window } from './window.js';

export interface Counts {
  /** Events passed on to pipelines and targets, which is all but the duplicates. */
  events: number;
  /** Events that a target has thrown away without saying which. */
  discarded?: number;
  bytes: number;
  duplicates: number;
  deadLetters: number;
  /** Values that a data collection rule made null, for not being of their column's type. */
  unconverted?: number;
}

export const NO_COUNTS: Counts = { events: 0, bytes: 0, duplicates: 0, deadLetters: 0 };

export function addCounts(a: Counts, b: Counts, sign: 1 | -1 = 1): Counts {
  const unconverted = (a.unconverted ?? 0) + sign * (b.unconverted ?? 0);
  return {
    events: a.events + sign * b.events,
    ...((a.discarded ?? b.discarded) && { discarded: (a.discarded ?? 0) + sign * (b.discarded ?? 0) }),
    bytes: a.bytes + sign * b.bytes,
    duplicates: a.duplicates + sign * b.duplicates,
    deadLetters: a.deadLetters + sign * b.deadLetters,
    ...(unconverted > 0 && { unconverted }),
  };
}

/** A page that some targets have accepted and others have not. */
export interface PartlyDelivered {
  /** How many events the page had, and their digest: it may differ when it is fetched again. */
  count: number;
  digest: string;
  /** How many of its first events each target has dealt with. */
  settled: Partial<Record<string, number>>;
}

/** How far one window has been delivered. This is the checkpoint: in heartbeats, in results and in the journal. */
export interface Progress {
  /** Grows with every checkpoint, so that of two copies the later one is known. */
  sequence: number;
  pages: number;
  done: boolean;
  counts: Counts;
  position: Sealed<Position> | null;
  partly?: PartlyDelivered;
  /** Names the request that the position was made for. */
  request?: string;
  /** The totals at the first page of the window, if the pass has read something before it. */
  base?: { pages: number; counts: Counts };
  /** The window that it has gone on to, after finishing all those from the pass's own up to that one. */
  window?: Window;
  ending?: Ending;
  doubt?: Doubt;
}

export function startingAt(position: Sealed<Position> | null): Progress {
  return { sequence: 0, pages: 0, done: false, counts: NO_COUNTS, position };
}

/** How deep into its window a pass has come. */
export function pagesOfWindow({ pages, base }: Progress): number {
  return pages - (base?.pages ?? 0);
}

export function countsOfWindow({ counts, base }: Progress): Counts {
  return addCounts(counts, base?.counts ?? NO_COUNTS, -1);
}
