// The rules by which a quiet connector lets a worker poll for it. Such a watch delivers nothing and writes no history.
import { withCollected, withRange } from './coverage.js';
import type { ConfigRef, FetchResult } from './pass.js';
import type { Poll, Poller } from './poller.js';
import type { Schedule } from './schedule.js';
import { HOUR } from './window.js';

/** This many polls in a row that bring nothing make a connector quiet. */
const QUIET_POLLS = 3;
const POLLS_IN_A_WATCH = 60;
const LONGEST_WATCH_MS = HOUR;

/** The id of the one activity of a watcher's workflow. */
export const WATCHER_ACTIVITY = 'heartbeats';

/** What a connector hands over. */
export interface WatchOrder {
  id: string;
  workflowId: string;
  device: string;
  connector: string;
  config: ConfigRef;
  schedule: Schedule;
  poller: Poller;
}

/** Who has taken a watch: the watcher's workflow, and the task queue of its worker. */
export interface WatchReceipt {
  watcher: string;
  taskQueue: string;
}

/** Where a watch stood after its last poll. */
export interface Sighting extends Pick<Poller, 'cursor' | 'lastSuccessAt' | 'dueAt'> {
  workflowId: string;
  /** When the request that is under way began. */
  waitingSince?: number;
}

/** What a watcher tells in its heartbeats: its watches, by id. */
export interface Roster {
  version: 1;
  sightings: Record<string, Sighting>;
}

/** The end of a watch. Of one whose worker has gone, only the last sighting is left. */
export type Handback = { id: string } & ({ sighting: Sighting } | ({ poller: Poller } & Finding));

/** What the open pass has met with. */
export interface Finding {
  failed?: FetchResult;
  /** The worker keeps the pages that it has read, for the fetch that delivers them. */
  hasPages?: boolean;
}

export function isHandback(payload: unknown): payload is Handback {
  const { id, poller, sighting } = (payload ?? {}) as { id?: unknown; poller?: Poller; sighting?: Sighting };
  return typeof id === 'string' && typeof (poller ?? sighting)?.dueAt === 'number';
}

export function watchLengthMs({ intervalMs }: Schedule): number {
  return Math.min(POLLS_IN_A_WATCH * intervalMs, LONGEST_WATCH_MS);
}

/** A watch may forget what it has read, so only a window that can be asked for again is left to one. */
function isWatchable(schedule: Schedule): boolean {
  const { bounds, persistent, intervalMs, delayMs, retentionMs = Infinity } = schedule;
  const isKeptLongEnough = retentionMs > delayMs + 2 * watchLengthMs(schedule);
  return bounds !== 'none' && !persistent && isKeptLongEnough && intervalMs <= LONGEST_WATCH_MS / 4;
}

export function isQuiet({ quietPolls = 0, poll, pass, rereads, sweepFailure }: Poller, schedule: Schedule): boolean {
  return quietPolls >= QUIET_POLLS && !poll && !pass && !rereads && !sweepFailure && isWatchable(schedule);
}

/** Call it when `poll` has ended. */
export function countQuietPoll(poller: Poller, { counts, request, warning, expired }: Poll): void {
  if (poller.failure || request || warning || expired || counts.events + counts.deadLetters > 0) poller.quietPolls = 0;
  else if (counts.duplicates > 0) requireOwnPoll(poller);
  else poller.quietPolls = (poller.quietPolls ?? 0) + 1;
}

/** The workflow makes the next poll itself. */
export function requireOwnPoll(poller: Poller): void {
  poller.quietPolls &&= Math.min(poller.quietPolls, QUIET_POLLS - 1);
}

type Sighted = Pick<Poller, 'cursor' | 'lastSuccessAt' | 'dueAt' | 'coverage'>;

/** What has changed since the handover, at which the connector stood at `before`. */
export function sighted(before: Pick<Poller, 'cursor' | 'coverage'>, sighting: Sighting): Sighted {
  const { cursor, lastSuccessAt, dueAt } = sighting;
  const coverage = withCollected(before.coverage, { from: before.cursor ?? Infinity, to: cursor ?? 0 });
  return { cursor, lastSuccessAt, dueAt, coverage };
}

export function afterWatch(poller: Poller, handback: Handback, { lookbackMs }: Schedule): Poller {
  if ('poller' in handback) return handback.poller;
  // Nothing says which of these windows have been swept, so the next sweep takes them all.
  const read = { from: poller.cursor ?? Infinity, to: handback.sighting.cursor ?? 0 };
  const unsettled = lookbackMs ? withRange(poller.unsettled, read) : poller.unsettled;
  return { ...poller, ...sighted(poller, handback.sighting), unsettled };
}
