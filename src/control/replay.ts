// A replay as a command sees it: what it would do, and how far it has come.
import pLimit from 'p-limit';
import type { Device } from '../config/device.js';
import { withoutRange } from '../model/coverage.js';
import { chunksOf, inWholeUnits, replayObstacle, withinReach } from '../model/replay.js';
import { SECOND, type Window } from '../model/window.js';
import { replayPlanOf, type ReplayOrder } from '../sources/replay.js';
import type { Cluster } from './cluster.js';
import { readConnector, type FoundConnector, type FoundDevice } from './directory.js';

export interface ConnectorPreview {
  connector: string;
  /** Why it takes no part. */
  skipped: string | null;
  ranges: Window[];
  chunks: number;
  /** Further pages, nested steps and retries come on top. */
  leastRequests: number;
  /** At its rate limit, if it has one. */
  leastSeconds: number | null;
}

export function previewReplay({ name, connectors }: Device, order: ReplayOrder, now = Date.now()): ConnectorPreview[] {
  return connectors.map((connector) => {
    const { schedule, requestsPerSecond } = connector;
    const plan = replayPlanOf(order, connector, name);
    const skipped = replayObstacle(schedule) ?? null;
    const ranges = skipped ? [] : withinReach(inWholeUnits(plan.ranges, schedule), schedule, now);
    let chunks = 0;
    for (const _ of chunksOf(ranges, plan.chunkMs, schedule)) chunks++;
    const leastSeconds = requestsPerSecond ? Math.ceil(chunks / requestsPerSecond) : null;
    return { connector: connector.name, skipped, ranges, chunks, leastRequests: chunks, leastSeconds };
  });
}

export interface ReplayProgress {
  connectors: FoundConnector[];
  /** How much of the previewed ranges is collected, from 0 to 1. */
  share: number;
  events: number;
}

export async function readReplay(
  cluster: Cluster,
  device: FoundDevice,
  previews: ConnectorPreview[],
): Promise<ReplayProgress> {
  const rangesOf = (name: string): Window[] => previews.find(({ connector }) => connector === name)?.ranges ?? [];
  const members = device.members.filter(({ name, removed }) => !removed && rangesOf(name).length > 0);
  const connectors = await pLimit(16).map(members, (member) => readConnector(cluster, device, member));
  const seconds = (ranges: Window[]): number => ranges.reduce((sum, { from, to }) => sum + (to - from) / SECOND, 0);
  const all = seconds(members.flatMap(({ name }) => rangesOf(name)));
  // Retention moves on between the preview and the run.
  const settledOf = ({ memo }: FoundConnector): Window[] =>
    memo ? [...memo.coverage.collected, ...memo.coverage.gaps.filter(({ cause }) => cause === 'retention passed')] : [];
  const left = seconds(
    connectors.flatMap((found) => settledOf(found).reduce(withoutRange, rangesOf(found.member.name))),
  );
  const events = connectors.reduce((sum, { memo }) => sum + (memo?.counts.events ?? 0), 0);
  return { connectors, share: all === 0 ? 1 : 1 - left / all, events };
}
