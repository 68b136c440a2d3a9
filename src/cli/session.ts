// How commands reach Temporal. The heavy modules are loaded here, and only when a command runs.
import type { ServerUse } from '../worker/embedded/data-dir.js';
import type { Session, SessionOptions } from '../worker/session.js';
import type { RunningWorker, WorkerHooks } from '../worker/worker.js';
import { auditBegun } from './audit.js';
import type { HttpFlags } from './options.js';
import { tell } from './output.js';

/** gRPC's DEADLINE_EXCEEDED and UNAVAILABLE. */
const SERVER_GONE: number[] = [4, 14];
const MAX_TAKEOVERS = 20;

let stop: AbortSignal | undefined;

export function withSession<Result>(
  options: SessionOptions,
  use: ServerUse,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  return inSession(options, { use, isWorker: false, tell }, work);
}

/** Only a worker stays to poll. */
async function inSession<Result>(
  options: SessionOptions,
  { use, ...role }: { use: ServerUse; isWorker: boolean; tell(text: string): void },
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  const { openSession } = await import('../worker/session.js');
  const session = await openSession(options, use);
  try {
    const [{ migrate }, { findOtherStore }] = await Promise.all([
      import('../migrate/index.js'),
      import('../control/store-check.js'),
    ]);
    const otherStore = await findOtherStore(session);
    if (otherStore && role.isWorker) throw otherStore;
    await migrate(session, { ...role, ownsServer: session.ownsServer });
    await auditBegun();
    return await work(otherStore ? { ...session, store: session.store.standIn() } : session);
  } finally {
    await session.close();
  }
}

/** For a command that reads the store without Temporal, which an upgrade of the data dir needs. */
export async function requireUpgraded(options: SessionOptions): Promise<void> {
  const { hasEarlierFiles } = await import('../migrate/index.js');
  if (hasEarlierFiles(options.dataDir)) await withSession(options, 'brief', async () => {});
}

/** For `run` and `worker`, which upgrade what an earlier release has left. */
export async function withWorkerSession(
  options: SessionOptions,
  use: ServerUse,
  work: (session: Session) => Promise<void>,
): Promise<void> {
  const { log } = await import('../worker/log.js');
  return inSession(options, { use, isWorker: true, tell: (text) => log.info(text) }, work);
}

/** Runs `work` beside a worker. The worker stops before the server does, so that its last checkpoint arrives. */
export async function withWorker<Result>(
  session: Session,
  hooks: WorkerHooks,
  work: (worker: RunningWorker) => Promise<Result>,
): Promise<Result> {
  const { requireKey } = await import('../control/key-check.js');
  const { requireStore, watchStore } = await import('../control/store-check.js');
  const checks = requireKey(session).then(() => requireStore(session));
  const [{ startWorker }] = await Promise.all([import('../worker/worker.js'), checks]);
  const stopping = new AbortController();
  await (await import('../migrate/index.js')).finishDeliveries(session.store, stopping.signal);
  const worker = await startWorker(session, hooks);
  try {
    return (await Promise.race([work(worker), worker.stopped, watchStore(session, stopping.signal)])) as Result;
  } finally {
    stopping.abort();
    await worker.stop();
  }
}

/** Like `withWorker`, for `run` and `worker`: it frees the store of earlier keys, and has the HTTP API if it has a port. */
export async function withServedWorker<Result>(
  session: Session,
  { httpHost, httpPort, privateMetrics }: HttpFlags,
  hooks: WorkerHooks,
  serve: (worker: RunningWorker) => Promise<Result>,
): Promise<Result> {
  const { rotateKey } = await import('../worker/key-rotation.js');
  const work = async (worker: RunningWorker): Promise<Result> => {
    const served = new AbortController();
    const rotating = rotateKey(session, { stop: stopRequested(), lastTry: served.signal });
    const result = await serve(worker).finally(() => served.abort());
    // `run --once` has ended by itself, and no later run may have the earlier key.
    await rotating;
    return result;
  };
  if (httpPort === undefined) return withWorker(session, hooks, work);
  const [{ Metrics }, { serveApi }] = await Promise.all([
    import('../monitoring/metrics.js'),
    import('../api/server.js'),
  ]);
  const metrics = new Metrics();
  return withWorker(session, { ...hooks, observe: metrics.observe }, async (worker) => {
    const close = await serveApi({ session, worker, metrics, httpHost, httpPort, privateMetrics });
    return work(worker).finally(close);
  });
}

/**
 * For a command that signals workflows. A signal takes effect only in a worker, so where no `run` is alive this starts
 * one for the length of the command. Its gate stays closed, so that the command polls no API.
 */
export function withListeningSession<Result>(
  options: SessionOptions,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  return withSession(options, 'brief', async (session) => {
    if (!session.ownsServer) return work(session);
    const { Gate } = await import('../worker/gate.js');
    return withWorker(session, { admit: new Gate().admit }, () => work(session));
  });
}

/**
 * For a command that asks for a poll and waits for it. Where no `run` is alive, this starts a worker that fetches for
 * that one request, and for no other connector.
 */
export function withServingSession<Result>(
  options: SessionOptions,
  request: string,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  return withSession(options, 'shared', async (session) => {
    if (!session.ownsServer) return work(session);
    const { Gate } = await import('../worker/gate.js');
    return withWorker(session, { admit: new Gate(request).admit }, ({ delivery }) => {
      delivery.start();
      return work(session);
    });
  });
}

/**
 * Runs `work` again when Temporal goes away under it. The embedded server ends with the command that started it, which
 * may be another `job run`, and the next try then starts a server of its own.
 */
export async function outlastingServer<Result>(work: () => Promise<Result>): Promise<Result> {
  const { isGrpcServiceError } = await import('@temporalio/client');
  for (let takeovers = 0; ; takeovers++) {
    try {
      return await work();
    } catch (error) {
      const isGone =
        error instanceof Error && isGrpcServiceError(error.cause) && SERVER_GONE.includes(error.cause.code);
      if (!isGone || takeovers === MAX_TAKEOVERS) throw error;
    }
  }
}

/** Aborts at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function stopRequested(): AbortSignal {
  if (stop) return stop;
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) {
    process.on(name, () => (controller.signal.aborted ? process.exit(1) : controller.abort()));
  }
  return (stop = controller.signal);
}
