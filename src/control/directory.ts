// Finds devices and connectors, and reads what their workflows publish. None of it needs a worker.
import { WorkflowNotFoundError, type WorkflowExecutionDescription } from '@temporalio/client';
import pLimit from 'p-limit';
import { UserError } from '../model/failure.js';
import { connectorId, deviceId, parseSelector } from '../model/ids.js';
import { newDeviceMemo, type ConnectorMemo, type DeviceMemo, type Member } from '../model/status.js';
import { notKnown } from '../schema/spelling.js';
import type { Cluster } from './cluster.js';

const AT_ONCE = 16;

export interface FoundDevice extends DeviceMemo {
  name: string;
  /** How its workflow has ended, if it has: someone terminated it, or Temporal did. */
  endedAs?: string;
}

export interface FoundConnector {
  device: string;
  /** The device's config file. */
  file?: string;
  member: Member;
  workflowId: string;
  /** Absent until its workflow has run for the first time. */
  memo?: ConnectorMemo;
  description?: WorkflowExecutionDescription;
}

export async function findDevice(cluster: Cluster, name: string): Promise<FoundDevice | undefined> {
  const description = await describe(cluster, deviceId(name));
  const endedAs = endingOf(description);
  // One that ended in its first task has published nothing.
  const memo = (description?.memo?.device as DeviceMemo | undefined) ?? (endedAs ? newDeviceMemo() : undefined);
  return memo && { ...memo, name, endedAs };
}

export function endingOf(description?: WorkflowExecutionDescription): string | undefined {
  const status = description?.status.name ?? 'RUNNING';
  return status === 'RUNNING' || status === 'CONTINUED_AS_NEW' ? undefined : status.toLowerCase().replace('_', ' ');
}

export async function findDevices(cluster: Cluster): Promise<FoundDevice[]> {
  // Closed runs too: the list lags, and would miss a device that has just continued as new.
  const names = new Set<string>();
  for await (const { workflowId } of cluster.client.workflow.list({ query: 'WorkflowType = "device"' })) {
    names.add(workflowId.slice(deviceId('').length));
  }
  const devices = await pLimit(AT_ONCE).map([...names].sort(), (name) => findDevice(cluster, name));
  return devices.filter((device) => device !== undefined);
}

/** Throws a `UserError` if the selector names nothing. */
export async function selectDevices(cluster: Cluster, selector?: string): Promise<FoundDevice[]> {
  return selector === undefined ? findDevices(cluster) : [await select(cluster, selector)];
}

export async function findConnectors(cluster: Cluster, selector?: string): Promise<FoundConnector[]> {
  return connectorsOf(cluster, await selectDevices(cluster, selector));
}

export function connectorsOf(cluster: Cluster, devices: FoundDevice[]): Promise<FoundConnector[]> {
  const members = devices.flatMap((device) => device.members.map((member) => ({ device, member })));
  return pLimit(AT_ONCE).map(members, ({ device, member }) => readConnector(cluster, device, member));
}

export async function readConnector(
  cluster: Cluster,
  { name: device, file }: Pick<FoundDevice, 'name' | 'file'>,
  member: Member,
): Promise<FoundConnector> {
  const workflowId = connectorId(device, member);
  const description = await describe(cluster, workflowId);
  return {
    device,
    file,
    member,
    workflowId,
    description,
    memo: description?.memo?.status as ConnectorMemo | undefined,
  };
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

export async function describe(
  { client }: Cluster,
  workflowId: string,
): Promise<WorkflowExecutionDescription | undefined> {
  try {
    return await client.workflow.getHandle(workflowId).describe();
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}
