// What a device keeps outside its connectors' workflows, handed to its new name or deleted. Each step can be repeated.
import { compileAlone, type DeviceConfig } from '../config/device.js';
import { credentialName } from '../http/auth/tokens.js';
import type { StoredToken } from '../model/credential.js';
import type { FailureReport } from '../model/failure.js';
import { connectorId, credentialId, deviceId, TASK_QUEUE, WORKFLOW_TASK_TIMEOUT } from '../model/ids.js';
import type { Forgetting, RenamedConnector, FormerDevice, EncryptedConfig } from '../model/plan.js';
import { renamedPairsOf, isParked } from '../model/rename.js';
import type { ConnectorMemo, DeviceMemo, Member } from '../model/status.js';
import { keyOwnerOf } from '../store/keys/spaces.js';
import { isReplay, isTask, streamNameOf, type Stream } from '../store/streams.js';
import { decryptConfig } from './configs.js';
import type { Dependencies } from './dependencies.js';
import type { Devices } from './devices.js';
import { reportOf } from './failures.js';
import { withHeartbeats } from './heartbeat.js';
import { configureStreams } from './streams.js';
import { describeWorkflow, unlessMissing } from './workflow-lookup.js';

export interface RenameActivities {
  /** The first of `names` that has state for any of `connectors`. */
  findPredecessor(names: string[], connectors: RenamedConnector[]): Promise<FormerDevice | null>;
  /** Gives `device` the streams, dedupe keys and authorizations of parked connectors. */
  takeOver(device: string, config: EncryptedConfig, formerDevice: FormerDevice): Promise<FailureReport | null>;
  /** Deletes those of the named members that are parked, and resolves with the members that are left. */
  forgetMembers(
    device: string,
    config: EncryptedConfig | null,
    members: Member[],
    order: Forgetting,
  ): Promise<Member[]>;
}

export function createRenameActivities(dependencies: Dependencies, devices: Devices): RenameActivities {
  return {
    findPredecessor: (...args) => findPredecessor(dependencies, ...args),
    takeOver: (...args) =>
      takeOver(dependencies, devices, ...args).then(
        () => null,
        (error: unknown) => reportOf(error, dependencies.keyring),
      ),
    forgetMembers: (...args) =>
      withHeartbeats(
        () => null,
        () => forgetMembers(dependencies, ...args),
      ),
  };
}

async function findPredecessor(
  { client }: Dependencies,
  names: string[],
  connectors: RenamedConnector[],
): Promise<FormerDevice | null> {
  for (const name of names) {
    const memo = (await describeWorkflow(client, deviceId(name)))?.memo?.device as DeviceMemo | undefined;
    const pairs = renamedPairsOf(memo?.members ?? [], connectors);
    if (pairs.length > 0) return { name, pairs };
  }
  return null;
}

async function takeOver(
  dependencies: Dependencies,
  devices: Devices,
  device: string,
  encrypted: EncryptedConfig,
  formerDevice: FormerDevice,
): Promise<void> {
  const { store, dataDir } = dependencies;
  const { name: former, pairs } = formerDevice;
  const compiled = await devices.compile(device, encrypted);
  const { config } = compiled;
  for (const { member, renamedTo } of pairs) {
    for (const stream of await streamsOf(dependencies, former, member))
      await store.streams.rename(stream, config.entry.name, renamedTo.name);
    await store.keySpaces.rename(keyOwnerOf(former, member), keyOwnerOf(device, renamedTo));
  }
  if (compiled.device) await configureStreams(dependencies, { ...compiled, device: compiled.device });
  // All else that a replay has belongs to its live device.
  if (config.replay) return;
  for (const [from, to] of await authorizationsOf(config, former, dataDir)) await moveToken(dependencies, from, to);
}

/** Those of a live connector include those of its replays. */
async function streamsOf({ store }: Dependencies, device: string, { name }: Member): Promise<Stream[]> {
  const own = streamNameOf(device, name);
  const all = await store.streams.list(own.device);
  return all.filter((stream) => stream.connector === name && (isReplay(own) ? isReplay(stream) : !isTask(stream)));
}

/** The credentials that are a device's alone: each by its name if the device were called `other`, and by its own. */
async function authorizationsOf(config: DeviceConfig, other: string, dataDir: string): Promise<Map<string, string>> {
  const namesAs = async (subject?: string): Promise<string[]> => {
    const { device } = await compileAlone({ ...config, subject, entry: { ...config.entry, status: true } }, dataDir);
    return device?.connectors.flatMap(({ grants = [] }) => grants.map(credentialName)) ?? [];
  };
  const own = await namesAs(config.subject);
  const others = own.length > 0 ? await namesAs(other) : [];
  return new Map(others.flatMap((name, index) => (name === own[index] ? [] : [[name, own[index]!] as const])));
}

async function moveToken(dependencies: Dependencies, from: string, to: string): Promise<void> {
  const { client } = dependencies;
  if ((await describeWorkflow(client, credentialId(from)))?.status.name !== 'RUNNING') return;
  const token = await client.workflow.getHandle(credentialId(from)).query<StoredToken | null>('state');
  // An authorization that was given under the new name is the later one.
  if (token && (await describeWorkflow(client, credentialId(to)))?.status.name !== 'RUNNING') {
    await client.workflow.signalWithStart('credential', {
      workflowId: credentialId(to),
      taskQueue: TASK_QUEUE,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
      signal: 'consent',
      signalArgs: [token],
    });
  }
  await endCredential(dependencies, from);
}

async function forgetMembers(
  dependencies: Dependencies,
  device: string,
  encrypted: EncryptedConfig | null,
  members: Member[],
  { names, keepsLetters }: Forgetting,
): Promise<Member[]> {
  const { client, store } = dependencies;
  const gone: Member[] = [];
  for (const member of members.filter(({ name }) => names.includes(name))) {
    const memo = (await describeWorkflow(client, connectorId(device, member)))?.memo?.status as
      ConnectorMemo | undefined;
    if (isParked(member, memo)) gone.push(member);
  }
  const left = members.filter((member) => !gone.includes(member));
  for (const member of gone) {
    await end(dependencies, connectorId(device, member));
    for (const stream of keepsLetters ? [] : await streamsOf(dependencies, device, member))
      await store.trimmer.forget(stream);
    // A connector with another value in its name goes on with the same keys.
    const owners = keyOwnerOf(device, member);
    if (left.every((other) => keyOwnerOf(device, other) !== owners)) await store.keySpaces.forgetOwners(owners);
  }
  if (left.length === 0 && encrypted) await forgetAuthorizations(dependencies, encrypted);
  return left;
}

/** Only a config that still works can tell which they are. */
async function forgetAuthorizations(dependencies: Dependencies, encrypted: EncryptedConfig): Promise<void> {
  const authorizations = await decryptConfig(dependencies, encrypted)
    .then((config) =>
      config.replay || config.subject ? undefined : authorizationsOf(config, '/', dependencies.dataDir),
    )
    .catch(() => undefined);
  for (const name of authorizations?.values() ?? []) await endCredential(dependencies, name);
}

/** Whoever gets the device's name next must not find its token. */
async function endCredential(dependencies: Dependencies, name: string): Promise<void> {
  await end(dependencies, credentialId(name));
  dependencies.tokens.forget(name);
}

async function end({ client }: Dependencies, workflowId: string): Promise<void> {
  await client.workflow
    .getHandle(workflowId)
    .terminate('Its state is forgotten, or has a new name.')
    .catch(unlessMissing);
}
