import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { DeviceConfig } from '../../config/device.js';
import type { StartOptions } from '../../control/start.js';
import { counted } from '../../model/wording.js';
import { Gate } from '../../worker/gate.js';
import { log } from '../../worker/log.js';
import type { Session } from '../../worker/session.js';
import { requireConfig } from '../config.js';
import { withExamples, withPortFlags, withServerFlags, type PortFlags, type ServerFlags } from '../options.js';
import { stopRequested, withServedWorker, withSession } from '../session.js';

export interface RunFlags extends ServerFlags, PortFlags {
  once?: boolean;
}

export function withRunFlags(command: Command): Command {
  return withPortFlags(withServerFlags(command)).option(
    '--once',
    'poll each connector once and exit, with 1 if any failed',
  );
}

export function define(command: Command): void {
  withRunFlags(command)
    .description('Starts the embedded Temporal server (unless --address), a worker and the devices of FILE.')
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
  const { devices, jobs } = await requireConfig(file, { ...flags, awaitsSecrets: true }, (line) => log.warn(line));
  const request = flags.once ? { id: randomUUID(), at: Date.now() } : undefined;
  const gate = new Gate(request?.id);
  // Loading the worker takes about as long as starting the server, so both begin now.
  const loading = import('../../worker/worker.js');

  await withSession(flags, 'sole', async (session) => {
    await loading;
    if (session.uiUrl) log.info({ url: session.uiUrl }, `Temporal Web UI: ${session.uiUrl}`);
    const http = request ? { httpHost: flags.httpHost } : flags;
    await withServedWorker(session, http, { admit: (input, signal) => gate.admit(input, signal) }, async () => {
      const { registerJobs } = await import('../../control/jobs.js');
      for (const key of await registerJobs(session, jobs))
        log.info(`The job ${key} is not in the config, and is parked.`);
      if (jobs.length > 0) log.info(`Registered ${counted(jobs.length, 'job')}.`);
      const configs = devices.map(({ config }) => config);
      const failed = await startDevices(session, configs, gate, { file: resolve(file), request, signal: stop });
      if (!request) return (await import('../../worker/watchdog.js')).watchWorkflows(session, stop);
      if (stop.aborted) log.warn('Stopped before every connector was polled. The next run goes on from here.');
      if (stop.aborted || failed > 0) process.exitCode = 1;
    });
  });
}

/** With a poll request, this waits for the polls too. Resolves with how many devices and connectors failed. */
async function startDevices(
  session: Session,
  configs: DeviceConfig[],
  gate: Gate,
  options: StartOptions,
): Promise<number> {
  const { awaitPolls, startAll } = await import('../../control/start.js');
  const { messageIn } = await import('../../activities/failures.js');
  const { saveWarnings } = await import('../../control/plan.js');
  const { statusOfAll } = await import('../../control/status.js');
  const { request, signal } = options;
  for (const warning of await saveWarnings(session, configs)) log.warn(warning);
  const { devices, parked } = await startAll(session, configs, { ...options, onStarted: (name) => gate.open(name) });
  gate.openToAll();
  for (const name of parked) log.info(`${name} is not in the config, and is parked with its cursors.`);

  let failed = 0;
  const polled = [];
  for (const device of devices.filter((found) => found !== undefined)) {
    if (device.failure) {
      log.error(`${device.name} did not start: ${messageIn(device.failure, session.keyring)}`);
      failed++;
    } else if (request) {
      polled.push(...(await awaitPolls(session, device, request, signal)));
    }
  }
  for (const [index, { device, connector, state, cause, lastError }] of (
    await statusOfAll(session, polled, true)
  ).entries()) {
    if (state !== 'failing' || cause === 'silence') continue;
    // A poll that failed has said so itself.
    if (polled[index]!.memo?.state !== 'failing') log.error(`${device}/${connector}: ${lastError}`);
    failed++;
  }
  const running = devices.flatMap((device) => device?.members ?? []).filter(({ removed }) => !removed);
  const connectors = counted(running.length, 'connector');
  if (!signal.aborted)
    log.info(
      request ? `Polled ${connectors}; ${failed || 'none'} failed.` : `Running ${connectors}. Stop with Ctrl-C.`,
    );
  return failed;
}
