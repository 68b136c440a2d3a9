// Reads and saves a running device.
import { z } from 'zod';
import { openConfig, queryConfig } from '../activities/configs.js';
import { failureIn } from '../activities/failures.js';
import { compileDevice, compileShared, deviceEntry, type DeviceConfig, type DeviceEntry } from '../config/device.js';
import { withFilesInlined } from '../config/load.js';
import { withSpareSections } from '../config/own-sections.js';
import { redacted, withStoredSecrets, type DeviceView } from '../config/redaction.js';
import { checkSavedReferences } from '../config/save-references.js';
import { requireOne } from '../config/selection.js';
import { refuseNewPemFiles } from '../http/tls.js';
import { printJson } from '../json/value.js';
import { Failure, UserError, type FailureReport } from '../model/failure.js';
import { deviceId } from '../model/ids.js';
import type { Change } from '../model/plan.js';
import { parse } from '../schema/parse.js';
import { describeProblem, type Scope } from '../schema/scope.js';
import { lookUp } from '../schema/spelling.js';
import { DEVICE_TYPES } from '../sources/index.js';
import type { DeviceType } from '../sources/source.js';
import type { Cluster } from './cluster.js';
import { selectDevices } from './directory.js';
import { changeTo } from './start.js';

const WAIT_FOR_WORKER_MS = 20_000;

const savedEntry = deviceEntry.extend({
  redactedProperties: z.unknown().optional(),
  clearedProperties: z.array(z.string()).default([]),
});

export async function readDevice(cluster: Cluster, name: string): Promise<DeviceView> {
  return redacted(await storedConfig(cluster, name));
}

async function storedConfig(cluster: Cluster, name: string): Promise<DeviceConfig> {
  const device = requireOne(await selectDevices(cluster, name), (each) => each.name, name);
  if (device.origin === 'command') throw new UserError(`"${name}" only holds replays. Name the live device.`);
  if (!device.revision) throw new UserError(`"${name}" has no config that works. See \`pollard status\`.`);
  return withWorker(cluster, async () => openConfig(cluster, await queryConfig(cluster.client, deviceId(device.name))));
}

export interface Save {
  name: string;
  written: unknown;
  scope: Scope;
  /** The folder of the operator's own file. Without one, the save may name no file and choose no code. */
  folder?: string;
}

/** Throws a `UserError` that lists every problem. Cursors are kept. */
export async function saveDevice(cluster: Cluster, { name, written, scope, folder }: Save): Promise<DeviceView> {
  const stored = await storedConfig(cluster, name);
  const { id, type } = stored.entry;
  const parsed = parse(savedEntry, { id, name, type, ...(written as object) }, scope);
  if (!parsed) throw refusal(scope);
  const { clearedProperties, redactedProperties: _, ...entry } = parsed;
  for (const key of ['id', 'name', 'type'] as const) {
    if (entry[key] !== stored.entry[key])
      scope.at(key).error('cannot be changed by a save. Change it in the config file.');
  }
  if (folder === undefined) await refuseOperatorOnly(stored.entry, entry, scope);
  if (folder === undefined) await checkSavedReferences(stored, entry, cluster.dataDir, scope);
  const inlined = scope.errorCount === 0 ? await withFilesInlined(entry, folder ?? '', scope) : undefined;
  if (!inlined) throw refusal(scope);

  const config = withSpareSections(await withStoredSecrets(stored, inlined.entry, clearedProperties, scope));
  const compiledShared = compileShared(config.shared, { dataDir: cluster.dataDir, isRemote: true }, scope);
  await compileDevice(config, compiledShared, inlined.scope);
  if (scope.errorCount > 0) throw new UserError(compiledShared.secrets.scrub(refusal(scope).message));

  const handle = cluster.client.workflow.getHandle(deviceId(stored.entry.name));
  const args: [Change] = [await changeTo(cluster, config, { origin: 'save' })];
  const failure = await withWorker(cluster, () =>
    handle.executeUpdate<FailureReport | null, [Change]>('save', { args }),
  );
  if (failure) throw new UserError(failureIn(failure, cluster.keyring).message);
  return redacted(config);
}

async function refuseOperatorOnly(stored: DeviceEntry, saved: DeviceEntry, scope: Scope): Promise<void> {
  const { files = {}, operatorOnly = [] }: DeviceType = await DEVICE_TYPES[stored.type]();
  refuseNewPemFiles(stored.properties, saved.properties, scope.at('properties'));
  for (const key of [...Object.keys(files), ...operatorOnly]) {
    const isChanged = Object.entries(saved.properties).some(
      ([name, value]) =>
        lookUp({ [name]: true }, key) && printJson(value) !== printJson(lookUp(stored.properties, key)),
    );
    if (isChanged) scope.at('properties', key).error('can be set only in a config file, and not through the HTTP API.');
  }
}

function refusal({ problems }: Scope): UserError {
  return new UserError(
    problems
      .filter(({ severity }) => severity === 'error')
      .map(describeProblem)
      .join('\n'),
  );
}

async function withWorker<Result>({ client }: Cluster, ask: () => Promise<Result>): Promise<Result> {
  const deadline = Date.now() + WAIT_FOR_WORKER_MS;
  try {
    return await client.withDeadline(deadline, ask);
  } catch (error) {
    if (Date.now() < deadline - 5000 && !/no poller/i.test(String((error as Error).cause))) throw error;
    throw new Failure('No worker has answered. Start one, and try again.', { kind: 'internal', summary: 'no worker' });
  }
}
