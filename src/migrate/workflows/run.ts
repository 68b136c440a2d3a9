// Reads a workflow's run as data. A query would replay its history, which only the code that wrote it can do.
import {
  isGrpcServiceError,
  WorkflowNotFoundError,
  type Client,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { arrayFromPayloads, defaultPayloadConverter, mapFromPayloads, type Payload } from '@temporalio/common';
import { describeWorkflow } from '../../activities/workflow-lookup.js';
import { EARLIER_QUEUES, type Message } from '../../model/format.js';

/** gRPC's. */
const NOT_FOUND: number = 5;

/** `at` is the number of an event in the history. */
export interface Received extends Message {
  at: number;
  /** What an update was answered with. */
  answer?: unknown;
}

/** An activity, or a child workflow. */
export interface Call {
  at: number;
  name: string;
  args: unknown[];
  child?: string;
  endedAt?: number;
  /** Its result, or the details of its failure. */
  result?: unknown;
  /** The last one, if it had not ended. */
  heartbeat?: unknown;
}

export interface Run {
  workflowId: string;
  runId: string;
  type: string;
  isRunning: boolean;
  args: unknown[];
  memo: Record<string, unknown>;
  /** Signals and updates. */
  messages: Received[];
  calls: Call[];
  published: { at: number; memo: Record<string, unknown> }[];
  /** The workflow has seen the events before this one. */
  seenTo: number;
  /** It has seen those before this one, and was then waiting for no call and no signal of its own. */
  idleAt: number;
}

/** What the workflow that replaces a run begins with. */
export interface Restart {
  args: unknown[];
  memo?: Record<string, unknown>;
  /** Those that the run had not acted on. */
  messages?: Message[];
}

/** The latest run of a workflow, if an earlier release has started it. */
export async function describeEarlier(
  client: Client,
  workflowId: string,
): Promise<WorkflowExecutionDescription | undefined> {
  const description = await describeWorkflow(client, workflowId);
  return description && EARLIER_QUEUES.includes(description.taskQueue) ? description : undefined;
}

export async function readRun(client: Client, workflowId: string): Promise<Run | undefined> {
  const description = await describeEarlier(client, workflowId);
  if (!description) return undefined;
  const { runId, type, status, memo = {}, raw } = description;
  const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  const run = { workflowId, runId, type, isRunning: status.name === 'RUNNING', memo, ...readEvents(events ?? []) };
  for (const { activityId, heartbeatDetails } of raw.pendingActivities ?? []) {
    const scheduled = events?.find((event) => event.activityTaskScheduledEventAttributes?.activityId === activityId);
    const call = run.calls.find(({ at }) => at === Number(scheduled?.eventId));
    if (call) call.heartbeat = valuesOf(heartbeatDetails)[0];
  }
  return run;
}

export async function firstArgumentOf(client: Client, workflowId: string): Promise<unknown> {
  try {
    return readEvents((await client.workflow.getHandle(workflowId).fetchHistory()).events ?? []).args[0];
  } catch (error) {
    if (isGrpcServiceError(error) ? error.code === NOT_FOUND : error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

type Events = NonNullable<Awaited<ReturnType<ReturnType<Client['workflow']['getHandle']>['fetchHistory']>>['events']>;

export function readEvents(events: Events): Omit<Run, 'workflowId' | 'runId' | 'type' | 'isRunning' | 'memo'> {
  const run: ReturnType<typeof readEvents> = { args: [], messages: [], calls: [], published: [], seenTo: 0, idleAt: 0 };
  const calls = new Map<number, Call>();
  /** When each wait began and ended. */
  const waits = new Map<number, number>();
  const tasks: { from: number; to: number }[] = [];

  for (const event of events) {
    const at = Number(event.eventId);
    const started = event.workflowExecutionStartedEventAttributes;
    if (started) {
      run.args = valuesOf(started.input);
      const carried = (fieldsOf(started.memo).messages ?? []) as Message[];
      run.messages.push(...carried.map((message) => ({ ...message, at })));
    }

    const signal = event.workflowExecutionSignaledEventAttributes;
    if (signal) run.messages.push({ at, name: signal.signalName!, payload: valuesOf(signal.input)[0] });
    const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest?.input;
    if (update) run.messages.push({ at, name: update.name!, payload: valuesOf(update.args)[0] });
    const answered = event.workflowExecutionUpdateCompletedEventAttributes;
    const asked = answered && run.messages.find((message) => message.at === Number(answered.acceptedEventId));
    if (asked) asked.answer = valuesOf(answered.outcome?.success)[0];

    const modified = event.workflowPropertiesModifiedEventAttributes;
    if (modified) run.published.push({ at, memo: fieldsOf(modified.upsertedMemo) });

    const activity = event.activityTaskScheduledEventAttributes;
    if (activity) calls.set(at, { at, name: activity.activityType!.name!, args: valuesOf(activity.input) });
    const child = event.startChildWorkflowExecutionInitiatedEventAttributes;
    if (child)
      calls.set(at, { at, name: child.workflowType!.name!, args: valuesOf(child.input), child: child.workflowId! });
    if (activity ?? child ?? event.signalExternalWorkflowExecutionInitiatedEventAttributes) waits.set(at, Infinity);

    const end = endOf(event);
    if (end && calls.has(end.of)) Object.assign(calls.get(end.of)!, { endedAt: at, result: end.result });
    const reply = event.childWorkflowExecutionStartedEventAttributes ?? signalReplyOf(event);
    const waited = reply ? Number(reply.initiatedEventId) : end?.of;
    if (waited !== undefined) waits.set(waited, Math.min(waits.get(waited) ?? at, at));

    const task = event.workflowTaskCompletedEventAttributes;
    if (task) tasks.push({ from: Number(task.startedEventId), to: Infinity });
    if (event.workflowTaskStartedEventAttributes && tasks.at(-1)?.to === Infinity) tasks.at(-1)!.to = at;
  }

  const spans = [...waits];
  const idle = tasks.findLast(({ from, to }) => spans.every(([began, ended]) => began > to || ended < from));
  return { ...run, calls: [...calls.values()], seenTo: tasks.at(-1)?.from ?? 0, idleAt: idle?.from ?? 0 };
}

function signalReplyOf(event: Events[number]): { initiatedEventId?: unknown } | null | undefined {
  return (
    event.externalWorkflowExecutionSignaledEventAttributes ?? event.signalExternalWorkflowExecutionFailedEventAttributes
  );
}

function endOf(event: Events[number]): { of: number; result?: unknown } | undefined {
  const done = event.activityTaskCompletedEventAttributes;
  if (done) return { of: Number(done.scheduledEventId), result: valuesOf(done.result)[0] };
  const failed = event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes;
  if (failed) {
    const { applicationFailureInfo, timeoutFailureInfo } = failed.failure ?? {};
    const details = applicationFailureInfo?.details ?? timeoutFailureInfo?.lastHeartbeatDetails;
    return { of: Number(failed.scheduledEventId), result: valuesOf(details)[0] };
  }
  const cancelled = event.activityTaskCanceledEventAttributes;
  if (cancelled) return { of: Number(cancelled.scheduledEventId) };
  const child = event.childWorkflowExecutionCompletedEventAttributes;
  if (child) return { of: Number(child.initiatedEventId), result: valuesOf(child.result)[0] };
  const lost =
    event.startChildWorkflowExecutionFailedEventAttributes ??
    event.childWorkflowExecutionCanceledEventAttributes ??
    event.childWorkflowExecutionTerminatedEventAttributes;
  return lost ? { of: Number(lost.initiatedEventId) } : undefined;
}

function valuesOf(given?: { payloads?: Payload[] | null } | null): unknown[] {
  // A signal that was typed by hand may hold anything.
  try {
    return arrayFromPayloads(defaultPayloadConverter, given?.payloads);
  } catch {
    return [];
  }
}

function fieldsOf(memo?: { fields?: Record<string, Payload> | null } | null): Record<string, unknown> {
  return mapFromPayloads(defaultPayloadConverter, memo?.fields) ?? {};
}
