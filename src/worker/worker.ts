import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { NativeConnection, Runtime, Worker, type Logger } from '@temporalio/worker';
import type { Dependencies } from '../activities/dependencies.js';
import { Devices } from '../activities/devices.js';
import { IdlePollers } from '../activities/idle-polling/activities.js';
import { createActivities } from '../activities/index.js';
import { hostQueueOf } from '../activities/job-host.js';
import { OpenReads } from '../activities/open-reads.js';
import { Recorder } from '../activities/recorder.js';
import { configOfStream } from '../activities/streams.js';
import { SharedTokens } from '../activities/tokens.js';
import { quotasIn } from '../config/quota.js';
import { storeNotices } from '../config/stores/cache.js';
import { describeRun } from '../control/jobs.js';
import { Delivery } from '../delivery/delivery.js';
import { ReaderHost } from '../delivery/host.js';
import { TASK_QUEUE } from '../model/ids.js';
import type { JobRun } from '../model/job.js';
import type { PollReport, RetryReport } from '../model/status.js';
import { SECOND } from '../model/window.js';
import { within } from '../time/within.js';
import { log } from './log.js';
import { logDeliveryFailure, logPoll, logRetry, logWarning } from './poll-log.js';
import type { Session } from './session.js';

export const WORKFLOW_BUNDLE = fileURLToPath(new URL('../workflow-bundle.js', import.meta.url));

/** With the time that delivery takes to stop, this is within the minute that the supplied supervisors allow. */
const LONGEST_STOP_MS = 40 * SECOND;

export interface WorkerHooks extends Pick<Dependencies, 'admit' | 'observe'> {
  /** In place of the line in the log. */
  onJobEnded?(key: string, run: JobRun): void;
}

export interface RunningWorker {
  dependencies: Dependencies;
  devices: Devices;
  /** It delivers what this process appends from the start, and all else once it is started. */
  delivery: Delivery;
  /** Settles when the worker has stopped; it rejects if that was not asked for. */
  stopped: Promise<unknown>;
  stop(): Promise<void>;
}

function quiet(message: string, meta?: object): void {
  log.debug({ temporal: meta }, message);
}

function loud(message: string, meta?: object): void {
  log.error({ temporal: meta }, `Temporal: ${message}`);
}

/** The SDK warns of each failed activity and each hiccup of a connection. Pollard tells of those in its own words. */
const sdkLogger: Logger = {
  log: (level, message, meta) => (level === 'ERROR' ? loud : quiet)(message, meta),
  trace: () => {},
  debug: () => {},
  info: quiet,
  warn: (message, meta) =>
    message.startsWith('Workflow failed') ? log.error({ temporal: meta }, message) : quiet(message, meta),
  error: loud,
};

Runtime.install({
  logger: sdkLogger,
  shutdownSignals: [],
  telemetryOptions: { logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} } },
});

storeNotices.on('warning', (text) => log.warn(text));

export async function startWorker(session: Session, hooks: WorkerHooks): Promise<RunningWorker> {
  const { client, keyring, store, dataDir, connectionOptions } = session;
  // A store that is damaged stops the start. PostgreSQL may only be away for the moment.
  if (!store.database.url) await store.trimmer.limits();
  const hostQueue = hostQueueOf(dataDir);
  const connection = await NativeConnection.connect(connectionOptions);
  const ownQueue = `${TASK_QUEUE}/worker/${randomUUID()}`;
  const tokens = new SharedTokens(client, keyring, ownQueue);
  const dependencies = {
    client,
    keyring,
    store,
    readers: new ReaderHost(store, logWarning),
    recorder: new Recorder({ store, warn: (text) => log.warn(text) }),
    warn: logWarning,
    dataDir,
    tokens: tokens.source,
    admit: hooks.admit,
    observe: hooks.observe,
  };
  const common = { connection, namespace: client.options.namespace, maxHeartbeatThrottleInterval: '500ms' } as const;

  const onPoll = (report: PollReport): void => {
    logPoll(report, session);
    dependencies.recorder.polled(report);
  };
  const onJobEnded = (_: unknown, job: string, run: JobRun): void => {
    if (hooks.onJobEnded) hooks.onJobEnded(job, run);
    else log[run.state === 'done' ? 'info' : 'error']({ job, run: run.id }, describeRun(job, run, keyring));
  };
  const devices = new Devices(dependencies);
  const delivery = new Delivery(dependencies.readers, {
    configOf: (stream) => configOfStream(dependencies, devices, stream),
    onFailure: logDeliveryFailure,
  });
  const shared = { ...dependencies, devices, openReads: new OpenReads(), taskQueue: ownQueue, onPoll };
  const idlePollers = new IdlePollers(shared);
  const activities = createActivities(shared, idlePollers.activities);
  const workers = await Promise.all([
    Worker.create({
      ...common,
      taskQueue: TASK_QUEUE,
      workflowBundle: { codePath: WORKFLOW_BUNDLE },
      activities,
      sinks: {
        report: {
          poll: { fn: (_: unknown, report: PollReport) => onPoll(report) },
          retry: { fn: (_: unknown, report: RetryReport) => logRetry(report, session) },
          warning: { fn: (_: unknown, text: string) => log.warn(text) },
        },
        jobs: { ended: { fn: onJobEnded } },
      },
      // A signal for a dead worker's workflow waits this long before another worker gets it.
      stickyQueueScheduleToStartTimeout: '1s',
      maxCachedWorkflows: 2500,
      maxConcurrentActivityTaskExecutions: 500,
    }),
    Worker.create({
      ...common,
      taskQueue: ownQueue,
      activities: { ...activities, ...tokens.activities },
      maxConcurrentActivityTaskPolls: 4,
      // No limit in effect: a token must never wait for a slot behind the fetches that need it.
      maxConcurrentActivityTaskExecutions: 100_000,
    }),
    Worker.create({ ...common, taskQueue: hostQueue, activities, maxConcurrentActivityTaskPolls: 2 }),
  ]);

  const stopped = Promise.all(workers.map((worker) => worker.run()));
  return {
    dependencies,
    devices,
    delivery,
    stopped,
    async stop() {
      await idlePollers.drain();
      for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
      const hasStopped = await within(LONGEST_STOP_MS, Promise.all([stopped, idlePollers.close()]));
      if (!hasStopped) log.warn('Some work has not ended. The next worker takes it up from its last checkpoint.');
      await Promise.all([delivery.stop(), quotasIn(dataDir).close(), dependencies.recorder.written()]);
      if (hasStopped) await connection.close();
    },
  };
}
