import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { Config } from '../../config/load.js';
import { likelyMistakes } from '../../control/mistakes.js';
import type { StartOptions } from '../../control/start.js';
import type { Delivery } from '../../delivery/delivery.js';
import { drain } from '../../delivery/drain.js';
import { startThread } from '../../delivery/work/pool.js';
import { messageOf, UserError } from '../../model/failure.js';
import { listed } from '../../model/grouping.js';
import { counted } from '../../model/wording.js';
import { queuedFor } from '../../store/readers.js';
import { audit } from '../../worker/audit.js';
import { Gate } from '../../worker/gate.js';
import { digest, log } from '../../worker/log.js';
import type { Session } from '../../worker/session.js';
import { requireConfig } from '../config.js';
import { confirmMistakes, YES_HELP } from '../confirm.js';
import { Hangups } from '../hangups.js';
import { withExamples, withPortFlags, withServerFlags, type PortFlags, type ServerFlags } from '../options.js';
import { stopRequested, withServedWorker, withWorkerSession } from '../session.js';

export interface RunFlags extends ServerFlags, PortFlags {
  once?: boolean;
  yes?: boolean;
}

export function withRunFlags(command: Command): Command {
  return withPortFlags(withServerFlags(command))
    .option('--once', 'poll each connector once and exit, with 1 if any failed or events still wait')
    .option('-y, --yes', YES_HELP);
}

export function define(command: Command): void {
  withRunFlags(command)
    .description(
      'Starts the embedded Temporal server (unless --address), a worker and the devices of FILE. SIGHUP reloads FILE.',
    )
    .argument('<file>', 'the config file')
    .action(run);
  withExamples(
    command,
    'run pollard.yaml',
    'run pollard.yaml --once',
    'run pollard.yaml --address temporal.internal:7233',
  );
}

export async function run(file: string, flags: RunFlags): Promise<void> {
  const stop = stopRequested();
  const hangups = new Hangups();
  const load = (): Promise<Config> => requireConfig(file, { ...flags, awaitsSecrets: true }, (line) => log.warn(line));
  const config = await load();
  const request = flags.once ? { id: randomUUID(), at: Date.now() } : undefined;
  const gate = new Gate(request?.id);
  // Loading the worker takes about as long as starting the server, so both begin now.
  const loading = import('../../worker/worker.js');
  if (config.devices.some(({ device }) => device?.routing.flow)) startThread();

  await withWorkerSession(flags, 'sole', async (session) => {
    await loading;
    if (!flags.yes) await confirmMistakes(await mistakesIn(session, config), stop);
    if (session.uiUrl) log.info({ url: session.uiUrl }, `Temporal Web UI: ${session.uiUrl}`);
    const privateMetrics = flags.privateMetrics || config.devices.some((each) => each.config.tenant !== undefined);
    const http = request ? { httpHost: flags.httpHost } : { ...flags, privateMetrics };
    await withServedWorker(session, http, { admit: gate.admit }, async (worker) => {
      const { delivery } = worker;
      const options = { file: resolve(file), request, signal: stop };
      // A server that has only just started may list a connector as running that was stopped in its last moment.
      const { failed, waiting, connectors } = await apply(
        { ...session, isListingStale: session.ownsServer },
        config,
        { gate, delivery },
        options,
      );
      if (request) {
        if (stop.aborted) log.warn('Stopped before every connector was polled. The next run goes on from here.');
        else log.info(`Polled ${connectors}; ${failed || 'none'} failed.`);
        if (waiting > 0)
          log.error(`Still waiting in the event log: ${counted(waiting, 'event')}. The next run delivers them.`);
        if (stop.aborted || failed + waiting > 0) process.exitCode = 1;
        return;
      }
      const listener = new (await import('../../worker/listener/index.js')).Listener(worker, flags);
      await listener.update();
      if (!stop.aborted) log.info(`Running ${connectors}. Stop with Ctrl-C.`);
      const { runWatchdog } = await import('../../worker/watchdog.js');
      const { serveAlerts } = await import('../../monitoring/alerts/activity.js');
      await Promise.all([
        listener.serve(stop),
        runWatchdog(session, stop),
        serveAlerts(session, stop),
        hangups.serve(() => reload(session, load, { gate, delivery }, options), stop),
      ]);
    });
  });
}

async function mistakesIn(session: Session, { devices }: Config): Promise<string[]> {
  const { findDevices } = await import('../../control/directory.js');
  return likelyMistakes(await findDevices(session), devices);
}

async function reload(
  session: Session,
  load: () => Promise<Config>,
  workers: Workers,
  options: StartOptions,
): Promise<void> {
  log.info(`Reloading ${options.file}.`);
  try {
    await audit(session.store.database, {
      who: 'SIGHUP',
      via: 'cli',
      what: `reload ${options.file}`,
      outcome: 'begun',
    });
    const config = await load();
    const mistakes = await mistakesIn(session, config);
    if (mistakes.length > 0)
      throw new UserError([...mistakes, 'If this is meant, apply the file with `pollard start --yes`.'].join('\n'));
    const { changed, failed, connectors } = await apply(session, config, workers, options);
    const outcome = `${counted(changed, 'device')} started, changed or parked${failed > 0 ? `, of which ${failed} failed` : ''}`;
    if (!options.signal.aborted) log.info(`Reloaded: ${outcome}. Running ${connectors}.`);
  } catch (error) {
    for (const line of messageOf(error).split('\n')) log.error(line);
    log.error(
      error instanceof UserError
        ? 'Not reloaded: the config before this one stays in force.'
        : 'The reload broke off, and may have changed only some devices. Send SIGHUP again.',
    );
  }
}

/** What waits for the config to be applied. */
interface Workers {
  gate: Gate;
  delivery: Delivery;
}

interface Applied {
  changed: number;
  /** Devices and, with a poll request, connectors. */
  failed: number;
  /** With a poll request: the events that still wait, counted for each of their targets. */
  waiting: number;
  connectors: string;
}

/** With a poll request, this waits for the polls too. */
async function apply(
  session: Session,
  { devices: loaded, jobs, alerts }: Config,
  { gate, delivery }: Workers,
  options: StartOptions,
): Promise<Applied> {
  const { registerJobs } = await import('../../control/jobs.js');
  const { awaitPolls, startAll } = await import('../../control/start.js');
  const { messageIn } = await import('../../activities/failures.js');
  const { statusOfAll } = await import('../../monitoring/status.js');
  const { describeRemovedTargets } = await import('../../monitoring/accounts.js');
  const { request, signal } = options;
  const begunAt = Date.now();
  await (await import('../../monitoring/alerts/alerts.js')).registerAlerts(session, alerts);
  for (const key of await registerJobs(session, jobs)) log.info(`The job ${key} is not in the config, and is parked.`);
  if (jobs.length > 0) log.info(`Registered ${counted(jobs.length, 'job')}.`);
  const { devices, parked } = await startAll(session, loaded, {
    ...options,
    warn: (text) => log.warn(text),
    onCurrent: (name) => gate.open(name),
  });
  gate.openToAll();
  delivery.start();
  for (const text of await describeRemovedTargets(session.store, begunAt)) log.warn(text);
  if (parked.length === 1) log.info(`${parked[0]} is not in the config, and is parked with its cursors.`);
  if (parked.length > 1) log.info(`${listed(parked)} are not in the config, and are parked with their cursors.`);

  let failed = 0;
  const fail = (selector: string, message: string): void => digest.trouble('error', { selector, fields: {}, message });
  const polled = [];
  for (const device of devices.flatMap(({ found }) => found ?? [])) {
    if (device.failure) {
      fail(device.name, `${device.name} did not start: ${messageIn(device.failure, session.keyring)}`);
      failed++;
    } else if (request) {
      polled.push(...(await awaitPolls(session, device, request, signal)));
    }
  }
  const waiting = request
    ? (await drain(session.store, signal)).reduce((sum, reader) => sum + queuedFor(reader), 0)
    : 0;
  const rows = await statusOfAll(session, polled, { haveAnswered: true });
  for (const [index, { device, connector, state, cause, lastError }] of rows.entries()) {
    if (state !== 'failing' || cause === 'silence') continue;
    // A poll that failed has said so itself.
    if (polled[index]!.memo?.state !== 'failing')
      fail(`${device}/${connector}`, `${device}/${connector}: ${lastError}`);
    failed++;
  }
  digest.flush();
  const running = devices.flatMap(({ found }) => found?.members ?? []).filter(({ removed }) => !removed);
  const changed = devices.filter(({ isChanged }) => isChanged).length + parked.length;
  return { changed, failed, waiting, connectors: counted(running.length, 'connector') };
}
