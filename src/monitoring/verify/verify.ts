// Reads a range again and compares it with what each target has. It delivers nothing, and keeps what it finds missing.
import { setTimeout as sleep } from 'node:timers/promises';
import { streamConfigOf, type Device } from '../../config/device.js';
import type { HttpContext } from '../../http/context.js';
import { DedupeFilter, ttlOf } from '../../ingest/dedupe.js';
import { Failure } from '../../model/failure.js';
import type { Page } from '../../model/page.js';
import { overlapOf } from '../../model/polling/coverage.js';
import { halvesOf } from '../../model/polling/schedule.js';
import { chunksOf, inWholeUnits, replayObstacle, withinReach } from '../../model/replay/replay.js';
import { describeWindow, HOUR, isoTime, MINUTE, overlaps, startOfUnit, type Window } from '../../model/window.js';
import { counted, describeDuration } from '../../model/wording.js';
import { withRetries } from '../../sources/live.js';
import type { Connector } from '../../sources/source.js';
import { KEPT_MS } from '../../store/history.js';
import type { Store } from '../../store/store.js';
import type { ConnectorCoverage } from '../coverage/coverage.js';
import type { Status } from '../status.js';
import { Comparison, missingOf, type Lack } from './comparison.js';
import { Findings } from './findings.js';
import { LoggedEvents } from './logged-events.js';

const MOST_HALVINGS = 8;
/** Fewer events than this may have been deleted or changed one by one. */
const LEAST_VANISHED = 10;

/** One row of `pollard verify --json`. */
export interface Verdict {
  device: string;
  connector: string;
  from: string;
  to: string;
  /** Distinct events that the API gave. Null if it could not be read. */
  found: number | null;
  /** At least so many of them are lacking from a target that they are for. Null if there is no telling. */
  missing: number | null;
  /** Of those, the ones that were never collected, and the open dead letters. */
  notCollected: number;
  deadLetters: number;
  /** Those that today's rule and pipelines drop, and those that no route takes. No target lacks them. */
  filtered: number;
  unrouted: number;
  targets: { name: string; missing: number; reasons: Partial<Record<Lack, number>> }[];
  /** Why there is no telling, or why more may be missing. */
  doubt: string | null;
}

export interface Verification {
  device: Device;
  connector: Connector;
  range: Window;
  /** The connector's row, if it has ever run. */
  status?: Status;
  coverage?: Pick<ConnectorCoverage, 'collected' | 'gaps' | 'keyedFrom' | 'undelivered' | 'streams'>;
  store: Store;
  http: HttpContext;
  /** `share` is from 0 to 1. */
  onProgress(share: number, found: number): void;
}

export async function verify(order: Verification): Promise<Verdict> {
  const { device, connector, http, coverage } = order;
  const range = rangeToRead(order);
  const { from, to } = range ?? order.range;
  const head = { device: device.name, connector: connector.name, from: isoTime(from), to: isoTime(to) };
  const nothing = {
    found: null,
    missing: null,
    notCollected: 0,
    deadLetters: 0,
    filtered: 0,
    unrouted: 0,
    targets: [],
  };
  const unknown = (doubt: string): Verdict => ({ ...head, ...nothing, doubt });
  const obstacle = obstacleTo(order);
  if (obstacle || !range) return unknown(obstacle ?? 'that range is not due to be collected yet');

  const { comparison, loggedEvents, findings } = await openComparison(order, range);
  const foundUpTo: { to: number; found: number }[] = [];
  const reading = new Reading(order, comparison);
  try {
    for (const window of windowsOf(order, range)) {
      await comparison.moveTo(window);
      await reading.read(window, (window.from - from) / (to - from));
      foundUpTo.push({ to: window.to, found: comparison.counts.found });
    }
    await comparison.finish();
  } catch (error) {
    return unknown(http.signal.aborted ? 'it was stopped' : http.secrets.scrub(Failure.from(error).message));
  }
  const { lacking, deadLetters, ...counts } = comparison.counts;
  order.onProgress(1, counts.found);
  // Without dedupe an event is known by its content alone, so one that has changed looks like one that is missing.
  if (!connector.dedupe && counts.notCollected > 0 && loggedEvents.hasUnmatched(range))
    return unknown(
      `it has no dedupe, and the API's events differ from those in the event log: ${counted(counts.notCollected, 'event')} may be missing, or may have changed`,
    );

  const targets = Array.from(comparison.targets, ([name, tally]) => ({
    name,
    missing: missingOf(tally),
    reasons: tally.lacks,
  }));
  const missing = Math.max(lacking, ...targets.map((target) => target.missing));
  const isForNoTarget =
    counts.found > 0 &&
    counts.found === counts.filtered + counts.unrouted &&
    coverage?.undelivered.some((each) => each.cause === 'no target' && overlaps(each, range));
  const doubt =
    reading.doubt ??
    describeUntraced(comparison) ??
    comparison.doubt ??
    (await whyGone(order, range, foundUpTo)) ??
    describeVanished(findings) ??
    (isForNoTarget
      ? `none of the ${counted(counts.found, 'event')} is for any target, and nobody has accepted that`
      : null);
  await findings.keep(doubt !== null);
  return {
    ...head,
    ...counts,
    missing: missing === 0 && doubt ? null : missing,
    deadLetters: Math.max(deadLetters, ...targets.map(({ reasons }) => reasons['dead letter'] ?? 0)),
    targets,
    doubt,
  };
}

/** They are cut where a collected time begins or ends, since only within such a time is a missing event a surprise. */
function windowsOf({ connector: { schedule }, coverage }: Verification, range: Window): Window[] {
  const edges = (coverage?.collected ?? [])
    .flatMap(({ from, to }) => [from, to])
    .filter((time) => range.from < time && time < range.to && startOfUnit(time, schedule.resolution) === time);
  const times = [...new Set([range.from, ...edges, range.to])].sort((a, b) => a - b);
  return times.slice(1).flatMap((to, nth) => [...chunksOf([{ from: times[nth]!, to }], schedule.windowMs, schedule)]);
}

async function openComparison(
  { device, connector, store, http, coverage }: Verification,
  range: Window,
): Promise<{ comparison: Comparison; loggedEvents: LoggedEvents; findings: Findings }> {
  const { collected = [], keyedFrom = 0, streams = [] } = coverage ?? {};
  const filter = connector.dedupe && new DedupeFilter({ store, device: device.liveName, connector, window: range });
  const loggedEvents = await LoggedEvents.open(store, streams, range, connector.schedule.windowMs, filter);
  const keptFrom = filter ? Math.max(keyedFrom, Date.now() - ttlOf(connector)) : Infinity;
  const hasKeysFor = ({ from, to }: Window): boolean =>
    from >= keptFrom || overlapOf(collected, [{ from, to: Math.min(to, keptFrom) }]).length === 0;
  const config = { ...streamConfigOf(device, connector.name), device: device.liveName };
  const targets = config.routing.targets.map(({ name }) => name);
  const findings = await Findings.open(store, loggedEvents.streams, targets, range, collected);
  const options = { store, loggedEvents, findings, config, range, hasKeysFor, signal: http.signal };
  return { comparison: await Comparison.open(options), loggedEvents, findings };
}

function describeUntraced({ untraced: { known, unknown } }: Comparison): string | undefined {
  if (unknown > 0)
    return `neither the event log nor dedupe reaches back to ${counted(unknown, 'event')}, so it is not known whether they were collected`;
  if (known === 0) return undefined;
  return `${counted(known, 'event')} that dedupe knows as collected can no longer be read in the event log, so it is not known which targets have them`;
}

function describeVanished({ vanished }: Findings): string | undefined {
  if (vanished === 0) return undefined;
  return `the API no longer gives ${counted(vanished, 'event')} that an earlier verify found missing`;
}

/** What a healthy connector has not come to yet is not missing. */
function rangeToRead({ connector: { schedule }, range, status }: Verification): Window | undefined {
  const isPolling = status?.state === 'running' || (status?.state === 'failing' && status.cause === 'missing');
  const cursor = isPolling && status.collectedTo ? Date.parse(status.collectedTo) : Infinity;
  const [whole] = withinReach(inWholeUnits([range], schedule), schedule, Date.now());
  return whole && whole.from < cursor ? { from: whole.from, to: Math.min(whole.to, cursor) } : undefined;
}

function obstacleTo({ connector: { schedule }, range, coverage }: Verification): string | undefined {
  const unseen = coverage?.undelivered.find(({ cause }) => cause === 'store not seen');
  if (unseen) return unseen.detail;
  const ageMs = Date.now() - range.from;
  const { retentionMs = Infinity } = schedule;
  if (ageMs > retentionMs) return `the API keeps ${describeDuration(retentionMs)}, and the range begins before that`;
  return replayObstacle(schedule);
}

/** An API answers for a time that it no longer holds as for one without events, which would pass for complete. */
async function whyGone(
  { device, connector, store, status, coverage }: Verification,
  range: Window,
  foundUpTo: { to: number; found: number }[],
): Promise<string | undefined> {
  const [gone] = overlapOf(coverage?.gaps.filter(({ isGone }) => isGone) ?? [], [range]);
  if (gone) return `the API's retention had passed ${describeWindow(gone)} UTC before it was read`;
  const size = range.from > Date.now() - KEPT_MS[MINUTE]! ? MINUTE : HOUR;
  const slots = await store.history.slots({ device: device.liveName, connector: connector.name }, size, range);
  const cursor = Date.parse(status?.collectedTo ?? '');
  // The retention takes the oldest events first, so each beginning of the range is compared. Events are counted at
  // the middle of their window, which may lie half a window before them.
  for (const { to, found } of foundUpTo) {
    const limit = to >= cursor ? Infinity : to - connector.schedule.windowMs / 2 - size;
    const collected = slots.reduce(
      (sum, { start, events }) => sum + (start >= range.from && start <= limit ? events : 0),
      0,
    );
    const least = to === range.to && found === 0 ? 1 : LEAST_VANISHED;
    if (found < collected / 2 && collected - found >= least) {
      const span = describeWindow({ from: range.from, to });
      return `the API now has ${counted(found, 'event')} for ${span} UTC, where ${collected.toLocaleString('en-US')} were collected, so its retention may have passed that time`;
    }
  }
  return undefined;
}

class Reading {
  /** What the API has said against the end of a window. */
  doubt?: string;

  constructor(
    private readonly order: Verification,
    private readonly comparison: Comparison,
  ) {}

  async read(window: Window, share: number, depth = 0): Promise<void> {
    const { connector, http } = this.order;
    const pagesAfter = (after?: Page): AsyncIterable<Page> =>
      connector.source.read({ window, position: after?.position ?? null, isAwaited: true, isRepeat: true }, http);
    let count = 0;
    let doubt: string | undefined;
    for await (const page of withRetries(pagesAfter, connector.schedule.retry, http.signal)) {
      await this.comparison.add(page, window);
      count += page.events.length;
      doubt ??= page.doubt?.text;
      this.order.onProgress(share, this.comparison.counts.found);
      if (page.pauseMs) await sleep(page.pauseMs, undefined, { signal: http.signal });
    }
    if (!doubt) return;
    // An API that caps its answers may give the rest for a shorter window.
    const halves = count > 0 && !this.doubt && depth < MOST_HALVINGS ? halvesOf(window, connector.schedule) : undefined;
    if (!halves) this.doubt ??= `in ${describeWindow(window)} UTC, ${doubt}`;
    for (const half of halves ?? []) await this.read(half, share, depth + 1);
  }
}

const LACKS: Record<Lack, string> = {
  'not collected': 'never collected',
  queued: 'still queued',
  'dead letter': 'in open dead letters',
  discarded: 'discarded by it',
  damaged: 'damaged in the event log',
  'not in the config': 'collected while it was not in the config',
  'not sent': 'not sent to it by the config of the time, or dropped as dead letters',
};

export function describeVerdict({ found, missing, filtered, unrouted, targets, doubt, from, to }: Verdict): string {
  if (missing === null) return `Cannot tell: ${doubt?.replace(/\.$/, '')}.`;
  const span = `${describeWindow({ from: Date.parse(from), to: Date.parse(to) })} UTC`;
  const events = `${counted(found!, 'event')} that the API has for ${span}`;
  if (found === 0) return `The API has no events for ${span}, so there is nothing to compare.`;
  const figure = (count: number): string => count.toLocaleString('en-US');
  const lacking = targets
    .filter((target) => target.missing > 0)
    .map(({ name, missing: count, reasons }) => {
      const parts = Object.entries(reasons).map(([lack, each]) => `${figure(each)} ${LACKS[lack as Lack]}`);
      return `The target "${name}" lacks ${figure(count)}: ${parts.join('; ')}.`;
    });
  const none = `${unrouted > 0 ? 'No' : 'Complete: no'} target lacks any of the ${events}.`;
  return [
    missing > 0 ? `Missing: ${figure(missing)} of the ${events}.` : none,
    ...lacking,
    unrouted > 0 ? `No route takes ${figure(unrouted)} of them.` : [],
    filtered > 0 ? `A rule or a pipeline drops ${figure(filtered)} of them.` : [],
    doubt ? `There may be more: ${doubt}.` : [],
  ]
    .flat()
    .join(' ');
}
