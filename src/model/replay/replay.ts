// The rules of a replay, as changes to one plain state. What is done is known from ranges, never from child workflows.
import type { FailureReport } from '../failure.js';
import {
  doubtsIn,
  isWithin,
  overlapOf,
  withCollected,
  withDoubt,
  withGap,
  withoutRange,
  withRange,
  withRevoked,
  type Coverage,
} from '../polling/coverage.js';
import { newPass, type Pass } from '../polling/pass.js';
import { addCounts, NO_COUNTS, type Counts } from '../polling/progress.js';
import { narrowedBy, narrowingAfter, type Narrowing } from '../polling/refusals.js';
import { rereadsAfter, type Rereads } from '../polling/rereads.js';
import { retainedFrom } from '../polling/retention.js';
import { halvesOf, horizon, type Schedule } from '../polling/schedule.js';
import type { Warning } from '../status.js';
import { overlaps, startOfUnit, windowFrom, type Window } from '../window.js';
import { countFor, expireFor, firstInLine, openOrders, ordersOf, type Order, type Outstanding } from './orders.js';

/** The end of a range that follows the present. */
export const OPEN_END = Date.UTC(9000, 0);
/** State must stay small. A failed chunk beyond this many begins again at its first page. */
const MOST_SAVED_CHUNKS = 100;
/** And a round ends when its failures have cut the range into this many pieces. */
const MOST_GAPS = 2000;

export interface ReplayPlan {
  /** The live device whose coverage and dedupe keys it shares, or else its own name. */
  subject: string;
  ranges: Window[];
  /** The ranges come on top of those asked for before, as each `pollard replay` adds one. */
  isAdditive: boolean;
  chunkMs: number;
  concurrency: number;
  intervalMs: number;
  cron?: { pattern: string; timezone: string };
  /** The only target that gets the events. */
  target?: string;
  /** Also what a finished replay has read. */
  readsAgain?: boolean;
  outstanding?: Outstanding;
}

export interface Chunk {
  pass: Pass;
  /** Chunks of one lane never overlap, so they share a journal and a file. */
  lane: number;
  /** An earlier round failed at its current page. */
  stuck: boolean;
}

export interface ChunkResult {
  pass: Pass;
  failure?: FailureReport;
  /** The API refuses a page of it, so its window is to be read in halves. */
  isTooLong?: boolean;
  warning?: string;
}

/** What a chunk needs to know when the API refuses one of its pages. */
export interface ChunkRules {
  schedule: Schedule;
  narrowing?: Narrowing;
}

/** One walk over all that is pending. */
export interface Round {
  beganAt: number;
  request?: string;
  tried: Window[];
  /** Every further chunk would fail as the last one did. */
  isHopeless: boolean;
  counts: Counts;
  pages: number;
}

export interface Replay {
  wanted: Window[];
  coverage: Coverage;
  /** Collected ranges that are to be read once more. */
  again?: Window[];
  /** What it has read since it last began anew. */
  read?: Window[];
  /** The ends of what it read before it had dedupe. A request that started early there would repeat events. */
  exactAt?: number[];
  /** The latest, oldest first. */
  orders?: Order[];
  /** Chunks that were stopped or failed, and go on from their saved page. */
  saved: Chunk[];
  /** The round in progress. */
  run: Round | null;
  dueAt: number | null;
  counts: Counts;
  lastSuccessAt: number | null;
  lastEventAt: number | null;
  failure: FailureReport | null;
  narrowing?: Narrowing;
  rereads?: Rereads;
  warning?: Warning;
}

export function newReplay(): Replay {
  const coverage = { collected: [], gaps: [] };
  return {
    wanted: [],
    coverage,
    saved: [],
    run: null,
    dueAt: null,
    counts: NO_COUNTS,
    lastSuccessAt: null,
    lastEventAt: null,
    failure: null,
  };
}

/** Why a connector cannot be replayed, if it cannot. */
export function replayObstacle({ bounds, persistent, isInbound }: Schedule): string | undefined {
  if (isInbound) return 'its sender posts its events, and cannot be asked for them';
  if (persistent) return 'it pages by a persistent token or link, which cannot be set to a time';
  if (bounds === 'both') return undefined;
  return bounds === 'start' ? 'its requests carry a start time but no end time' : 'its requests carry no time';
}

/** Ranges grow outwards to the whole units that the API's time format can express. */
export function inWholeUnits(ranges: Window[], { resolution }: Schedule, onto: Window[] = []): Window[] {
  return ranges
    .map(({ from, to }) => ({ from: startOfUnit(from, resolution), to: startOfUnit(to - 1, resolution, 1) }))
    .reduce(withRange, onto);
}

/** The part of `ranges` that the API can answer at `time`. */
export function withinReach(ranges: Window[], schedule: Schedule, time: number): Window[] {
  const past = withoutRange(ranges, { from: horizon(schedule, time), to: Infinity });
  const oldest =
    schedule.retentionMs === undefined ? -Infinity : startOfUnit(time - schedule.retentionMs, schedule.resolution);
  return withoutRange(past, { from: -Infinity, to: oldest });
}

/** What was read and stayed in doubt is not pending: it would only be delivered again, over and over. */
export function pending({ wanted, coverage, again = [] }: Replay): Window[] {
  return again.reduce(withRange, [...coverage.collected, ...doubtsIn(coverage)].reduce(withoutRange, wanted));
}

/** Makes what is in doubt pending again, when a person asks for that. */
export function retryDoubts(replay: Replay, ranges = replay.wanted): void {
  const gaps = overlapOf(doubtsIn(replay.coverage), ranges).reduce(withoutRange, replay.coverage.gaps);
  replay.coverage = { ...replay.coverage, gaps };
}

export function* chunksOf(ranges: Window[], chunkMs: number, { resolution }: Schedule): Generator<Window> {
  for (const range of ranges) {
    for (let from = range.from; from < range.to;) {
      const chunk = windowFrom(from, chunkMs, range.to, resolution);
      yield chunk;
      from = chunk.to;
    }
  }
}

export function want(replay: Replay, plan: ReplayPlan, schedule: Schedule, isAdded: boolean): void {
  replay.wanted = inWholeUnits(plan.ranges, schedule, isAdded ? replay.wanted : []);
  const left = pending(replay);
  replay.saved = replay.saved.filter(({ pass }) => isWithin(pass.window, left));
}

export function turnOnDedupe(replay: Replay): void {
  const { coverage, saved } = replay;
  const read = [...coverage.collected, ...doubtsIn(coverage), ...saved.map(({ pass }) => pass.window)];
  replay.exactAt = read.map(({ to }) => to);
}

export function beginRound(replay: Replay, schedule: Schedule, now: number, request?: string): Round {
  expire(replay, pending(replay), replay.coverage, schedule, now);
  replay.failure = null;
  replay.dueAt = now;
  return (replay.run = { beganAt: now, request, tried: [], isHopeless: false, counts: NO_COUNTS, pages: 0 });
}

/**
 * Gives up the part of `ranges` that the API no longer holds. What was collected `before` stays so. What was out of reach
 * when it was ordered has not been lost by this replay, so it is only `not read`.
 */
function expire(replay: Replay, ranges: Window[], before: Coverage, schedule: Schedule, now: number): void {
  if (schedule.retentionMs === undefined) return;
  const outOfReach = openOrders(replay.orders).flatMap(({ ranges: own, reachesFrom = 0 }) =>
    overlapOf(own, [{ from: 0, to: reachesFrom }]),
  );
  for (const gone of overlapOf(ranges, [{ from: -Infinity, to: retainedFrom(schedule, now) }])) {
    const lost = before.collected.reduce(withoutRange, [gone]);
    const earlier = overlapOf(replay.coverage.gaps, lost).filter(({ cause }) => cause === 'retention passed');
    for (const part of lost) replay.coverage = withRevoked(replay.coverage, { ...part, cause: 'retention passed' });
    for (const part of earlier.reduce(withoutRange, overlapOf(lost, outOfReach)))
      replay.coverage = withRevoked(replay.coverage, { ...part, cause: 'not read' });
    for (const list of ['wanted', 'again', 'read'] as const) replay[list] = withoutRange(replay[list] ?? [], gone);
    expireFor(replay.orders, gone);
  }
}

/** The chunk to start now, given the lanes that are busy. */
export function takeChunk(
  replay: Replay,
  round: Round,
  plan: ReplayPlan,
  schedule: Schedule,
  busy: number[],
  newId: () => string,
): Chunk | undefined {
  if (round.isHopeless || replay.coverage.gaps.length > MOST_GAPS) return undefined;
  const isUntried = ({ pass }: Chunk): boolean => !round.tried.some((range) => overlaps(range, pass.window));
  // One that was interrupted goes first and in its own lane, whose journal may know more of it than Temporal does.
  const interrupted = replay.saved.find((chunk) => !chunk.stuck && !busy.includes(chunk.lane));
  if (!interrupted && busy.length >= plan.concurrency) return undefined;
  const lane = Array.from({ length: busy.length + 1 }, (_, index) => index).find((index) => !busy.includes(index))!;
  // Also without dedupe, since the worker may already have a config with it.
  const passFor = (window: Window): Pass => ({
    ...newPass(newId(), window, null),
    isExact: !schedule.deduplicated || replay.exactAt?.includes(window.from) || undefined,
  });
  const reread = interrupted ? undefined : replay.rereads?.queue.shift();
  if (reread) return { pass: { ...passFor(reread.window), doubtedCount: reread.doubtedCount }, lane, stuck: false };
  const saved = interrupted ?? replay.saved.find(isUntried);
  const untried = withinReach(round.tried.reduce(withoutRange, pending(replay)), schedule, round.beganAt);
  const chunkMs = Math.min(plan.chunkMs, replay.narrowing?.windowMs ?? Infinity);
  const [window] = saved ? [saved.pass.window] : chunksOf(firstInLine(replay.orders, untried), chunkMs, schedule);
  if (!window) return undefined;
  replay.saved = replay.saved.filter((chunk) => chunk !== saved);
  round.tried = withRange(round.tried, window);
  for (const order of ordersOf(replay.orders, window)) order.isBegun = true;
  const hasFailed = replay.coverage.gaps.some((gap) => gap.cause === 'chunk failed' && overlaps(gap, window));
  return interrupted ?? { pass: saved?.pass ?? passFor(window), lane, stuck: !!saved || hasFailed };
}

export function recordChunk(
  replay: Replay,
  round: Round,
  chunk: Chunk,
  { pass, failure, isTooLong, warning }: ChunkResult,
  { schedule, chunkMs }: { schedule: Schedule; chunkMs: number },
  now: number,
): void {
  const counts = addCounts(pass.progress.counts, chunk.pass.progress.counts, -1);
  replay.counts = addCounts(replay.counts, counts);
  round.counts = addCounts(round.counts, counts);
  countFor(replay.orders, pass.window, counts);
  round.pages += Math.max(pass.progress.pages - chunk.pass.progress.pages, 0);
  replay.dueAt = now;
  if (counts.events > 0) replay.lastEventAt = now;
  if (warning) replay.warning = { text: warning, at: now };
  if (pass.progress.done) {
    const { coverage } = replay;
    const { doubt } = pass.progress;
    replay.coverage = doubt ? withDoubt(coverage, pass.window, doubt) : withCollected(coverage, pass.window);
    replay.again &&= withoutRange(replay.again, pass.window);
    replay.read = (doubt ? withoutRange : withRange)(replay.read ?? [], pass.window);
    // A round may have waited for a worker or a quota, and an API answers with nothing for what it has dropped since.
    expire(replay, [pass.window], coverage, schedule, now);
    replay.narrowing = narrowingAfter(replay.narrowing, pass, chunkMs, now);
    replay.rereads = rereadsAfter(replay.rereads, pass, schedule);
    replay.lastSuccessAt = now;
  } else if (pass.doubtedCount !== undefined && (failure || isTooLong)) {
    replay.rereads = undefined;
  } else if (isTooLong) {
    replay.narrowing = narrowedBy(pass, schedule, now);
    round.tried = withoutRange(round.tried, pass.window);
  } else if (failure) {
    if (failure.refused && replay.narrowing && !halvesOf(pass.window, schedule))
      giveUpHalving(replay, round, pass, chunkMs);
    replay.coverage = withGap(replay.coverage, { ...pass.window, cause: 'chunk failed' });
    replay.failure = failure;
    round.isHopeless ||= !failure.refused && ['credential', 'config', 'target'].includes(failure.kind);
    const isWorthSaving = pass.progress.sequence > 0 && replay.saved.length < MOST_SAVED_CHUNKS;
    if (isWorthSaving) replay.saved.push({ ...chunk, pass: { ...pass, failures: 0 }, stuck: true });
  } else {
    replay.saved.push({ ...chunk, pass, stuck: false });
  }
}

/** Even one unit is refused, so the rest of its chunk is left to the next round, and not tried unit by unit. */
function giveUpHalving(replay: Replay, round: Round, { window }: Pass, chunkMs: number): void {
  const failed = replay.coverage.gaps.find(({ from, to }) => from <= window.from && window.from < to);
  round.tried = withRange(round.tried, { ...window, to: Math.min(window.from + chunkMs, failed?.to ?? window.to) });
  replay.narrowing = undefined;
}
