// Registers, runs and reads jobs.
import { WithStartWorkflowOperation, type WorkflowStartOptions } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { messageIn } from '../activities/failures.js';
import { variablesOf } from '../config/job-tasks.js';
import type { JobConfig } from '../config/jobs.js';
import type { Keyring } from '../config/keyring.js';
import {
  jobId,
  type JobMemo,
  type JobPlan,
  type JobRun,
  type RunTicket,
  type TaskCounts,
  type TaskProgress,
  type TaskStatus,
} from '../model/job.js';
import { isoTime } from '../model/window.js';
import { counted, describeDuration } from '../model/wording.js';
import { startOptionsOf, type Cluster } from './cluster.js';
import { describe } from './executions.js';

/** Left alone, the client asks a server that has gone for much longer. */
const MAX_WAIT_MS = 5000;

export interface FoundJob extends JobMemo {
  key: string;
}

function planOf({ roles, cron, steps }: JobConfig, { keyring }: Cluster): JobPlan {
  const tasks = steps.map(({ order, required, config }) => {
    const { type, name = type } = config.task;
    return { order, name, type, required, ...variablesOf(config.task), config: keyring.encrypt(config) };
  });
  return { roles, cron, tasks };
}

function startOptions(key: string): WorkflowStartOptions {
  return { ...startOptionsOf(jobId(key)), args: [key] };
}

/** Makes the registered jobs those of a file. Resolves with the keys of those that it parked. */
export async function registerJobs(cluster: Cluster, jobs: JobConfig[]): Promise<string[]> {
  const { workflow } = cluster.client;
  const parked = (await findJobs(cluster))
    .filter(({ key, isRegistered }) => isRegistered && !jobs.some((job) => job.key === key))
    .map(({ key }) => key);
  for (const key of parked) await workflow.getHandle(jobId(key)).signal('remove');
  for (const job of jobs) {
    await workflow.signalWithStart('job', {
      ...startOptions(job.key),
      signal: 'register',
      signalArgs: [planOf(job, cluster)],
    });
  }
  return parked;
}

/** Starts a run of `job` as it is given, whatever is registered under its key. It waits for a worker. */
export function runJob(cluster: Cluster, job: JobConfig): Promise<RunTicket> {
  const startWorkflowOperation = new WithStartWorkflowOperation('job', {
    ...startOptions(job.key),
    workflowIdConflictPolicy: 'USE_EXISTING',
  });
  return cluster.client.workflow.executeUpdateWithStart('run', {
    args: [planOf(job, cluster)],
    startWorkflowOperation,
  });
}

/** Resolves with nothing if the job has been parked. */
export function runRegisteredJob({ client }: Cluster, key: string): Promise<RunTicket | null> {
  return client.workflow.getHandle(jobId(key)).executeUpdate('run');
}

export function stopJob({ client }: Cluster, key: string): Promise<void> {
  return client.workflow.getHandle(jobId(key)).signal('stop');
}

/** The counts of a task that is running come from its last heartbeat. */
export async function findJob(cluster: Cluster, key: string): Promise<FoundJob | undefined> {
  const execution = await cluster.client.withDeadline(Date.now() + MAX_WAIT_MS, () => describe(cluster, jobId(key)));
  const memo = execution && !execution.endedAs ? (execution.memo.job as JobMemo | undefined) : undefined;
  const running = memo?.current?.tasks.find(({ state }) => state === 'running');
  const [heartbeat] = execution?.pending?.pendingActivities?.[0]?.heartbeatDetails?.payloads ?? [];
  const progress = heartbeat && defaultPayloadConverter.fromPayload<TaskProgress | undefined>(heartbeat);
  if (running && progress) Object.assign(running, { counts: progress.counts, failure: progress.failure });
  return memo && { ...memo, key };
}

export async function findJobs(cluster: Cluster): Promise<FoundJob[]> {
  const keys = new Set<string>();
  for await (const { workflowId } of cluster.client.workflow.list({ query: 'WorkflowType = "job"' })) {
    keys.add(workflowId.slice(jobId('').length));
  }
  const jobs = await Promise.all([...keys].sort().map((key) => findJob(cluster, key)));
  return jobs.filter((job) => job !== undefined);
}

export interface TaskReport extends Pick<TaskStatus, 'order' | 'name' | 'type' | 'state' | 'counts' | 'durationMs'> {
  /** Why it failed or was skipped, a warning, or what its script printed. */
  message?: string;
}

/** A run as commands print it. */
export interface RunReport extends Pick<JobRun, 'id' | 'state'> {
  startedAt: string;
  endedAt: string | null;
  tasks: TaskReport[];
}

export function reportOfRun({ id, state, startedAt, endedAt, tasks }: JobRun, keyring: Keyring): RunReport {
  return {
    id,
    state,
    startedAt: isoTime(startedAt),
    endedAt: endedAt === undefined ? null : isoTime(endedAt),
    tasks: tasks.map(({ failure, note, reason, ...task }) => ({
      ...task,
      message: failure
        ? messageIn(failure, keyring)
        : note && keyring.canDecrypt(note)
          ? keyring.decrypt(note)
          : reason,
    })),
  };
}

export function describeTask({ order, name, state, counts, durationMs, message }: TaskReport): string {
  const time = durationMs === undefined ? [] : describeDuration(durationMs);
  const facts = [state === 'done' ? [] : state, describeCounts(counts), time].flat().join(', ');
  return `${order}. ${name}: ${facts}${message ? `: ${message}` : ''}`;
}

function describeCounts({ records, ...others }: TaskCounts): string[] {
  const rest = Object.entries(others).map(([what, count]) => `${count.toLocaleString('en-US')} ${what}`);
  return records === undefined ? rest : [counted(records, 'record'), ...rest];
}

/** One line, for the log. */
export function describeRun(key: string, run: JobRun, keyring: Keyring): string {
  return `${jobId(key)} ${run.state}. ${reportOfRun(run, keyring).tasks.map(describeTask).join('; ')}`;
}
