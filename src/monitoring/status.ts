import { messageIn } from '../activities/failures.js';
import { workflowUrl, type Cluster } from '../control/cluster.js';
import {
  connectorsOf,
  findConnectors,
  selectDevices,
  type FoundConnector,
  type FoundDevice,
} from '../control/directory.js';
import { hasWorkers } from '../control/workers.js';
import type { Waited } from '../http/quotas/ledger.js';
import { connectionOf, type ConnectionStatus } from '../model/connection.js';
import {
  diagnose,
  doubtStall,
  gapStall,
  Suggestions,
  lookbackStall,
  withNextStep,
  type Cause,
  type Stall,
} from '../model/diagnosis.js';
import type { FailureReport } from '../model/failure.js';
import { deviceId } from '../model/ids.js';
import { INBOUND } from '../model/inbound.js';
import { overlapOf, type Gap } from '../model/polling/coverage.js';
import type { Selector } from '../model/selector.js';
import { SLOW_MS, type ConnectorMemo, type ConnectorState } from '../model/status.js';
import { DAY, isoTime, MINUTE, SECOND } from '../model/window.js';
import { describeDuration, oneLine } from '../model/wording.js';
import {
  deliveredTo,
  deliveryTroubles,
  lossTroubles,
  readAccounts,
  sumOf,
  targetsIn,
  warningsIn,
  type Account,
  type TargetStatus,
  type Trouble,
} from './accounts.js';
import { keyOf, mergedCoverage, openGaps } from './coverage/coverage.js';
import { volumeStall } from './low-volume.js';
import { findQuotaWaits, quotaStall } from './quota-waits.js';
import { abandonment, asOverload, countWorkers, endedStall, longWait, silence } from './stall.js';

/** One row of `pollard status --json`. */
export interface Status {
  device: string;
  tenant: string | null;
  tags: string[];
  connector: string;
  /** Of a replay, the live device. */
  replayOf: string | null;
  state: ConnectorState;
  /** Events may be missing, or are not moving. That can be so of a connector that is parked, too. */
  failsCheck: boolean;
  connection: ConnectionStatus | null;
  /** The time up to which every target has everything. */
  cursor: string | null;
  lagSeconds: number | null;
  /** The time up to which the event log has everything. */
  collectedTo: string | null;
  events: number;
  /** Those that a rule or a processor dropped, and those that no route took. */
  filtered: number;
  unrouted: number;
  /** The most events that wait for any one target. */
  queued: number;
  targets: TargetStatus[];
  bytes: number;
  duplicates: number;
  unconverted: number;
  discarded: number;
  deadLetters: number;
  /** Those that have been neither resent nor dropped, and how many of them fail a check. */
  openDeadLetters: number;
  newDeadLetters: number;
  /** How many gaps its coverage has that have not been made good, with those that only one target has. */
  gaps: number;
  /** Those of them that nobody has accepted. */
  openGaps: number;
  /** All the time that it has spent waiting for its quota. */
  quotaWaitSeconds: number;
  lastSuccessAt: string | null;
  lastEventAt: string | null;
  /** What went wrong, and what to do next. */
  lastError: string | null;
  cause: Cause | null;
  /** Something of the last day that did not stop it. */
  warning: string | null;
  workflowUrl: string | null;
}

/** What a row needs to know beside its own workflow. */
interface Background {
  now: number;
  areWorkersThere: boolean;
  /** Those that have just shown a sign of life. Temporal lists a dead one for a minute more. */
  workers: number;
  /** Those that no replay has made good. */
  gaps?: Gap[];
  waited?: Waited;
  account?: Account;
  blindSpot?: Trouble;
}

export async function findStatus(cluster: Cluster, selector?: Selector): Promise<Status[]> {
  const devices = await selectDevices(cluster, selector);
  const rows = await statusOfAll(cluster, await connectorsOf(cluster, devices), { areAll: !selector?.length });
  return [...rows, ...devices.flatMap((device) => deviceRow(device, cluster) ?? [])];
}

/**
 * `haveAnswered` is for connectors that were read when they had just polled, however long ago that is by now. Unless
 * they `areAll`, the others are read too where a replay may have filled a gap.
 */
export async function statusOfAll(
  cluster: Cluster,
  connectors: FoundConnector[],
  { haveAnswered = false, areAll = false } = {},
): Promise<Status[]> {
  const gapsOf = ({ memo }: FoundConnector): Gap[] => memo?.coverage.gaps ?? [];
  const [areWorkersThere, workers, accounts, waits, all] = await Promise.all([
    hasWorkers(cluster),
    countWorkers(cluster.store),
    readAccounts(cluster.store),
    findQuotaWaits(cluster.dataDir),
    connectors.every((found) => gapsOf(found).length === 0) ? [] : areAll ? connectors : findConnectors(cluster),
  ]);
  const coverage = mergedCoverage(all);
  return connectors.map((found) => {
    const gaps = overlapOf(coverage.get(keyOf(found))?.gaps ?? [], gapsOf(found));
    const now = haveAnswered ? Math.min(found.memo?.dueAt ?? Infinity, Date.now()) : Date.now();
    return statusOf(found, cluster, {
      now,
      areWorkersThere,
      workers,
      gaps,
      account: accounts.of(found.device, found.member.name),
      blindSpot: accounts.blindSpot(found.device, found.member.name, found.memo),
      waited: waits(found.device, found.member.name),
    });
  });
}

/** Trouble of the device itself has no connector to speak for it. */
function deviceRow(device: FoundDevice, cluster: Cluster): Status | undefined {
  const { name, file, rejected, failure, members, removed, endedAs } = device;
  const suggest = new Suggestions(name, file, cluster.flags);
  const refusal = rejected ?? (members.length === 0 ? failure : null);
  const refused = refusal && stallOf(refusal, suggest, cluster);
  const kept = refused &&
    members.length > 0 && {
      ...refused,
      message: `Its new config does not work, so the one before it is in force: ${refused.message}`,
    };
  const stall = endedAs ? endedStall(endedAs, suggest) : kept || refused;
  const found = {
    device: name,
    tenant: device.tenant,
    member: { name: '*', workflow: 'device', removed },
    workflowId: deviceId(name),
  };
  return stall && !removed ? rowOf(found, cluster, stall) : undefined;
}

function statusOf(
  found: FoundConnector,
  cluster: Cluster,
  { now, areWorkersThere, workers, gaps = [], waited, account, blindSpot }: Background,
): Status {
  const { device, file, member, memo } = found;
  const suggest = new Suggestions(`${device}/${member.name}`, file, cluster.flags);
  const abandoned = member.removed ? undefined : asOverload(abandonment(found, areWorkersThere, suggest, now), workers);
  const failed = memo?.failure ? stallOf(memo.failure, suggest, cluster) : memo && retryOf(memo, suggest, cluster, now);
  const waiting = longWait(found, now);
  const open = openGaps(gaps);
  const doubts = open.filter(({ doubt }) => doubt);
  const undelivered = account ? deliveryTroubles(account, suggest, cluster.keyring, Date.now()) : [];
  const lost = account ? lossTroubles(account, suggest, cluster.keyring) : [];
  const ofStore = [...undelivered, ...lost, blindSpot ?? []].flat().find(({ isBlip }) => !isBlip);
  const troubles: (Trouble | false | undefined)[] = [
    // What had stopped a connector before it was parked no longer matters.
    (memo?.state === 'disabled' || memo?.state === 'stopped') && ofStore,
    abandoned && failed && { ...abandoned, nextStep: `${abandoned.nextStep} Before that: ${failed.message}` },
    abandoned,
    // A full log follows from a target that fails.
    ...undelivered.map((trouble) =>
      failed?.cause === 'storage'
        ? { ...trouble, isBlip: false, nextStep: `${trouble.nextStep} ${failed.message}` }
        : trouble,
    ),
    failed,
    quotaStall(waited, waiting?.cause === 'api', now) ?? (waiting && { ...waiting, isBlip: waiting.waitedMs < MINUTE }),
    doubtStall(doubts, suggest),
    memo?.sweepFailure && lookbackStall(messageIn(memo.sweepFailure, cluster.keyring)),
    gapStall(open, suggest, memo?.identity === INBOUND),
    ...lost,
    blindSpot,
    silence(found, suggest, now),
    memo?.state === 'running' && volumeStall(account?.streams ?? [], suggest),
  ];
  const present = troubles.filter((trouble) => !!trouble);
  const row = rowOf(found, cluster, present.find(({ isBlip }) => !isBlip) ?? present[0], { gaps, waited, account });
  return { ...row, failsCheck: row.failsCheck || ofStore !== undefined };
}

function retryOf(
  { retrying, dueAt }: ConnectorMemo,
  suggest: Suggestions,
  cluster: Cluster,
  now: number,
): Trouble | undefined {
  if (!retrying || dueAt === null) return undefined;
  const { failure, tries, since } = retrying;
  const { cause, message, nextStep } = stallOf(failure, suggest, cluster);
  const next = dueAt > now ? `the next is in ${describeDuration(dueAt - now)}` : 'the next is under way';
  const isBlip = Math.max(dueAt, now) - since < SLOW_MS && failure.kind !== 'crash' && failure.summary !== 'timed out';
  return {
    cause,
    message,
    nextStep: `${failure.kind === 'crash' ? '' : `That was try ${tries}, and ${next}. `}${nextStep}`,
    isBlip,
  };
}

function stallOf(failure: FailureReport, suggest: Suggestions, { keyring }: Cluster): Stall {
  return { message: messageIn(failure, keyring), ...diagnose(failure, suggest) };
}

function rowOf(
  { device, tenant, tags = [], member, memo, workflowId, execution }: FoundConnector,
  cluster: Cluster,
  stall?: Trouble,
  { gaps = [], waited, account }: Pick<Background, 'gaps' | 'waited' | 'account'> = {},
): Status {
  const iso = (time: number | null = null): string | null => (time === null ? null : isoTime(time));
  const { state = 'running', cursor: collectedTo = null, counts } = memo ?? {};
  const cursor = collectedTo && deliveredTo(account, collectedTo);
  const [warning] = [memo?.warning ?? [], account ? warningsIn(account) : []].flat().sort((a, b) => b.at - a.at);
  const targets = account ? targetsIn(account, cluster.keyring) : [];
  const losses = account?.losses ?? [];
  const open = openGaps(gaps).length + losses.filter(({ isAccepted }) => !isAccepted).length;
  const newDeadLetters = sumOf(account?.letters, 'unaccepted');
  const shown = stall && !stall.isBlip && (state === 'running' || state === 'done') ? 'failing' : state;
  return {
    device,
    tenant: tenant ?? null,
    tags,
    connector: member.name,
    replayOf: memo?.replayOf ?? null,
    state: shown,
    failsCheck: shown === 'failing' || newDeadLetters + open > 0,
    connection: stall?.cause === 'worker' ? null : connectionOf(memo, Date.now()),
    cursor: iso(cursor),
    lagSeconds:
      cursor === null || (state === 'done' && cursor === collectedTo)
        ? null
        : Math.max(0, Math.round((Date.now() - cursor) / SECOND)),
    collectedTo: iso(collectedTo),
    // A workflow hears of pages some seconds after the store.
    events: Math.max(counts?.events ?? 0, sumOf(account?.streams, 'next')),
    filtered: sumOf(account?.streams, 'filtered'),
    unrouted: sumOf(account?.streams, 'unrouted'),
    queued: Math.max(0, ...targets.map(({ queued }) => queued)),
    targets,
    bytes: counts?.bytes ?? 0,
    duplicates: counts?.duplicates ?? 0,
    unconverted: sumOf(account?.streams, 'unconverted'),
    discarded: sumOf(account?.readers, 'discarded'),
    deadLetters: sumOf(account?.streams, 'deadLetters'),
    openDeadLetters: sumOf(account?.letters, 'count'),
    newDeadLetters,
    gaps: gaps.length + losses.length,
    openGaps: open,
    quotaWaitSeconds: Math.round((waited?.ms ?? 0) / SECOND),
    lastSuccessAt: iso(memo?.lastSuccessAt),
    lastEventAt: iso(memo?.lastEventAt),
    lastError: stall ? oneLine(withNextStep(stall)) : null,
    cause: stall?.cause ?? null,
    warning: warning && Date.now() - warning.at < DAY ? warning.text : null,
    workflowUrl: workflowUrl(cluster, workflowId, execution?.runId) ?? null,
  };
}
