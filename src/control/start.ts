// Makes the running workflows match a config.
import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { storeConfig } from '../activities/configs.js';
import { nameOf, type DeviceConfig, type LoadedDevice } from '../config/device.js';
import { messageOf } from '../model/failure.js';
import { deviceId, formerNamesOf, replayDeviceOf } from '../model/ids.js';
import type { Change, PollRequest } from '../model/plan.js';
import { newDeviceMemo } from '../model/status.js';
import { oneLine } from '../model/wording.js';
import { DEFAULT_CONCURRENCY, DEFAULT_REPLAY_INTERVAL_MS } from '../sources/replay.js';
import { startOptionsOf, type Cluster } from './cluster.js';
import { inNeedOfStart, runsStamp, stampOf, diffConfig } from './config-diff.js';
import { findDevice, readConnector, type FoundConnector, type FoundDevice } from './directory.js';
import { waitFor } from './wait.js';

const AT_ONCE = 8;

export const REPLACES_SAVE = 'the file replaces a change that was made by a save';

export async function changeTo(
  cluster: Cluster,
  config: DeviceConfig,
  rest: Omit<Change, 'id' | 'number' | 'config'>,
): Promise<Change> {
  const id = randomUUID();
  return {
    at: Date.now(),
    ...rest,
    id,
    number: config.entry.id,
    tenant: config.tenant,
    tags: config.entry.tags,
    config: await storeConfig(cluster, config, nameOf(config), id),
  };
}

export interface StartOptions extends Partial<
  Pick<Change, 'origin' | 'at' | 'request' | 'file' | 'isRevival' | 'stamp'>
> {
  /** Ends the wait for a worker. The change stays queued in Temporal. */
  signal: AbortSignal;
}

/** Starts or updates one device. Resolves once a worker has dealt with it, or with nothing if none did in time. */
export async function startDevice(
  cluster: Cluster,
  config: DeviceConfig,
  { signal, ...options }: StartOptions,
): Promise<FoundDevice | undefined> {
  const name = nameOf(config);
  const before = await findDevice(cluster, name);
  const change = await changeTo(cluster, config, {
    origin: 'file',
    ...options,
    formerNames: formerNamesIn(config),
    members: before?.endedAs ? before.members : undefined,
  });
  await cluster.client.workflow.signalWithStart('device', {
    ...startOptionsOf(deviceId(name)),
    args: [name],
    signal: 'apply',
    signalArgs: [change],
  });
  return waitFor(async () => {
    const device = await findDevice(cluster, name);
    if (device?.endedAs)
      return { ...device, failure: { kind: 'config', summary: await whyEnded(cluster, deviceId(name)) } };
    return device?.change === change.id && device;
  }, signal);
}

export function formerNamesIn({ entry, tenant, replay }: DeviceConfig): string[] | undefined {
  const names = formerNamesOf(entry.name, tenant, entry.renamed_from);
  return names.length === 0 ? undefined : replay ? names.map(replayDeviceOf) : names;
}

/** With the reason that Temporal, or whoever terminated it, gave. */
export async function whyEnded({ client }: Cluster, workflowId: string): Promise<string> {
  const handle = client.workflow.getHandle(workflowId, undefined, { followRuns: false });
  const reason = await client
    .withDeadline(Date.now() + 2000, () => handle.result())
    .then(() => 'it returned', messageOf);
  return `The workflow ${workflowId} has ended (${oneLine(reason).slice(0, 300)}).`;
}

/** One that was terminated begins again from its memo, only to take the signal. */
export async function signalDevice(
  { client }: Cluster,
  { name, endedAs, members, id, tenant, tags, origin, removed }: FoundDevice,
  signal: 'remove' | 'forget',
  ...signalArgs: unknown[]
): Promise<void> {
  const memo = { ...newDeviceMemo(), id, tenant, tags, origin, removed, members };
  const args = [endedAs ? { version: 1, name, config: null, memo } : name];
  await client.workflow.signalWithStart('device', { ...startOptionsOf(deviceId(name)), args, signal, signalArgs });
}

export interface Started {
  /** In the order of the config. `found` is absent where no worker answered in time. */
  devices: { name: string; isChanged: boolean; found?: FoundDevice }[];
  parked: string[];
}

export interface FleetOptions extends Pick<StartOptions, 'request' | 'file' | 'signal'> {
  /** Also those in which this process sees no change. */
  all?: boolean;
  /** The devices, if they have just been listed. */
  listing?: FoundDevice[];
  warn(text: string): void;
  /** From now on, the device's connectors have no other config than this one. It may be told twice. */
  onCurrent?(name: string): void;
}

/** Starts those of a file's devices that do not run as it says, and parks those that it no longer holds. */
export async function startAll(
  cluster: Cluster,
  loaded: LoadedDevice[],
  { all, listing, warn, onCurrent, ...options }: FleetOptions,
): Promise<Started> {
  const at = Date.now();
  const { running, leftOut } = await diffConfig(cluster, loaded, listing);
  const limit = pLimit(AT_ONCE);
  const rows = loaded.map((each, index) => {
    const [found, stamp] = [running[index], stampOf(each, running[index], options.file, cluster.keyring)];
    const isChanged = Boolean(all ?? options.request) || !runsStamp(found, stamp);
    if (found?.origin === 'save') warn(`${found.name}: ${REPLACES_SAVE}.`);
    if (!found || !isChanged) onCurrent?.(each.config.entry.name);
    return { name: each.config.entry.name, config: each.config, found, stamp, isChanged };
  });
  await limit.map(leftOut, (device) => signalDevice(cluster, device, 'remove'));

  const start = async (row: (typeof rows)[number]): Promise<void> => {
    row.isChanged = true;
    row.found = await startDevice(cluster, row.config, { ...options, at, stamp: row.stamp });
    onCurrent?.(row.name);
    if (!row.found?.failure) await moveReplays(cluster, row.config, options);
  };
  const kept = rows.filter(({ isChanged }) => !isChanged);
  const [needy] = await Promise.all([
    inNeedOfStart(
      cluster,
      kept.map(({ found }) => found!),
    ),
    limit.map(
      rows.filter(({ isChanged }) => isChanged),
      start,
    ),
  ]);
  await limit.map(
    kept.filter(({ name }) => needy.has(name)),
    start,
  );

  // One whose state has gone to its new name is not parked, but gone.
  const former = new Set(rows.flatMap(({ config }) => formerNamesIn(config) ?? []));
  const parked = await limit.map(leftOut, async ({ name }) =>
    former.has(name) && (await isGone(cluster, name, options.signal)) ? [] : name,
  );
  return { devices: rows, parked: parked.flat() };
}

/** Waits until the device has dealt with its signals. */
async function isGone(cluster: Cluster, name: string, signal: AbortSignal): Promise<boolean> {
  const settled = await waitFor(async () => {
    const found = await findDevice(cluster, name);
    return !found?.isBehind && { found };
  }, signal);
  return !settled?.found;
}

/** What `pollard replay` has collected under a device's earlier name counts for its coverage, and what is left goes on. */
async function moveReplays(cluster: Cluster, config: DeviceConfig, { file, signal }: StartOptions): Promise<void> {
  const replay = { ranges: {}, concurrency: DEFAULT_CONCURRENCY, intervalMs: DEFAULT_REPLAY_INTERVAL_MS };
  for (const name of formerNamesOf(config.entry.name, config.tenant, config.entry.renamed_from)) {
    if (!(await findDevice(cluster, replayDeviceOf(name)))) continue;
    await startDevice(cluster, { ...config, replay }, { origin: 'command', file, signal });
    await isGone(cluster, replayDeviceOf(name), signal);
  }
}

/** Whether a connector has carried out a poll request, or is parked or ended and so never will. */
export function hasAnswered({ memo, execution }: FoundConnector, request: PollRequest): boolean {
  const isParked = memo?.dueAt === null && memo.state !== 'done' && !execution?.pending?.pendingWorkflowTask;
  return memo?.answered === request.id || isParked || execution?.endedAs !== undefined;
}

/** Waits until each connector of a device has answered a poll request. */
export async function awaitPolls(
  cluster: Cluster,
  device: FoundDevice,
  request: PollRequest,
  signal: AbortSignal,
): Promise<FoundConnector[]> {
  const answered: FoundConnector[] = [];
  for (const member of device.members.filter(({ removed }) => !removed)) {
    const connector = await waitFor(async () => {
      const found = await readConnector(cluster, device, member);
      return hasAnswered(found, request) && found;
    }, signal);
    if (connector) answered.push(connector);
  }
  return answered;
}
