import { FORMAT, queueOf } from './format.js';
import { isoTime, type Window } from './window.js';

export const TASK_QUEUE = queueOf(FORMAT);

/** How long a signal can wait on a worker that has died. */
export const WORKFLOW_TASK_TIMEOUT = 5000;

export function deviceId(device: string): string {
  return `device/${device}`;
}

/** `workflow` is the type that drives the connector, as its plan names it. */
export function connectorId(device: string, { name, workflow }: { name: string; workflow: string }): string {
  return `${workflow}/${device}/${name}`;
}

export function chunkId(device: string, connector: string, { from }: Window): string {
  return `chunk/${device}/${connector}/${isoTime(from)}`;
}

/** The device in which `pollard replay` keeps the replays of a live one. */
export function replayDeviceOf(device: string): string {
  return `${device}@replay`;
}

/** The live device of a replay's device. Any other name stays as it is. */
export function liveDeviceOf(device: string): string {
  return device.replace(/@replay$/, '');
}

export function tenantDeviceOf(device: string, tenant: string): string {
  return `${device}@${tenant}`;
}

/** The entry of `devices` that a tenant's device, or the replay of that, comes from. */
export function deviceOfTenant(name: string, tenant: string): string {
  return name.slice(0, name.lastIndexOf(tenantDeviceOf('', tenant)));
}

/** What a `renamed_from` may mean, in order: a tenant's earlier name within the same device, or a full name. */
export function formerNamesOf(name: string, tenant?: string, renamedFrom?: string): string[] {
  if (renamedFrom === undefined) return [];
  if (tenant === undefined || renamedFrom.includes('@')) return [renamedFrom];
  return [tenantDeviceOf(deviceOfTenant(name, tenant), renamedFrom), renamedFrom].filter((each) => each !== name);
}

export function configPartId(device: string, change: string, index: number): string {
  return `config/${device}/${change}/${index}`;
}

export function credentialId(name: string): string {
  return `credential/${name}`;
}

/** `device` or `device/connector`. A connector's name may hold slashes of its own. */
export function parseSelector(selector: string): { device: string; connector?: string } {
  const [device = '', connector] = selector.split(/\/(.*)/s);
  return { device, connector: connector || undefined };
}
