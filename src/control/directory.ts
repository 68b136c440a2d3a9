// Finds devices and connectors, and reads what their workflows publish. None of it needs a worker.
import { requireSelected } from '../config/selection.js';
import { connectorId, deviceId, parseSelector } from '../model/ids.js';
import type { Selector } from '../model/selector.js';
import { LATE_MS, newDeviceMemo, type ConnectorMemo, type DeviceMemo, type Member } from '../model/status.js';
import type { Cluster } from './cluster.js';
import { describe, list, readAll, type Execution } from './executions.js';

export interface FoundDevice extends DeviceMemo {
  name: string;
  /** How its workflow has ended, if it has: someone terminated it, or Temporal did. */
  endedAs?: string;
  /** It has messages that no worker has dealt with yet. A listing does not tell. */
  isBehind?: boolean;
}

export interface FoundConnector {
  device: string;
  tenant?: string;
  tags?: string[];
  /** The device's config file. */
  file?: string;
  member: Member;
  workflowId: string;
  /** Absent until its workflow has run for the first time. */
  memo?: ConnectorMemo;
  execution?: Execution;
}

export async function findDevice(cluster: Cluster, name: string): Promise<FoundDevice | undefined> {
  return deviceOf(name, await describe(cluster, deviceId(name)));
}

function deviceOf(name: string, execution?: Execution): FoundDevice | undefined {
  // One that ended in its first task has published nothing.
  const memo = (execution?.memo.device as DeviceMemo | undefined) ?? (execution?.endedAs ? newDeviceMemo() : undefined);
  if (!memo || memo.isForgotten) return undefined;
  const isBehind = memo.isApplying || Boolean(execution?.pending?.pendingWorkflowTask);
  return { ...memo, name, endedAs: execution?.endedAs, isBehind };
}

export async function findDevices(cluster: Cluster): Promise<FoundDevice[]> {
  // Closed runs too: the list lags, and would miss a device that has just continued as new.
  const listed = await list(cluster, 'WorkflowType = "device"');
  const ids = [...listed.keys()].sort();
  const executions = await readAll(
    cluster,
    ids,
    async () => listed,
    ({ memo }) => 'device' in memo,
  );
  return ids.flatMap((id, index) => deviceOf(id.slice(deviceId('').length), executions[index]) ?? []);
}

/** Each with only its selected members. No selector names all; one that names nothing throws a `UserError`. */
export async function selectDevices(cluster: Cluster, selector: Selector = []): Promise<FoundDevice[]> {
  const names = new Set([selector].flat().map((text) => parseSelector(text).device));
  if (names.size === 0) return findDevices(cluster);
  // Asked for by name first, since the listing lags, and costs as much as there are devices.
  const asked = await Promise.all([...names].map((name) => findDevice(cluster, name)));
  const exact = asked.filter((device) => device !== undefined);
  const isSettled = asked.every((device) => device && !device.removed) && !String(selector).includes(',');
  const others = isSettled ? [] : (await findDevices(cluster)).filter(({ name }) => !names.has(name));
  const selected = requireSelected([...exact, ...others], ({ members }) => members.map(({ name }) => name), selector);
  return Array.from(selected, ([device, wanted]) => ({
    ...device,
    members: device.members.filter(({ name }) => wanted?.has(name) ?? true),
  }));
}

export async function findConnectors(cluster: Cluster, selector?: Selector): Promise<FoundConnector[]> {
  return connectorsOf(cluster, await selectDevices(cluster, selector));
}

/** Of one that is late, only a description says whether it is at work. */
function isOnTime({ dueAt }: ConnectorMemo): boolean {
  return (dueAt ?? Infinity) > Date.now() - LATE_MS / 2;
}

/** `isEnough` says whether a memo from the listing will do. */
export async function connectorsOf(
  cluster: Cluster,
  devices: FoundDevice[],
  isEnough = isOnTime,
): Promise<FoundConnector[]> {
  const members = devices.flatMap((device) => device.members.map((member) => ({ device, member })));
  const executions = await readAll(
    cluster,
    members.map(({ device, member }) => connectorId(device.name, member)),
    () => list(cluster, 'WorkflowType IN ("connector", "replay") AND ExecutionStatus = "Running"'),
    ({ memo }) => 'status' in memo && isEnough(memo.status as ConnectorMemo),
  );
  return members.map(({ device, member }, index) => connectorOf(device, member, executions[index]));
}

export async function readConnector(
  cluster: Cluster,
  device: Pick<FoundDevice, 'name' | 'tenant' | 'tags' | 'file'>,
  member: Member,
): Promise<FoundConnector> {
  return connectorOf(device, member, await describe(cluster, connectorId(device.name, member)));
}

function connectorOf(
  { name: device, tenant, tags, file }: Pick<FoundDevice, 'name' | 'tenant' | 'tags' | 'file'>,
  member: Member,
  execution?: Execution,
): FoundConnector {
  const memo = execution?.memo.status as ConnectorMemo | undefined;
  return { device, tenant, tags, file, member, workflowId: connectorId(device, member), execution, memo };
}
