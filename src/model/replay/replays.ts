// What a `pollard replay` does to the replays of a connector: one for all targets, and one for each target that has
// been named alone. An order goes on with a replay that is unfinished, and begins anew after one that is finished.
import type { PollRequest } from '../plan.js';
import { doubtsIn, isWithin, overlapOf, withoutRange, withRange } from '../polling/coverage.js';
import { NO_COUNTS } from '../polling/progress.js';
import { retainedFrom } from '../polling/retention.js';
import type { Schedule } from '../polling/schedule.js';
import { MINUTE, type Window } from '../window.js';
import { openOrders, withOrder, type KnownLoss, type Order, type OrderProgress, type OrderState } from './orders.js';
import { inWholeUnits, newReplay, pending, retryDoubts, want, type Replay, type ReplayPlan } from './replay.js';

/** The edge of the API's retention moves on while the oldest chunks are read. */
const EDGE_MS = 5 * MINUTE;

/** It adds nothing to the coverage, and its dedupe keys only keep it from repeating itself. */
export interface TargetReplay extends Replay {
  target: string;
  /** Names its dedupe keys. */
  keys: string;
  /** Those that it repairs. */
  losses: KnownLoss[];
  eventsBefore: number;
}

export interface Replays {
  replay: Replay;
  forTargets?: TargetReplay[];
}

/** The one that was ordered last comes first. */
export function allOf({ replay, forTargets = [] }: Replays): (Replay | TargetReplay)[] {
  const orderedAt = ({ orders }: Replay): number => orders?.at(-1)?.at ?? 0;
  return [replay, ...forTargets].sort((a, b) => orderedAt(b) - orderedAt(a));
}

/** After a `stop`, the next order resumes nothing. */
export function abandonAll(replays: Replays, now = Date.now()): void {
  for (const replay of allOf(replays)) {
    for (const order of openOrders(replay.orders))
      order.end = { at: now, isCancelled: true, unread: unreadOf(replay, order) };
    if (replay.again?.length || 'target' in replay) replay.saved = [];
    Object.assign(replay, { wanted: [], again: [], read: [], run: null, failure: null });
    if ('target' in replay) replay.coverage = newReplay().coverage;
  }
}

/** What another order wants too is still read. */
export function cancelOrder(replays: Replays, id: string, now: number): void {
  for (const replay of allOf(replays)) {
    const order = openOrders(replay.orders).find((each) => each.id === id);
    if (!order) continue;
    order.end = { at: now, isCancelled: true, unread: unreadOf(replay, order) };
    const wantedByOthers = openOrders(replay.orders).flatMap(({ ranges }) => ranges);
    const dropped = wantedByOthers.reduce(withoutRange, overlapOf(order.ranges, pending(replay)));
    replay.wanted = dropped.reduce(withoutRange, replay.wanted);
    replay.again &&= dropped.reduce(withoutRange, replay.again);
    replay.saved = replay.saved.filter(({ pass }) => isWithin(pass.window, pending(replay)));
    if (pending(replay).length === 0) replay.failure = null;
  }
}

/** An order that has ended is no longer touched by what later ones do. */
export function endOrders(replay: Replay, now: number): void {
  for (const order of openOrders(replay.orders))
    if (unreadOf(replay, order).length === 0) order.end = { at: now, isCancelled: false, unread: [] };
}

function unreadOf(replay: Replay, { ranges }: Order): Window[] {
  const doubts = doubtsIn(replay.coverage).map(({ from, to }) => ({ from, to }));
  return overlapOf(doubts.reduce(withRange, pending(replay)), ranges);
}

/** What was read from another endpoint or tenant counts for nothing. */
export function forgetWhatWasRead(replay: Replay | TargetReplay): void {
  // A target is not sent the ranges of its finished replays unasked.
  if ('target' in replay) replay.wanted = pending(replay);
  Object.assign(replay, { saved: [], read: [], exactAt: undefined, coverage: newReplay().coverage });
}

/** Returns the replay that carries the order out. */
export function takeOrder(replays: Replays, plan: ReplayPlan, schedule: Schedule, request: PollRequest): Replay {
  const { target, isAdditive, readsAgain, outstanding } = plan;
  const own = target === undefined ? undefined : replayFor(replays, target);
  const replay = own ?? replays.replay;
  const ranges = inWholeUnits(plan.ranges, schedule);
  // With the live keys, to read something twice does no harm. Without them, it is sent twice.
  const mayRepeat = own !== undefined || !schedule.deduplicated;
  const unfinished = [
    ...pending(replay),
    ...(mayRepeat ? doubtsIn(replay.coverage) : []),
    ...(mayRepeat && outstanding?.isWaiting ? (replay.read ?? []) : []),
  ];
  const isResumed = overlapOf(ranges, unfinished).length > 0;
  if (!isResumed) {
    replay.read = unfinished.length > 0 ? ranges.reduce(withoutRange, replay.read ?? []) : [];
    if (own) Object.assign(own, { keys: request.id, eventsBefore: own.counts.events });
  }
  if (isAdditive) retryDoubts(replay, ranges);
  if (readsAgain) {
    const again = (replay.read ?? []).reduce(withoutRange, overlapOf(replay.coverage.collected, ranges));
    replay.again = again.reduce(withRange, replay.again ?? []);
  }
  want(replay, plan, schedule, isAdditive);

  const left = pending(replay);
  // One in a part that has been read already may be this replay's own.
  own?.losses.push(...(outstanding?.losses ?? []).filter((loss) => isWithin(loss, left)));
  const reachesFrom = schedule.retentionMs && retainedFrom(schedule, request.at + EDGE_MS);
  replay.orders = withOrder(replay.orders ?? [], {
    id: request.id,
    at: request.at,
    ranges,
    skipped: left.reduce(withoutRange, overlapOf(ranges, replay.coverage.collected)),
    expired: [],
    reachesFrom: isAdditive ? reachesFrom : undefined,
    isResumed,
    isBegun: false,
    counts: NO_COUNTS,
  });
  return replay;
}

function replayFor(replays: Replays, target: string): TargetReplay {
  const known = replays.forTargets?.find((each) => each.target === target);
  if (known) return known;
  const added = { ...newReplay(), target, keys: '', losses: [], eventsBefore: 0 };
  replays.forTargets = [...(replays.forTargets ?? []), added];
  return added;
}

/** Takes out the losses whose events are in the log again. If the target loses them once more, that is a new loss. */
export function takeRepaired(replay: TargetReplay): KnownLoss[] {
  const { losses, read = [], counts, eventsBefore } = replay;
  const left = pending(replay);
  replay.losses = losses.filter((loss) => overlapOf([loss], left).length > 0);
  return losses.filter((loss) => isWithin(loss, read) && counts.events - eventsBefore >= loss.leastEvents);
}

/** Of each order. A replay that `isParked` reads nothing, and the next order abandons it. */
export function progressOf(replay: Replay | TargetReplay, isParked = false): OrderProgress[] {
  const lengthOf = (ranges: Window[]): number => ranges.reduce((sum, { from, to }) => sum + to - from, 0);
  return (replay.orders ?? []).map((order) => {
    const { id, at, ranges, skipped, expired, isResumed, counts, end } = order;
    const unread = end?.unread ?? unreadOf(replay, order);
    const readable = lengthOf(expired.reduce(withoutRange, ranges));
    return {
      id,
      at,
      target: 'target' in replay ? replay.target : undefined,
      span: { from: ranges[0]?.from ?? at, to: ranges.at(-1)?.to ?? at },
      state: !end && isParked ? 'cancelled' : stateOf(replay, order),
      endedAt: end?.at,
      skipped,
      expired,
      unread,
      share: readable > 0 ? 1 - lengthOf(unread) / readable : 0,
      isResumed,
      isUnderWay: !end?.isCancelled && replay.run?.request !== undefined,
      counts,
    };
  });
}

function stateOf(replay: Replay, { ranges, isBegun, end }: Order): OrderState {
  if (end) return end.isCancelled ? 'cancelled' : 'done';
  if (overlapOf(pending(replay), ranges).length === 0) return 'in doubt';
  const failed = replay.coverage.gaps.filter(({ cause }) => cause === 'chunk failed');
  if (overlapOf(failed, ranges).length > 0 && isBegun) return 'failing';
  return isBegun ? 'running' : 'queued';
}
