// Finds devices and connectors, and reads what their workflows publish. None of it needs a worker.
import { UserError } from '../model/failure.js';
import { connectorId, deviceId, parseSelector } from '../model/ids.js';
import { LATE_MS, newDeviceMemo, type ConnectorMemo, type DeviceMemo, type Member } from '../model/status.js';
import { notKnown } from '../schema/spelling.js';
import type { Cluster } from './cluster.js';
import { describe, list, readAll, type Execution } from './executions.js';

export interface FoundDevice extends DeviceMemo {
  name: string;
  /** How its workflow has ended, if it has: someone terminated it, or Temporal did. */
  endedAs?: string;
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
  return memo && { ...memo, name, endedAs: execution?.endedAs };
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

/** Throws a `UserError` if the selector names nothing. */
export async function selectDevices(cluster: Cluster, selector?: string): Promise<FoundDevice[]> {
  return selector === undefined ? findDevices(cluster) : [await select(cluster, selector)];
}

export async function findConnectors(cluster: Cluster, selector?: string): Promise<FoundConnector[]> {
  return connectorsOf(cluster, await selectDevices(cluster, selector));
}

export async function connectorsOf(cluster: Cluster, devices: FoundDevice[]): Promise<FoundConnector[]> {
  const members = devices.flatMap((device) => device.members.map((member) => ({ device, member })));
  const executions = await readAll(
    cluster,
    members.map(({ device, member }) => connectorId(device.name, member)),
    () => list(cluster, 'WorkflowType IN ("connector", "replay") AND ExecutionStatus = "Running"'),
    // Of one that is late, only a description says whether it is at work.
    ({ memo }) => 'status' in memo && ((memo.status as ConnectorMemo).dueAt ?? Infinity) > Date.now() - LATE_MS / 2,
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

async function select(cluster: Cluster, selector: string): Promise<FoundDevice> {
  const { device: name, connector } = parseSelector(selector);
  const device = await findDevice(cluster, name);
  if (!device)
    throw new UserError(
      `The device ${notKnown(
        name,
        (await findDevices(cluster)).map((known) => known.name),
      )}`,
    );
  if (connector === undefined) return device;
  const members = device.members.filter((member) => member.name === connector);
  if (members.length === 0)
    throw new UserError(
      `In "${name}", the connector ${notKnown(
        connector,
        device.members.map((known) => known.name),
      )}`,
    );
  return { ...device, members };
}
