import { continueAsNew, uuid4, workflowInfo } from '@temporalio/workflow';
import { doubtsIn, withoutDoubts } from '../model/coverage.js';
import type { FailureReport } from '../model/failure.js';
import { recordFetch } from '../model/fetched.js';
import { inheritedPoller } from '../model/inheritance.js';
import type { Assignment } from '../model/plan.js';
import {
  backlogOf,
  beginPoll,
  dropPosition,
  endPoll,
  hurry,
  moveCursor,
  nextPass,
  requestPoll,
  type Poll,
  type Poller,
} from '../model/poller.js';
import { phaseOf } from '../model/schedule.js';
import type { ConnectorMemo } from '../model/status.js';
import { afterWatch, countQuietPoll, isQuiet, requireOwnPoll } from '../model/watch.js';
import { configRefOf, Inbox, newControls, obey, parkedAs, type Command, type Controls } from './controls.js';
import { fetchPages, type Lead } from './fetch.js';
import { isHistoryLong } from './history.js';
import { report } from './report.js';
import { outlastingCancel } from './signals.js';
import { isCurrent } from './version.js';
import { leaveToWatcher } from './watch.js';

interface State {
  version: 1;
  controls: Controls;
  poller: Poller;
  answered: string | null;
}

/**
 * Polls one connector, window after window, and holds its cursor. It never closes, because Temporal deletes closed
 * workflows and the cursor would go with it: a stop parks it.
 */
export function connector(start: Assignment | State): Promise<never> {
  const state = 'version' in start ? start : firstState(start);
  const inbox = new Inbox(state, 'version' in start ? undefined : start);

  return outlastingCancel('To park it, use `pollard stop`', async () => {
    for (;;) {
      if (isCurrent()) Object.assign(state.poller, { version: 2, phase: phaseOf(workflowInfo().workflowId) });
      for (const command of inbox.take()) carryOut(command, state);
      inbox.publish(memoOf(state));
      if (isHistoryLong()) await continueAsNew<typeof connector>(state);

      if (parkedAs(state.controls)) await inbox.restUntil(null);
      else if (isQuiet(state.poller, state.controls.assignment.plan.schedule)) await restWatched(state, inbox);
      else if (Date.now() < state.poller.dueAt) await inbox.restUntil(state.poller.dueAt);
      else await inbox.interruptibly(() => step(state));
    }
  });
}

function firstState(assignment: Assignment): State {
  const before = assignment.inherited?.state as State | undefined;
  const poller = before?.poller ?? inheritedPoller(assignment, Date.now());
  return { version: 1, controls: newControls(assignment, before?.controls), poller, answered: null };
}

/** Sleeps through the polls that bring nothing, and goes on with the first that does. */
async function restWatched(state: State, inbox: Inbox): Promise<void> {
  const { assignment } = state.controls;
  requireOwnPoll(state.poller);
  const ended = await leaveToWatcher({ assignment, poller: state.poller, memo: memoOf(state) }, inbox);
  if (!ended) return;
  const { handback, taskQueue } = ended;
  state.poller = afterWatch(state.poller, handback, assignment.plan.schedule);
  if (!('poller' in handback)) return;

  if (handback.failed) {
    state.poller.quietPolls = 0;
    await step(state, { failed: handback.failed });
  } else if (handback.hasPages && inbox.isEmpty) {
    inbox.publish(memoOf(state));
    await inbox.interruptibly(() => step(state, { taskQueue }));
  }
}

/** Takes the poll one fetch further, beginning or ending it as needed. */
async function step(state: State, lead?: Lead): Promise<void> {
  const { poller, controls } = state;
  const { device, plan } = controls.assignment;
  const { schedule } = plan;
  const poll = poller.poll ?? beginPoll(poller, schedule, Date.now());
  const pass = nextPass(poller, poll, schedule, uuid4);
  if (!pass) return finish(state, poll);

  const input = {
    device,
    connector: plan.name,
    config: configRefOf(controls.assignment),
    stream: workflowInfo().workflowId,
    pass,
    maxPages: schedule.maxPages && schedule.maxPages - poll.pages,
    backlog: backlogOf(poller, poll, schedule),
    request: poll.request,
    isRepeat: pass.sweeping,
  };
  const result = await fetchPages(input, lead);
  const failure = recordFetch(poller, poll, pass, result, schedule, Date.now());
  if (failure) finish(state, poll, { ...failure, atStoredCursor: schedule.persistent && !!pass.progress.position });
  else if (!nextPass(poller, poll, schedule, uuid4)) finish(state, poll);
}

function finish(state: State, poll: Poll, failure?: FailureReport): void {
  const { poller, controls } = state;
  const { device, plan, file } = controls.assignment;
  const now = Date.now();
  endPoll(poller, poll, plan.schedule, now, failure);
  if (poller.version) countQuietPoll(poller, poll);
  state.answered = poll.request ?? state.answered;

  const { span: window, counts, pages, ending, expired, sweepFailure, warning } = poll;
  const doubts = doubtsIn(poller.coverage).filter(({ to }) => window && to > window.from);
  report.poll({
    device,
    connector: plan.name,
    file,
    window,
    counts,
    pages,
    ending,
    gaps: [...(expired ? [expired] : []), ...doubts],
    failure,
    sweepFailure,
    warning,
    durationMs: now - poll.beganAt,
    nextPollInMs: poller.dueAt - now,
  });
}

function carryOut(command: Command, { controls, poller }: State): void {
  const before = controls.assignment;
  obey(controls, command);
  requireOwnPoll(poller);
  const { plan } = controls.assignment;
  const now = Date.now();

  if (command.name === 'cursor') moveCursor(poller, command.move, plan.schedule, now);
  if (command.name === 'assign') reassign(poller, before, controls.assignment, now);
  if (command.name === 'allow' && poller.pass) poller.pass.allowedAfter = poller.pass.progress.pages;
  if (command.name === 'restart' && poller.pass) poller.pass.refusedAfter = undefined;

  // Whoever does one of these has probably fixed something. Only a restart overrules a wait that the API asked for.
  if (command.name === 'restart' || (command.name === 'enable' && !poller.version))
    poller.dueAt = Math.min(poller.dueAt, now);
  else if (command.name === 'enable' || command.name === 'allow') hurry(poller, now);
}

function reassign(poller: Poller, before: Assignment, { plan, config, request }: Assignment, now: number): void {
  if (plan.identity !== before.plan.identity) dropPosition(poller);
  if (poller.pass) poller.pass.request ??= plan.former?.request;
  if (plan.schedule.trustsTotals === false) poller.coverage = withoutDoubts(poller.coverage, 'total');
  if (config.revision !== before.config.revision)
    Object.assign(poller, { sweepFailure: undefined, warning: undefined });

  if (request) requestPoll(poller, plan.schedule, request, now);
  if (config.revision !== before.config.revision || poller.failure) hurry(poller, now);
}

function memoOf({ controls, poller, answered }: State): ConnectorMemo {
  const { cursor, counts, coverage, lastSuccessAt, lastEventAt, failure, failedPolls, pass } = poller;
  const { identity, endpoint, schedule } = controls.assignment.plan;
  const parked = parkedAs(controls);
  return {
    version: 1,
    state: parked ?? (failure ? 'failing' : 'running'),
    identity,
    endpoint,
    cursor,
    position: pass && !pass.sweeping ? pass.progress.position : poller.position,
    counts,
    coverage,
    runningSince: controls.runningSince,
    dueAt: parked ? null : poller.dueAt || controls.runningSince,
    lastSuccessAt,
    lastEventAt,
    failure,
    failedPolls,
    failingSince: poller.failingSince,
    retrying: poller.retrying,
    sweepFailure: poller.sweepFailure,
    warning: poller.warning,
    expectEventsWithinMs: schedule.expectEventsWithinMs,
    answered,
    commands: controls.commands,
  };
}
