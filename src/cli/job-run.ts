// Starts a job's run, and follows it to its end.
import type { JobConfig } from '../config/jobs.js';
import { describeTask, findJob, reportOfRun, runJob, type RunReport } from '../control/jobs.js';
import { waitFor } from '../control/wait.js';
import { UserError } from '../model/failure.js';
import { jobId } from '../model/job.js';
import { unlessAborted } from '../time/within.js';
import { Gate } from '../worker/gate.js';
import type { Session } from '../worker/session.js';
import type { ServerFlags } from './options.js';
import { tell } from './output.js';
import { ProgressLines } from './progress-lines.js';
import { outlastingServer, withSession, withWorker } from './session.js';

const WAIT_FOR_WORKER_MS = 10_000;

/** Resolves with nothing if `signal` ends the wait. */
export function runToEnd(job: JobConfig, flags: ServerFlags, signal: AbortSignal): Promise<RunReport | undefined> {
  const lines = new ProgressLines();
  let id: string | undefined;
  return outlastingServer(() =>
    withSession(flags, 'shared', (session) => {
      // A worker of this command is there for one job, and leaves the data dir's connectors and other jobs alone.
      const gate = new Gate();
      const work = async (): Promise<RunReport | undefined> => {
        id ??= await begin(session, job, signal);
        gate.open(jobId(job.key));
        return follow(session, job.key, id, lines, signal);
      };
      return session.ownsServer ? withWorker(session, { admit: gate.admit, onJobEnded() {} }, work) : work();
    }),
  );
}

async function begin(session: Session, job: JobConfig, signal: AbortSignal): Promise<string> {
  const notice = setTimeout(() => tell('Waiting for a worker.'), WAIT_FOR_WORKER_MS);
  const ticket = await unlessAborted(runJob(session, job), signal)
    .catch((error: unknown) => Promise.reject(signal.aborted ? new UserError('No worker answered.') : error))
    .finally(() => clearTimeout(notice));
  if (!ticket.isNew) tell(`${job.key} has a run in progress. Following that one, with the config that it began with.`);
  return ticket.run;
}

async function follow(
  session: Session,
  key: string,
  id: string,
  lines: ProgressLines,
  signal: AbortSignal,
): Promise<RunReport | undefined> {
  return waitFor(async () => {
    const { current, last } = (await findJob(session, key)) ?? {};
    const found = [current, last].find((each) => each?.id === id);
    if (!found) throw new UserError(`The run of ${key} is no longer known. See \`pollard job status\`.`);
    const report = reportOfRun(found, session.keyring);
    for (const task of report.tasks) {
      if (task.state === 'running') lines.update(describeTask(task));
      else if (task.state !== 'waiting') lines.settle(describeTask(task));
    }
    return report.state !== 'running' && report;
  }, signal);
}
