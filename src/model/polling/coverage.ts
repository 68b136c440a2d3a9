import type { Doubt } from '../ending.js';
import type { Window } from '../window.js';

export type GapCause =
  | 'cursor moved by hand'
  | 'retention passed'
  | 'lookback failed'
  | 'chunk failed'
  | 'not read'
  | 'in doubt'
  | 'state lost';

/** Workflow state must stay small. Beyond this many gaps, the oldest doubts are joined. */
const MOST_GAPS_WITH_DOUBTS = 500;

export interface Gap extends Window {
  cause: GapCause;
  /** What the API said against it. Of gaps that have been joined, the latest. */
  doubt?: Doubt;
  /** The API answers for it with no events, so a replay would only seem to fill it. */
  isGone?: boolean;
  /** In a report: a person has accepted it. */
  accepted?: boolean;
}

/** What a connector has collected, and what it knowingly has not. Both lists are sorted and disjoint. */
export interface Coverage {
  collected: Window[];
  gaps: Gap[];
}

/** `ranges` with `added` in it, joined to whatever it touches. */
export function withRange(ranges: Window[], added: Window): Window[] {
  if (added.from >= added.to) return ranges;
  const touching = ranges.filter(({ from, to }) => from <= added.to && to >= added.from);
  const joined = {
    from: Math.min(added.from, touching[0]?.from ?? Infinity),
    to: Math.max(added.to, touching.at(-1)?.to ?? -Infinity),
  };
  return [...ranges.filter(({ to }) => to < added.from), joined, ...ranges.filter(({ from }) => from > added.to)];
}

/** What is left of `ranges` once `removed` is cut out. */
export function withoutRange<Range extends Window>(ranges: Range[], removed: Window): Range[] {
  if (removed.from >= removed.to) return ranges;
  return ranges
    .flatMap((range) => [
      { ...range, to: Math.min(range.to, removed.from) },
      { ...range, from: Math.max(range.from, removed.to) },
    ])
    .filter(({ from, to }) => from < to);
}

/** The parts of `ranges` that lie in one of `others`. */
export function overlapOf<Range extends Window>(ranges: Range[], others: Window[]): Range[] {
  return others.reduce<Window[]>(withoutRange, ranges).reduce(withoutRange<Range>, ranges);
}

/** Whether one of `ranges` holds all of `window`. */
export function isWithin(window: Window, ranges: Window[]): boolean {
  return ranges.some(({ from, to }) => from <= window.from && window.to <= to);
}

export function withCollected({ collected, gaps }: Coverage, window: Window): Coverage {
  return { collected: withRange(collected, window), gaps: withoutRange(gaps, window) };
}

/** Records the part of `gap` that was never collected. */
export function withGap({ collected, gaps }: Coverage, gap: Gap): Coverage {
  const all = [...withoutRange(gaps, gap), ...collected.reduce<Gap[]>(withoutRange, [gap])];
  const joined: Gap[] = [];
  for (const each of all.sort((a, b) => a.from - b.from)) {
    const last = joined.at(-1);
    const isSameDoubt = last?.doubt?.kind === each.doubt?.kind && last?.doubt?.isFinal === each.doubt?.isFinal;
    const isAlike = last?.to === each.from && last.cause === each.cause && last.isGone === each.isGone && isSameDoubt;
    joined.push(isAlike ? { ...each, from: joined.pop()!.from } : each);
  }
  return { collected, gaps: joined };
}

/** Records all of `gap`, also where it had been counted as collected. */
export function withRevoked({ collected, gaps }: Coverage, gap: Gap): Coverage {
  return gap.from < gap.to ? withGap({ collected: withoutRange(collected, gap), gaps }, gap) : { collected, gaps };
}

/** A doubt also takes back what an earlier reading of the window had collected. */
export function withDoubt(coverage: Coverage, window: Window, doubt: Doubt): Coverage {
  const changed = withRevoked(coverage, { ...window, cause: 'in doubt', doubt });
  const [oldest, next] = changed.gaps.length > MOST_GAPS_WITH_DOUBTS ? doubtsIn(changed) : [];
  return oldest && next ? withRevoked(changed, { ...next, from: oldest.from }) : changed;
}

export function doubtsIn({ gaps }: Coverage, kind?: Doubt['kind']): Gap[] {
  return gaps.filter(({ doubt }) => doubt && doubt.kind === (kind ?? doubt.kind));
}

/** Counts the windows that were in doubt as collected after all. */
export function withoutDoubts(coverage: Coverage, kind?: Doubt['kind']): Coverage {
  return doubtsIn(coverage, kind).reduce((rest, { from, to }) => withCollected(rest, { from, to }), coverage);
}
