// A device's config on its way through Temporal: encrypted, and in parts where it is too large for one payload.
import type { Client } from '@temporalio/client';
import { revisionOf, type DeviceConfig } from '../config/device.js';
import type { Keyring } from '../config/keyring.js';
import type { Encrypted } from '../model/encrypted.js';
import { Failure } from '../model/failure.js';
import { configPartId, TASK_QUEUE } from '../model/ids.js';
import type { EncryptedConfig } from '../model/plan.js';
import { unlessMissing } from './workflow-lookup.js';

/** A device's state may hold two first parts, and Temporal takes 2 MB in one payload. */
const PART_LENGTH = 500_000;

interface Access {
  client: Client;
  keyring: Keyring;
}

/** Starts a workflow for each part after the first. `change` names them. */
export async function storeConfig(
  { client, keyring }: Access,
  config: DeviceConfig,
  device: string,
  change: string,
): Promise<EncryptedConfig> {
  const whole = keyring.encrypt(config);
  const parts: string[] = [];
  for (let start = PART_LENGTH; start < whole.length; start += PART_LENGTH) {
    const workflowId = configPartId(device, change, parts.length + 1);
    await client.workflow.start('configPart', {
      workflowId,
      taskQueue: TASK_QUEUE,
      args: [whole.slice(start, start + PART_LENGTH)],
    });
    parts.push(workflowId);
  }
  return {
    revision: revisionOf(config, keyring),
    sealed: whole.slice(0, PART_LENGTH),
    ...(parts.length > 0 && { parts }),
  };
}

export async function decryptConfig(
  { client, keyring }: Access,
  { sealed, parts = [] }: EncryptedConfig,
): Promise<DeviceConfig> {
  let whole = sealed;
  for (const part of parts) whole += (await queryConfig(client, part)).sealed;
  return keyring.decrypt(whole as Encrypted<DeviceConfig>);
}

/** It takes a worker. */
export async function queryConfig(client: Client, holder: string): Promise<EncryptedConfig> {
  const config = await client.workflow.getHandle(holder).query<EncryptedConfig | null>('config').catch(unlessMissing);
  if (config) return config;
  throw new Failure(`The workflow ${holder} holds no config that works.`, { kind: 'config', summary: 'no config' });
}
