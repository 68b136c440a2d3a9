// What Temporal knows of workflows, with no worker alive: their memos, and what each is waiting for.
import type { WorkflowExecutionDescription, WorkflowExecutionInfo } from '@temporalio/client';
import pLimit from 'p-limit';
import { readIdleHeartbeat, statusesIn, type FoundHeartbeat } from '../activities/idle-polling/heartbeat.js';
import { unlessMissing } from '../activities/workflow-lookup.js';
import { IS_CURRENT } from '../model/format.js';
import { advancedTo } from '../model/polling/idle-polling.js';
import type { ConnectorMemo } from '../model/status.js';
import type { Cluster } from './cluster.js';

const AT_ONCE = 16;
/** A workflow task that has failed this often fails by itself, and not with its workers. */
const HOPELESS_ATTEMPTS = 4;
/** Up to this many are described one by one, which is exact. More come from one listing, which may lag by a moment. */
const MOST_DESCRIBED = 50;
/** The embedded server lists only a few thousand a second, so beyond this many the idle pollers are asked first. */
const MOST_LISTED = 500;
/** A description costs about as much as this many rows of a listing. */
const ROWS_A_DESCRIPTION = 5;

export const HAS_ENDED = `${IS_CURRENT} AND ExecutionStatus IN ("Terminated", "Canceled", "Failed", "TimedOut")`;

export interface Execution {
  memo: Record<string, unknown>;
  runId?: string;
  startedAt: number;
  /** How it has ended, if it has: someone terminated it, or Temporal did. */
  endedAs?: string;
  /** Its workflow task fails again and again. One that only times out is the fault of slow workers. */
  isBroken?: boolean;
  /** Absent where it comes from a listing. */
  pending?: Pick<WorkflowExecutionDescription['raw'], 'pendingActivities' | 'pendingChildren' | 'pendingWorkflowTask'>;
}

function executionOf({
  memo = {},
  runId,
  startTime,
  status,
}: Pick<WorkflowExecutionInfo, 'memo' | 'runId' | 'startTime' | 'status'>): Execution {
  const isEnded = status.name !== 'RUNNING' && status.name !== 'CONTINUED_AS_NEW';
  return {
    memo,
    runId,
    startedAt: startTime.getTime(),
    endedAs: isEnded ? status.name.toLowerCase().replace('_', ' ') : undefined,
  };
}

export async function describe(cluster: Cluster, workflowId: string): Promise<Execution | undefined> {
  return new IdleMemos(cluster).addTo(await describeAlone(cluster, workflowId));
}

/** Brings the memos of idle connectors up to date. It asks once for each idle poller. */
class IdleMemos {
  readonly #heartbeats = new Map<string, Promise<FoundHeartbeat>>();

  constructor(private readonly cluster: Cluster) {}

  async addTo(execution?: Execution): Promise<Execution | undefined> {
    const status = execution?.memo.status as ConnectorMemo | undefined;
    if (!execution || execution.endedAs || !status?.watch) return execution;
    const { id, watcher: idlePoller } = status.watch;
    if (!this.#heartbeats.has(idlePoller))
      this.#heartbeats.set(idlePoller, readIdleHeartbeat(this.cluster.client, idlePoller));
    const progress = (await this.#heartbeats.get(idlePoller)!).sightings[id];
    if (!progress) return execution;
    return { ...execution, memo: { ...execution.memo, status: { ...status, ...advancedTo(status, progress) } } };
  }
}

async function describeAlone({ client }: Cluster, workflowId: string): Promise<Execution | undefined> {
  try {
    const description = await client.workflow.getHandle(workflowId).describe();
    const isRepeated = (description.raw.pendingWorkflowTask?.attempt ?? 0) >= HOPELESS_ATTEMPTS;
    const isBroken = isRepeated && (await hasFailedTask(client, workflowId));
    return { ...executionOf(description), isBroken, pending: description.raw };
  } catch (error) {
    return unlessMissing(error);
  }
}

async function hasFailedTask(client: Cluster['client'], workflowId: string): Promise<boolean> {
  const { history } = await client.workflowService.getWorkflowExecutionHistoryReverse({
    namespace: client.options.namespace,
    execution: { workflowId },
    maximumPageSize: 50,
  });
  const last = history?.events?.find(
    (event) => event.workflowTaskFailedEventAttributes ?? event.workflowTaskTimedOutEventAttributes,
  );
  return Boolean(last?.workflowTaskFailedEventAttributes);
}

/** The running executions that `query` finds, and the ids of the others. */
export async function list({ client }: Cluster, query: string): Promise<Map<string, Execution | undefined>> {
  const found = new Map<string, Execution | undefined>();
  for await (const info of client.workflow.list({ query, pageSize: 1000 }))
    found.set(info.workflowId, info.status.name === 'RUNNING' ? executionOf(info) : found.get(info.workflowId));
  return found;
}

/** The connectors that are in idle loops, by workflow id, from the heartbeats alone. */
export async function listIdle(cluster: Cluster): Promise<Map<string, Execution>> {
  const [idlePollers, ended] = await Promise.all([
    list(cluster, 'WorkflowType = "watcher" AND ExecutionStatus = "Running"'),
    // An idle loop does not notice that its workflow has been terminated.
    list(cluster, `WorkflowType = "connector" AND ${HAS_ENDED}`),
  ]);
  const heartbeats = await Promise.all(
    Array.from(idlePollers.keys(), (idlePoller) => readIdleHeartbeat(cluster.client, idlePoller)),
  );
  const found = new Map<string, Execution>();
  for (const heartbeat of heartbeats.filter(({ isLive }) => isLive)) {
    for (const [id, status] of statusesIn(heartbeat)) {
      const progress = heartbeat.sightings[id];
      if (!progress || ended.has(progress.workflowId)) continue;
      const memo = { status: { ...status, ...advancedTo(status, progress) } };
      found.set(progress.workflowId, { memo, startedAt: status.runningSince });
    }
  }
  return found;
}

async function overview(
  cluster: Cluster,
  ids: string[],
  listing: () => Promise<Map<string, Execution | undefined>>,
): Promise<Map<string, Execution | undefined> | undefined> {
  if (ids.length <= MOST_DESCRIBED || cluster.isListingStale) return undefined;
  if (ids.length <= MOST_LISTED || !ids.some((id) => id.startsWith('connector/'))) return listing();
  const idle = await listIdle(cluster);
  return ids.filter((id) => !idle.has(id)).length * ROWS_A_DESCRIPTION < ids.length ? idle : listing();
}

/** One for each id. Of many, only those are described that the listing lacks, or of which it does not tell enough. */
export async function readAll(
  cluster: Cluster,
  ids: string[],
  listing: () => Promise<Map<string, Execution | undefined>>,
  isEnough: (listed: Execution) => boolean,
): Promise<(Execution | undefined)[]> {
  const listed = await overview(cluster, ids, listing);
  const memos = new IdleMemos(cluster);
  const current = await Promise.all(ids.map((id) => memos.addTo(listed?.get(id))));
  const lacking = ids.filter((_, index) => !current[index] || !isEnough(current[index]));
  const described = await pLimit(AT_ONCE).map(lacking, (id) => describeAlone(cluster, id));
  // Read anew, since a heartbeat that is older than a memo may lack its idle loop.
  const later = new IdleMemos(cluster);
  const exact = new Map(
    await Promise.all(lacking.map(async (id, nth) => [id, await later.addTo(described[nth])] as const)),
  );
  return ids.map((id, index) => (exact.has(id) ? exact.get(id) : current[index]));
}
