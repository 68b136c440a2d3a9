import {
  executeChild,
  isCancellation,
  proxyActivities,
  proxyLocalActivities,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { chunkId, WORKFLOW_TASK_TIMEOUT } from '../model/ids.js';
import type { Assignment } from '../model/plan.js';
import { doubtsIn, withoutDoubts } from '../model/polling/coverage.js';
import type { FetchInput } from '../model/polling/pass.js';
import { addCounts, NO_COUNTS } from '../model/polling/progress.js';
import {
  beginRound,
  newReplay,
  pending,
  recordChunk,
  retryDoubts,
  takeChunk,
  turnOnDedupe,
  want,
  type Chunk,
  type ChunkResult,
  type ChunkRules,
  type Replay,
} from '../model/replay/replay.js';
import {
  abandonAll,
  allOf,
  cancelOrder,
  endOrders,
  forgetWhatWasRead,
  progressOf,
  takeOrder,
  takeRepaired,
  type Replays,
  type TargetReplay,
} from '../model/replay/replays.js';
import type { ConnectorMemo } from '../model/status.js';
import { DAY, describeWindow, overlaps, SECOND } from '../model/window.js';
import { configRefOf, Inbox, newControls, obey, parkedAs, type Command, type Controls } from './controls.js';
import { continueWithMemo, isHistoryLong } from './history.js';
import type { chunk as chunkWorkflow } from './replay-chunk.js';
import { report } from './report.js';
import { outlastingCancel } from './signals.js';

const { nextCronTime } = proxyLocalActivities<Activities>({ startToCloseTimeout: '1m' });
const { removeLosses, forgetReplayKeys } = proxyActivities<Activities>({
  startToCloseTimeout: '1h',
  heartbeatTimeout: '5s',
});

interface State extends Replays {
  version: 1;
  controls: Controls;
  answered: string | null;
  /** When to forget the dedupe keys of the replays for one target. Until then, a repeated command may resume them. */
  keysUntil?: number;
}

/**
 * Reads a past range for one connector, a few chunks at a time, and holds what is done. Like a connector it never
 * closes: when nothing is pending it parks, until the range is widened.
 */
export function replay(start: Assignment | State): Promise<never> {
  const state = 'version' in start ? start : firstState(start);
  const inbox = new Inbox(state, 'version' in start ? undefined : start);

  return outlastingCancel('To end it, use `pollard stop`', async () => {
    for (;;) {
      for (const command of inbox.take()) await carryOut(command, state);
      inbox.publish(memoOf(state));
      if (!inbox.isEmpty) continue;
      if (isHistoryLong()) await continueWithMemo<typeof replay>(state);

      const dueAt = dueAtOf(state);
      const due = allOf(state).filter((each) => (each.dueAt ?? Infinity) <= Date.now());
      // A command may be waiting for it.
      const next = due.find(({ run }) => run?.request) ?? due[0];
      if (dueAt === null && state.keysUntil && Date.now() >= state.keysUntil) await forgetKeys(state);
      else if (dueAt === null || !next) await inbox.restUntil(dueAt ?? state.keysUntil ?? null);
      else if (await inbox.interruptibly(() => readChunks(state, next, inbox))) await finish(state, next);
    }
  });
}

function firstState(assignment: Assignment): State {
  const { state, memo } = assignment.inherited ?? {};
  const before = state as State | undefined;
  const progress = before?.replay ?? { ...newReplay(), ...(memo && { coverage: memo.coverage, counts: memo.counts }) };
  const controls = newControls(assignment, before?.controls);
  return { ...before, version: 1, controls, replay: progress, answered: null };
}

function dueAtOf(state: State): number | null {
  const times = parkedAs(state.controls) ? [] : allOf(state).flatMap(({ dueAt }) => dueAt ?? []);
  return times.length > 0 ? Math.min(...times) : null;
}

async function forgetKeys(state: State): Promise<void> {
  const { device, plan } = state.controls.assignment;
  const isNeeded = state.forTargets?.some((each) => pending(each).length + doubtsIn(each.coverage).length > 0);
  if (!isNeeded) await forgetReplayKeys(device, plan);
  state.keysUntil = undefined;
}

/** Keeps the lanes busy. Resolves once they are all idle, with whether that is because the round is complete. */
async function readChunks(state: State, progress: Replay | TargetReplay, inbox: Inbox): Promise<boolean> {
  const { controls } = state;
  const only = 'target' in progress ? { target: progress.target, keys: progress.keys } : undefined;
  const { schedule, replay: plan } = controls.assignment.plan;
  const round = progress.run ?? beginRound(progress, schedule, Date.now());
  const lanes = new Map<number, Promise<void>>();
  const mayGoOn = (): boolean => inbox.isEmpty && !isHistoryLong();

  for (let publishedAt = 0; ;) {
    for (let next; mayGoOn() && (next = takeChunk(progress, round, plan!, schedule, [...lanes.keys()], uuid4));) {
      const chunk = next;
      const rules = { schedule, narrowing: progress.narrowing };
      const ended = readChunk(chunk, { request: round.request, only }, rules, controls.assignment).then((result) => {
        recordChunk(progress, round, chunk, result, { schedule, chunkMs: plan!.chunkMs }, Date.now());
        endOrders(progress, Date.now());
        lanes.delete(chunk.lane);
      });
      lanes.set(chunk.lane, ended);
    }
    if (lanes.size === 0) return mayGoOn();
    if (Date.now() - publishedAt >= SECOND) {
      inbox.publish(memoOf(state));
      publishedAt = Date.now();
    }
    await Promise.race(lanes.values());
  }
}

async function readChunk(
  { pass, lane, stuck }: Chunk,
  purpose: Pick<FetchInput, 'request' | 'only'>,
  rules: ChunkRules,
  assignment: Assignment,
): Promise<ChunkResult> {
  const { device, plan } = assignment;
  const input = {
    device,
    connector: plan.name,
    config: configRefOf(assignment),
    stream: `${workflowInfo().workflowId}#${lane}`,
    pass,
    ...purpose,
    // `pollard replay` has sent them itself, from the data dir that it was given.
    resendsLetters: !plan.replay!.isAdditive,
  };
  try {
    return await executeChild<typeof chunkWorkflow>('chunk', {
      workflowId: chunkId(device, plan.name, pass.window),
      args: [input, stuck, rules],
      staticSummary: describeWindow(pass.window),
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    });
  } catch (error) {
    return isCancellation(error)
      ? { pass }
      : { pass, failure: { kind: 'internal', summary: "the chunk's workflow was ended from outside" } };
  }
}

async function finish(state: State, progress: Replay | TargetReplay): Promise<void> {
  const { controls } = state;
  const { beganAt, request, tried, counts, pages } = progress.run!;
  if ('target' in progress) await finishForTarget(state, progress);
  progress.run = null;
  endOrders(progress, Date.now());
  state.answered = request ?? state.answered;
  progress.dueAt = await nextRoundAt(state, progress, Date.now() + controls.assignment.plan.replay!.intervalMs);
  report.poll({
    device: controls.assignment.device,
    connector: controls.assignment.plan.name,
    window: tried[0] ? { from: tried[0].from, to: tried.at(-1)!.to } : null,
    counts,
    pages,
    failure: progress.failure ?? undefined,
    file: controls.assignment.file,
    gaps: progress.coverage.gaps.filter((gap) => gap.doubt && tried.some((range) => overlaps(range, gap))),
    warning: progress.warning && progress.warning.at >= beganAt ? progress.warning.text : undefined,
    durationMs: Date.now() - beganAt,
    nextPollInMs: (progress.dueAt ?? Date.now()) - Date.now(),
  });
}

async function finishForTarget(state: State, progress: TargetReplay): Promise<void> {
  const repaired = takeRepaired(progress);
  if (repaired.length > 0) await removeLosses(repaired);
  state.keysUntil = Date.now() + DAY;
  // No coverage shows it.
  const [doubt] = doubtsIn(progress.coverage);
  const text = doubt && `The replay for "${progress.target}" has left ${describeWindow(doubt)} UTC in doubt.`;
  if (text) progress.warning = { text, at: Date.now() };
}

async function nextRoundAt({ controls }: State, progress: Replay, withoutCron: number): Promise<number | null> {
  const { cron } = controls.assignment.plan.replay!;
  if (pending(progress).length === 0) return null;
  return cron ? nextCronTime(cron.pattern, cron.timezone) : withoutCron;
}

async function carryOut(command: Command, state: State): Promise<void> {
  const { controls } = state;
  const { assignment: before, isStopped } = controls;
  obey(controls, command);
  if (command.name === 'accept') return;
  const { plan, request } = controls.assignment;

  if (command.name === 'cursor' && 'reset' in command.move)
    Object.assign(state, { replay: { ...newReplay(), wanted: state.replay.wanted }, forTargets: undefined });
  for (const progress of allOf(state)) {
    if (plan.identity !== before.plan.identity) forgetWhatWasRead(progress);
    if (plan.schedule.deduplicated && !before.plan.schedule.deduplicated) turnOnDedupe(progress);
    if (plan.schedule.trustsTotals === false && !plan.replay!.isAdditive)
      progress.coverage = withoutDoubts(progress.coverage, 'total');
    if (command.name === 'restart') retryDoubts(progress);
    for (const { pass } of progress.saved) {
      if (command.name === 'allow') pass.allowedAfter = pass.progress.pages;
      if (command.name === 'restart') Object.assign(pass, { refusedAfter: undefined, notBefore: undefined });
    }
  }
  if (command.name === 'cancel') cancelOrder(state, command.order, Date.now());
  const ordered = command.name === 'assign' ? assign(state, isStopped) : undefined;

  for (const progress of allOf(state)) {
    if (progress === ordered) beginRound(progress, plan.schedule, Date.now(), request!.id);
    else if (progress.run) beginRound(progress, plan.schedule, Date.now(), progress.run.request);
    else if (command.name === 'restart' || command.name === 'allow') progress.dueAt = Date.now();
    else progress.dueAt = await nextRoundAt(state, progress, Date.now());
    endOrders(progress, Date.now());
  }
}

/** Returns the replay that has been given an order, if one has. */
function assign(state: State, wasStopped: boolean): Replay | undefined {
  const { plan: connector, request, resume } = state.controls.assignment;
  const { schedule, replay: plan } = connector;
  if (wasStopped && resume && plan!.isAdditive) {
    abandonAll(state);
    if (state.forTargets) state.keysUntil = Date.now() + DAY;
  }
  if (request && plan!.ranges.length > 0) return takeOrder(state, plan!, schedule, request);
  // An order for other connectors of the device, or a config that comes again with no order.
  state.answered = request?.id ?? state.answered;
  const isCancelled = state.replay.orders?.at(-1)?.end?.isCancelled;
  if (plan!.target === undefined && !isCancelled) want(state.replay, plan!, schedule, plan!.isAdditive);
  return undefined;
}

function memoOf(state: State): ConnectorMemo {
  const { controls, answered } = state;
  const { wanted, coverage } = state.replay;
  const { identity, replay: plan } = controls.assignment.plan;
  const all = allOf(state);
  const unfinished = all.filter((each) => pending(each).length > 0);
  const failure = unfinished.find((each) => each.failure)?.failure ?? null;
  const latest = (time: 'lastSuccessAt' | 'lastEventAt'): number | null =>
    Math.max(...all.map((each) => each[time] ?? 0)) || null;
  return {
    version: 1,
    state: parkedAs(controls) ?? (unfinished.length === 0 ? 'done' : failure ? 'failing' : 'running'),
    identity,
    cursor: unfinished[0] ? pending(unfinished[0])[0]!.from : (wanted.at(-1)?.to ?? null),
    position: null,
    counts: all.reduce((sum, { counts }) => addCounts(sum, counts), NO_COUNTS),
    coverage,
    runningSince: controls.runningSince,
    dueAt: dueAtOf(state),
    lastSuccessAt: latest('lastSuccessAt'),
    lastEventAt: latest('lastEventAt'),
    failure,
    failedPolls: 0,
    warning: all.find((each) => each.warning)?.warning,
    answered,
    commands: controls.commands,
    accepted: controls.accepted,
    replayOf: plan!.subject,
    orders: all.flatMap((each) => progressOf(each, parkedAs(controls) !== null)).sort((a, b) => b.at - a.at),
  };
}
