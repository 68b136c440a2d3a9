// What Temporal knows of workflows, with no worker alive: their memos, and what each is waiting for.
import {
  WorkflowNotFoundError,
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
} from '@temporalio/client';
import pLimit from 'p-limit';
import type { Cluster } from './cluster.js';

const AT_ONCE = 16;
/** Up to this many are described one by one, which is exact. More come from one listing, which may lag by a moment. */
const MOST_DESCRIBED = 50;

export interface Execution {
  memo: Record<string, unknown>;
  startedAt: number;
  /** How it has ended, if it has: someone terminated it, or Temporal did. */
  endedAs?: string;
  /** Absent where it comes from a listing. */
  pending?: Pick<WorkflowExecutionDescription['raw'], 'pendingActivities' | 'pendingChildren' | 'pendingWorkflowTask'>;
}

function executionOf({
  memo = {},
  startTime,
  status,
}: Pick<WorkflowExecutionInfo, 'memo' | 'startTime' | 'status'>): Execution {
  const isEnded = status.name !== 'RUNNING' && status.name !== 'CONTINUED_AS_NEW';
  return {
    memo,
    startedAt: startTime.getTime(),
    endedAs: isEnded ? status.name.toLowerCase().replace('_', ' ') : undefined,
  };
}

export async function describe({ client }: Cluster, workflowId: string): Promise<Execution | undefined> {
  try {
    const description = await client.workflow.getHandle(workflowId).describe();
    return { ...executionOf(description), pending: description.raw };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/** The running executions that `query` finds, and the ids of the others. */
export async function list({ client }: Cluster, query: string): Promise<Map<string, Execution | undefined>> {
  const found = new Map<string, Execution | undefined>();
  for await (const info of client.workflow.list({ query, pageSize: 1000 }))
    found.set(info.workflowId, info.status.name === 'RUNNING' ? executionOf(info) : found.get(info.workflowId));
  return found;
}

/** One for each id. Of many, only those are described that the listing lacks, or of which it does not tell enough. */
export async function readAll(
  cluster: Cluster,
  ids: string[],
  listing: () => Promise<Map<string, Execution | undefined>>,
  isEnough: (listed: Execution) => boolean,
): Promise<(Execution | undefined)[]> {
  const listed = ids.length > MOST_DESCRIBED && !cluster.isListingStale ? await listing() : undefined;
  return pLimit(AT_ONCE).map(ids, async (id) => {
    const execution = listed?.get(id);
    return execution && isEnough(execution) ? execution : describe(cluster, id);
  });
}
