// Makes the running workflows match a config.
import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { storeConfig } from '../activities/configs.js';
import { nameOf, type DeviceConfig } from '../config/device.js';
import { messageOf } from '../model/failure.js';
import { deviceId, TASK_QUEUE, WORKFLOW_TASK_TIMEOUT } from '../model/ids.js';
import type { Change, PollRequest } from '../model/plan.js';
import { newDeviceMemo } from '../model/status.js';
import { oneLine } from '../model/wording.js';
import type { Cluster } from './cluster.js';
import { findDevice, findDevices, readConnector, type FoundConnector, type FoundDevice } from './directory.js';
import { waitFor } from './wait.js';

const AT_ONCE = 8;

export async function changeTo(
  cluster: Cluster,
  config: DeviceConfig,
  rest: Omit<Change, 'id' | 'number' | 'config'>,
): Promise<Change> {
  const id = randomUUID();
  return {
    ...rest,
    id,
    number: config.entry.id,
    tenant: config.tenant,
    tags: config.entry.tags,
    config: await storeConfig(cluster, config, nameOf(config), id),
  };
}

export interface StartOptions extends Partial<Pick<Change, 'origin' | 'request' | 'file' | 'isRevival'>> {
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
    members: before?.endedAs ? before.members : undefined,
  });
  await cluster.client.workflow.signalWithStart('device', {
    ...workflowOf(name),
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

function workflowOf(name: string): { workflowId: string; taskQueue: string; workflowTaskTimeout: number } {
  return { workflowId: deviceId(name), taskQueue: TASK_QUEUE, workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT };
}

/** With the reason that Temporal, or whoever terminated it, gave. */
export async function whyEnded({ client }: Cluster, workflowId: string): Promise<string> {
  const handle = client.workflow.getHandle(workflowId, undefined, { followRuns: false });
  const reason = await client
    .withDeadline(Date.now() + 2000, () => handle.result())
    .then(() => 'it returned', messageOf);
  return `The workflow ${workflowId} has ended (${oneLine(reason).slice(0, 300)}).`;
}

/** The devices that run and that a file no longer holds. */
export async function devicesLeftOut(cluster: Cluster, configs: DeviceConfig[]): Promise<FoundDevice[]> {
  const names = new Set(configs.map(({ entry }) => entry.name));
  return (await findDevices(cluster)).filter(
    ({ name, origin, removed }) => !names.has(name) && origin !== 'command' && !removed,
  );
}

export interface Started {
  /** In the order of the configs; absent where no worker answered in time. */
  devices: (FoundDevice | undefined)[];
  parked: string[];
}

/** Starts a file's devices, and parks those that it no longer holds. */
export async function startAll(
  cluster: Cluster,
  configs: DeviceConfig[],
  options: StartOptions & { onStarted?(name: string): void },
): Promise<Started> {
  const leftOut = await devicesLeftOut(cluster, configs);
  for (const { name, endedAs, members, id, origin } of leftOut) {
    // One that was terminated begins again from its memo, only to park its connectors.
    const memo = { ...newDeviceMemo(), id, origin, members };
    const args = [endedAs ? { version: 1, name, config: null, memo } : name];
    await cluster.client.workflow.signalWithStart('device', {
      ...workflowOf(name),
      args,
      signal: 'remove',
      signalArgs: [],
    });
  }
  const parked = leftOut.map(({ name }) => name);
  const devices = await pLimit(AT_ONCE).map(configs, async (config) => {
    const device = await startDevice(cluster, config, options);
    options.onStarted?.(config.entry.name);
    return device;
  });
  return { devices, parked };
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
