import { resolve } from 'node:path';
import type { Command } from 'commander';
import { messageIn } from '../../activities/failures.js';
import type { Config } from '../../config/load.js';
import type { Cluster } from '../../control/cluster.js';
import type { FoundDevice } from '../../control/directory.js';
import { registerJobs } from '../../control/jobs.js';
import { requireKey } from '../../control/key-check.js';
import { firstStartOf, planStart, saveWarnings } from '../../control/plan.js';
import { startAll } from '../../control/start.js';
import { jobId } from '../../model/job.js';
import { counted } from '../../model/wording.js';
import { hasRun } from '../../worker/session.js';
import { requireConfig } from '../config.js';
import { withExamples, withJson, withServerFlags, type JsonFlag, type ServerFlags } from '../options.js';
import { print, printJson, tell } from '../output.js';
import { withListeningSession, withSession } from '../session.js';

const WAIT_FOR_WORKER_MS = 10_000;

type Flags = ServerFlags & JsonFlag & { plan?: boolean };

interface Row {
  device: string;
  outcome: 'started' | 'queued' | 'failed' | 'registered' | 'parked';
  detail: string;
}

export function define(command: Command): void {
  withJson(withServerFlags(command))
    .description(
      'Starts or updates the devices of FILE, and parks those that it no longer holds. Cursors and a disable are kept.',
    )
    .argument('<file>', 'the config file')
    .option('--plan', 'show what would start, change, be parked or lose its position, and do nothing')
    .action(start);
  withExamples(command, 'start pollard.yaml --plan', 'start pollard.yaml --address temporal.internal:7233');
}

async function start(file: string, flags: Flags): Promise<void> {
  const config = await requireConfig(file, { ...flags, isRemote: true });
  if (flags.plan) return showPlan(config, flags);
  const rows = await withListeningSession(flags, (session) => apply(session, config, resolve(file)));
  if (flags.json) printJson(rows);
  else for (const { device, outcome, detail } of rows) print(`${device}: ${outcome} (${detail})`);
  if (rows.some(({ outcome }) => outcome === 'failed')) process.exitCode = 1;
}

async function showPlan({ devices }: Config, flags: Flags): Promise<void> {
  const changes = hasRun(flags)
    ? await withSession(flags, 'brief', (session) => requireKey(session).then(() => planStart(session, devices)))
    : devices.map(firstStartOf);
  if (flags.json) return printJson(changes);
  for (const { device, connector, action, detail } of changes)
    print(`${device}${connector ? `/${connector}` : ''}: ${action} (${detail})`);
}

async function apply(cluster: Cluster, { devices: loaded, jobs }: Config, file: string): Promise<Row[]> {
  const configs = loaded.map(({ config }) => config);
  await requireKey(cluster);
  for (const warning of await saveWarnings(cluster, configs)) tell(`Warning: ${warning}`);
  const parkedJobs = await registerJobs(cluster, jobs);
  const signal = AbortSignal.timeout(WAIT_FOR_WORKER_MS + 200 * configs.length);
  const { devices, parked } = await startAll(cluster, configs, { file, signal });
  return [
    ...configs.map(({ entry }, index): Row => ({ device: entry.name, ...outcomeOf(devices[index], cluster) })),
    ...parked.map((device): Row => ({
      device,
      outcome: 'parked',
      detail: 'it is not in the file; its cursors are kept',
    })),
    ...jobs.map(({ key, cron }): Row => ({
      device: jobId(key),
      outcome: 'registered',
      detail: cron?.pattern ?? 'on request',
    })),
    ...parkedJobs.map((key): Row => ({ device: jobId(key), outcome: 'parked', detail: 'it is not in the file' })),
  ];
}

function outcomeOf(found: FoundDevice | undefined, { keyring }: Cluster): Omit<Row, 'device'> {
  if (!found) return { outcome: 'queued', detail: 'no worker has answered yet; the first one will apply it' };
  if (found.failure) return { outcome: 'failed', detail: messageIn(found.failure, keyring) };
  return { outcome: 'started', detail: counted(found.members.filter(({ removed }) => !removed).length, 'connector') };
}
