// A job's activities: one for each task, and the few that frame a run.
import { ApplicationFailure, Context } from '@temporalio/activity';
import { compileShared, requireSound } from '../config/device.js';
import { compileTask, type TaskConfig } from '../config/job-tasks.js';
import { withStoreValues } from '../config/stores/values.js';
import { Spool } from '../jobs/spool.js';
import type { Outcome, TaskContext } from '../jobs/task.js';
import type { Encrypted } from '../model/encrypted.js';
import { Failure } from '../model/failure.js';
import { jobId, type TaskInput, type TaskProgress, type TaskResult } from '../model/job.js';
import { DEFAULT_RETRY, retryDelay } from '../model/polling/retry.js';
import { Scope } from '../schema/scope.js';
import { runGuarded } from '../threads/guarded.js';
import type { Dependencies } from './dependencies.js';
import { afterRereading, reportOf } from './failures.js';
import { withHeartbeats } from './heartbeat.js';
import { clearSpools, hostQueueOf, spoolFolder } from './job-host.js';

/** This process is not there to run the job now. The workflow should look again after a rest. */
export interface Declined {
  restMs: number;
}

export interface JobActivities {
  /** Resolves with the task queue of this worker's host. */
  claimHost(job: string, run: string): Promise<{ host: string } | Declined>;
  runTask(input: TaskInput): Promise<TaskResult | Declined>;
  clearSpools(job: string): Promise<void>;
}

export function createJobActivities(dependencies: Dependencies): JobActivities {
  const { keyring, readers, tokens, dataDir } = dependencies;

  async function declined(job: string): Promise<Declined | undefined> {
    const restMs = await dependencies.admit?.({ device: jobId(job) }, Context.current().cancellationSignal);
    return restMs === undefined ? undefined : { restMs };
  }

  async function claimHost(job: string, run: string): Promise<{ host: string } | Declined> {
    const rest = await withHeartbeats(
      () => undefined,
      () => declined(job),
    );
    if (rest) return rest;
    await clearSpools(dataDir, job, run);
    return { host: hostQueueOf(dataDir) };
  }

  async function runTask(input: TaskInput): Promise<TaskResult | Declined> {
    const activity = Context.current();
    const { cancellationSignal: signal, info } = activity;
    const progress = (info.heartbeatDetails as TaskProgress | undefined) ??
      input.progress ?? { counts: {}, failures: 0 };
    const report: TaskContext['report'] = (counts, checkpoint) => {
      progress.counts = counts;
      if (checkpoint) Object.assign(progress, { checkpoint, failures: 0, failure: undefined });
    };
    let scrub = (text: string): string => text;

    async function attempt(): Promise<Outcome> {
      const config = keyring.decrypt(input.config as Encrypted<TaskConfig>);
      const { scope, secrets, baseDir, references, run } = await withStoreValues(async (values) => {
        const scope = Scope.root();
        const compiledShared = compileShared(config.shared, { dataDir, values }, scope);
        scrub = (text) => compiledShared.secrets.scrub(text);
        return { ...compiledShared, scope, run: await compileTask(config, compiledShared, scope) };
      });
      requireSound(scope, secrets);
      const folder = spoolFolder(dataDir, input.job, input.run);
      const { checkpoint } = progress;
      const context: TaskContext = {
        input,
        spool: new Spool(folder, keyring, signal),
        cipher: keyring,
        http: { tokens, secrets, signal },
        readers,
        baseDir,
        fence: info.currentAttemptScheduledTimestampMs,
        checkpoint,
        report,
      };
      const setting = { dataDir, values: references.values.copy };
      // A data source or a mapping can make these slow.
      const outcome = ['reader', 'transform'].includes(config.task.type)
        ? runGuarded(config, { input, checkpoint, spoolFolder: folder }, setting, context)
        : run(context);
      return outcome.catch(async (error: unknown) => {
        throw await afterRereading(error, references);
      });
    }

    try {
      const outcome = await withHeartbeats(
        () => progress,
        async () => (await declined(input.job)) ?? attempt(),
      );
      if ('restMs' in outcome) return outcome;
      return { ...outcome, note: outcome.note === undefined ? undefined : keyring.encrypt(scrub(outcome.note)) };
    } catch (error) {
      activity.heartbeat(progress);
      // A worker that stops is no failure of the task: the next one goes on with it.
      if (signal.aborted) throw await activity.cancelled.catch((cancellation: unknown) => cancellation);
      const { message, traits } = Failure.from(error);
      const failure = reportOf(new Failure(scrub(message), traits), keyring);
      Object.assign(progress, { failure, failures: progress.failures + 1 });
      const nextRetryDelay = retryDelay(failure, progress.failures, DEFAULT_RETRY);
      if (nextRetryDelay === undefined) return { counts: progress.counts, failure };
      activity.heartbeat(progress);
      const retry = ApplicationFailure.create({ message: failure.summary, type: failure.kind, nextRetryDelay });
      throw Object.assign(retry, { stack: '' });
    }
  }

  return {
    claimHost,
    runTask,
    clearSpools: (job) => clearSpools(dataDir, job),
  };
}
