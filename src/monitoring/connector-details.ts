// All that is known of one connector, for its page in the console.
import type { Cluster } from '../control/cluster.js';
import { findDevice, readConnector } from '../control/directory.js';
import { lengthOf } from '../control/replay.js';
import type { FailedRequest, PastPoll, Slot } from '../model/history.js';
import { replayDeviceOf } from '../model/ids.js';
import type { OrderProgress } from '../model/replay/orders.js';
import { HOUR, isoTime, MINUTE, SECOND, type Window } from '../model/window.js';
import type { LetterReason } from '../store/dead-letters.js';
import { InboundStreams } from '../store/inbound.js';
import type { Store } from '../store/store.js';
import { onlyTargetOf, type Stream } from '../store/streams.js';
import { latestWindows } from '../store/summaries.js';
import {
  coverageAsJson,
  withIsoTimes,
  type ConnectorCoverage,
  type CoverageJson,
  type WithIsoTimes,
} from './coverage/coverage.js';
import { latenessAsJson, outagesOf, type LatenessJson, type PastOutage } from './coverage/report.js';
import { spread } from './slots.js';
import type { Status } from './status.js';
import { streamsOfConnector } from './streams.js';

const BY_MINUTE_MS = 3 * HOUR;
const MOST_REASONS = 20;

export interface PastReplay extends WithIsoTimes<Window>, Pick<OrderProgress, 'id' | 'state' | 'share'> {
  orderedAt: string;
  endedAt: string | null;
  target: string | null;
  /** What it has collected, and what dedupe knew. */
  events: number;
  duplicates: number;
  /** The time that it has left out, because an earlier replay had read it, or because the API no longer had it. */
  skippedSeconds: number;
  expiredSeconds: number;
}

export interface ConnectorDetails {
  status: Status;
  /** Its sender posts its events, so nothing can be read again. */
  isInbound: boolean;
  coverage: CoverageJson | null;
  slotSeconds: number;
  slots: { start: string; events: number; lagSeconds: number | null }[];
  polls: (Omit<PastPoll, 'endedAt' | 'window'> & { endedAt: string; window: WithIsoTimes<Window> | null })[];
  outages: WithIsoTimes<PastOutage>[];
  lastFailure: (FailedRequest & { at: string }) | null;
  late: LatenessJson | null;
  deadLetters: (Omit<LetterReason, 'last'> & { last: string })[];
  /** How many reasons its dead letters have. `deadLetters` holds the most frequent. */
  deadLetterReasons: number;
  /** The latest first. */
  replays: PastReplay[];
}

/** `range` is that of the slots. */
export async function connectorDetailsOf(
  cluster: Cluster,
  status: Status,
  coverage: ConnectorCoverage | undefined,
  range: Window,
): Promise<ConnectorDetails> {
  const { store, keyring } = cluster;
  const size = Date.now() - range.from <= BY_MINUTE_MS ? MINUTE : HOUR;
  const { facts, polls } = await store.history.of(status);
  const streams = await streamsOfConnector(store, status);
  const slots = await slotsOf(store, status, streams, size, range);
  const { lastFailure } = facts;
  const { reasons, total } = await store.letters.reasons(
    streams.map(({ id }) => id),
    MOST_REASONS,
  );
  return {
    status,
    isInbound: (await new InboundStreams(store.database).find(status)) !== undefined,
    coverage: coverage ? coverageAsJson(coverage) : null,
    slotSeconds: size / SECOND,
    slots: slots.map(({ start, events, lagMs }) => {
      return { start: isoTime(start), events, lagSeconds: lagMs === null ? null : Math.round(lagMs / SECOND) };
    }),
    polls: polls.map((poll) => ({
      ...poll,
      endedAt: isoTime(poll.endedAt),
      window: poll.window && withIsoTimes(poll.window),
    })),
    outages: coverage ? outagesOf(coverage, facts, { from: 0, to: Infinity }).map(withIsoTimes) : [],
    lastFailure:
      lastFailure && keyring.canDecrypt(lastFailure.details)
        ? { at: isoTime(lastFailure.at), ...keyring.decrypt(lastFailure.details) }
        : null,
    late: latenessAsJson(facts.late),
    deadLetters: reasons.map((reason) => ({ ...reason, last: isoTime(reason.last) })),
    deadLetterReasons: total,
    replays: (await ordersOf(cluster, status)).map(pastReplayOf),
  };
}

async function slotsOf(store: Store, status: Status, streams: Stream[], size: number, range: Window): Promise<Slot[]> {
  if (size !== MINUTE) return store.history.slots(status, size, range);
  const counted = streams.filter((stream) => onlyTargetOf(stream) === undefined);
  const windows = await Promise.all(counted.map(({ id }) => latestWindows(store.database, id)));
  return spread(await store.history.slots(status, size, range), windows.flat(), range);
}

async function ordersOf(cluster: Cluster, live: Status): Promise<OrderProgress[]> {
  const device = await findDevice(cluster, replayDeviceOf(live.device));
  const member = device?.members.find(({ name }) => name === live.connector);
  return (member && (await readConnector(cluster, device!, member)).memo?.orders) ?? [];
}

function pastReplayOf(order: OrderProgress): PastReplay {
  const { id, at, endedAt, target = null, span, state, share, counts } = order;
  const secondsOf = (ranges: Window[]): number => Math.ceil(lengthOf(ranges) / SECOND);
  return {
    id,
    ...withIsoTimes(span),
    state,
    share,
    orderedAt: isoTime(at),
    endedAt: endedAt === undefined ? null : isoTime(endedAt),
    target,
    events: counts.events,
    duplicates: counts.duplicates,
    skippedSeconds: secondsOf(order.skipped),
    expiredSeconds: secondsOf(order.expired),
  };
}
