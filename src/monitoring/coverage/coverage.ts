// What each connector has collected, live and in replays together, and what is missing.
import pLimit from 'p-limit';
import type { Cluster } from '../../control/cluster.js';
import { connectorsOf, findConnectors, findDevice, type FoundConnector } from '../../control/directory.js';
import { groupedBy } from '../../model/grouping.js';
import { parseSelector, replayDeviceOf } from '../../model/ids.js';
import {
  overlapOf,
  withCollected,
  withGap,
  withoutRange,
  withRevoked,
  type Coverage,
  type Gap,
} from '../../model/polling/coverage.js';
import { LATE_MS, type ConnectorMemo } from '../../model/status.js';
import { isoTime, MINUTE, overlaps, SECOND, type Window } from '../../model/window.js';
import { readAccounts, sumOf } from '../accounts.js';
import { isLoss, joined, undeliveredIn, type Undelivered } from './undelivered.js';

/** A poll that is further behind than this is catching up. */
const LONGEST_POLL_MS = 15 * MINUTE;

export interface ConnectorCoverage extends Coverage, Pick<ConnectorMemo, 'findsLateMs' | 'findsLateFrom'> {
  device: string;
  tenant: string | null;
  connector: string;
  /** Gaps of live polling that a replay has filled since. */
  filled: Gap[];
  /** Live polling delivered what it collected before this time without recording dedupe keys. */
  keyedFrom: number;
  /** Of a connector that runs and is up to date: the time from which nothing is due to be read yet. */
  dueFrom?: number;
  /** Events of collected ranges that have not reached a target. */
  openDeadLetters: number;
  /** What has been collected and has not reached a target, apart from dead letters. */
  undelivered: Undelivered[];
  /** Its streams in the store: the live one, and those of its replays. */
  streams: number[];
}

/** With `range`, only what lies in it, and all of it that is not collected counts as missing. */
export async function findCoverage(cluster: Cluster, selector?: string, range?: Window): Promise<ConnectorCoverage[]> {
  const connectors = await withReplays(cluster, selector);
  // After the workflows, so that whatever they call collected is in the store by now.
  const accounts = await readAccounts(cluster.store, range);
  const merged = mergedCoverage(connectors);
  return pLimit(4).map(groupedBy(connectors, keyOf), async (group) => {
    const key = keyOf(group[0]);
    const { device, connector = '' } = parseSelector(key);
    const coverage = merged.get(key)!;
    const memo = group.find((found) => found.device === device)?.memo;
    const own = devicesOf(device, group).flatMap((name) => accounts.of(name, connector) ?? []);
    const unseen = group.flatMap((found): Undelivered[] => {
      const detail = accounts.blindSpot(found.device, connector, found.memo)?.message;
      const ranges = detail ? (found.memo?.coverage.collected ?? []) : [];
      return ranges.map((each) => ({ ...each, cause: 'store not seen', detail }));
    });
    const undelivered = [...(await undeliveredIn(cluster.store, own)), ...unseen];
    return {
      device,
      tenant: group.at(-1)!.tenant ?? null,
      connector,
      ...within(coverage, range),
      filled: coverage.gaps.reduce<Gap[]>(withoutRange, memo?.coverage.gaps ?? []),
      findsLateMs: memo?.findsLateMs,
      findsLateFrom: memo?.findsLateFrom,
      keyedFrom: memo?.keyedFrom ?? memo?.cursor ?? 0,
      dueFrom: memo && isUpToDate(memo, Date.now()) ? memo.cursor! : undefined,
      openDeadLetters: own.reduce((sum, { letters }) => sum + sumOf(letters, 'count'), 0),
      undelivered: undelivered.filter((each) => !range || overlaps(each, range)),
      streams: own.flatMap(({ streams }) => streams.map(({ id }) => id)),
    };
  });
}

function isUpToDate(memo: ConnectorMemo, now: number): boolean {
  const { state, failure, retrying, cursor, dueAt, lastSuccessAt, findsLateMs = 0 } = memo;
  if (state !== 'running' || failure || retrying || cursor === null || dueAt === null || dueAt < now - LATE_MS)
    return false;
  const restMs = dueAt > now ? now - (lastSuccessAt ?? now) : 0;
  return now - cursor <= findsLateMs + restMs + LONGEST_POLL_MS;
}

/** The devices that may have read for a connector of the live `device`. `group` holds those that have a workflow. */
export function devicesOf(device: string, group: FoundConnector[]): string[] {
  return [...new Set([device, replayDeviceOf(device), ...group.map((found) => found.device)])];
}

/** The connectors that a selector names, and all that add to their coverage. */
export async function withReplays(cluster: Cluster, selector?: string): Promise<FoundConnector[]> {
  const all = await findConnectors(cluster);
  if (selector === undefined) return all;

  // Asked for by name too, since the list of devices lags. A device may have been replayed and never run live.
  const { device, connector } = parseSelector(selector);
  const replay = await findDevice(cluster, replayDeviceOf(device));
  const replayed = (await connectorsOf(cluster, replay ? [replay] : [])).filter(
    ({ member }) => member.name === (connector ?? member.name),
  );
  const live =
    replayed.length > 0 && !(await findDevice(cluster, device)) ? [] : await findConnectors(cluster, selector);
  const named = [...live, ...replayed];
  const keys = new Set(named.map(keyOf));
  return [...named, ...all.filter((found) => keys.has(keyOf(found)))];
}

/** A replay has the key of its live connector. */
export function keyOf({ device, member, memo }: FoundConnector): string {
  return `${memo?.replayOf ?? device}/${member.name}`;
}

/** By the key of each. A gap that has been accepted is marked so. */
export function mergedCoverage(connectors: FoundConnector[]): Map<string, Coverage> {
  const merged = new Map<string, Coverage>();
  for (const found of connectors) {
    const { collected = [], gaps: all = [] } = found.memo?.coverage ?? {};
    const gaps = all.filter(({ cause }) => cause !== 'not read');
    const before = merged.get(keyOf(found)) ?? { collected: [], gaps: [] };
    const gone = [...before.gaps, ...gaps].filter(({ isGone }) => isGone);
    merged.set(keyOf(found), gone.reduce(withRevoked, gaps.reduce(withGap, collected.reduce(withCollected, before))));
  }
  for (const found of connectors) {
    // What was out of a replay's reach is no new gap, but it tells why an old one stays.
    const outOfReach = found.memo?.coverage.gaps.filter(({ cause }) => cause === 'not read') ?? [];
    const before = merged.get(keyOf(found))!;
    const stays = overlapOf(before.gaps, outOfReach).filter(({ cause }) => cause !== 'retention passed');
    const renamed = stays.map(({ from, to }): Gap => ({ from, to, cause: 'retention passed' }));
    merged.set(keyOf(found), renamed.reduce(withGap, before));
  }
  for (const found of connectors) {
    const { collected, gaps } = merged.get(keyOf(found))!;
    const ranges = found.memo?.accepted?.gaps ?? [];
    const accepted = overlapOf(gaps, ranges).map((gap) => ({ ...gap, accepted: true }));
    const all = [...ranges.reduce(withoutRange, gaps), ...accepted];
    merged.set(keyOf(found), { collected, gaps: all.sort((a, b) => a.from - b.from) });
  }
  return merged;
}

/** Those that fail the check. What nobody has asked for is no loss. */
export function openGaps(gaps: Gap[]): Gap[] {
  return gaps.filter(({ cause, accepted }) => cause !== 'not read' && !accepted);
}

/** What lies in `range`, or else all. What lies between the known ranges is named too. */
export function within({ collected, gaps }: Coverage, range?: Window): Coverage {
  const known = [...collected, ...gaps].sort((a, b) => a.from - b.from);
  const span = range ?? { from: known[0]?.from ?? 0, to: known.at(-1)?.to ?? 0 };
  const clip = <Range extends Window>(ranges: Range[]): Range[] =>
    withoutRange(withoutRange(ranges, { from: -Infinity, to: span.from }), { from: span.to, to: Infinity });
  const unread = known.reduce<Gap[]>(withoutRange, [{ ...span, cause: 'not read' }]);
  return { collected: clip(collected), gaps: clip([...gaps, ...unread]).sort((a, b) => a.from - b.from) };
}

/** As people are shown them: the times that were not collected, and those of which one target has lost events. */
export function gapsWithLosses({
  gaps,
  undelivered,
}: Pick<ConnectorCoverage, 'gaps' | 'undelivered'>): (Omit<Undelivered, 'cause'> & { cause: string })[] {
  const own = gaps.map(({ from, to, cause, doubt, accepted }) => {
    return { from, to, cause, ...(doubt && { detail: doubt.text }), ...(accepted && { accepted }) };
  });
  return [...own, ...undelivered.filter(isLoss)].sort((a, b) => a.from - b.from);
}

export type WithIsoTimes<Range extends Window> = Omit<Range, 'from' | 'to'> & { from: string; to: string };

export function withIsoTimes<Range extends Window>(range: Range): WithIsoTimes<Range> {
  return { ...range, from: isoTime(range.from), to: isoTime(range.to) };
}

/** One row of `pollard coverage --json`. */
export interface CoverageJson extends Pick<ConnectorCoverage, 'device' | 'tenant' | 'connector' | 'openDeadLetters'> {
  collected: WithIsoTimes<Window>[];
  /** A gap that only one target has names that target. */
  gaps: WithIsoTimes<Window & Omit<Undelivered, 'cause'> & { cause: string }>[];
  /** What is collected, and is neither delivered nor known to be lost. */
  undelivered: WithIsoTimes<Undelivered>[];
  /** How late an event may show and still be found. Null where no window decides what is read. */
  findsLateSeconds: number | null;
  /** That holds for the events from this time on. Null if it holds for all. */
  findsLateFrom: string | null;
}

export function coverageAsJson({
  device,
  tenant,
  connector,
  collected,
  gaps,
  undelivered,
  openDeadLetters,
  findsLateMs,
  findsLateFrom,
}: ConnectorCoverage): CoverageJson {
  return {
    device,
    tenant,
    connector,
    collected: collected.map(withIsoTimes),
    gaps: gapsWithLosses({ gaps, undelivered }).map(withIsoTimes),
    undelivered: joined(undelivered.filter((each) => !isLoss(each))).map(withIsoTimes),
    openDeadLetters,
    findsLateSeconds: findsLateMs === undefined ? null : Math.floor(findsLateMs / SECOND),
    findsLateFrom: findsLateFrom === undefined ? null : isoTime(findsLateFrom),
  };
}
