// Writes an idle poller's heartbeat, and reads it from Temporal, which needs no worker.
import { deflateSync, inflateSync } from 'node:zlib';
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import type { IdleHeartbeat, IdleProgress, IdleLoopOrder } from '../../model/polling/idle-polling.js';
import type { ConnectorMemo } from '../../model/status.js';
import { describeWorkflow } from '../workflow-lookup.js';

/** A memo with many gaps is left out, so that a heartbeat stays far below Temporal's 2 MB. */
const LONGEST_STATUS = 1200;

export function heartbeatOf(
  named: { order: IdleLoopOrder; progress: IdleProgress }[],
  running: IdleLoopOrder[],
): IdleHeartbeat {
  const entries = running.map(({ id, status }) => JSON.stringify([id, status]));
  const json = `[${entries.filter(({ length }) => length <= LONGEST_STATUS).join()}]`;
  return {
    version: 1,
    sightings: Object.fromEntries(named.map(({ order, progress }) => [order.id, progress])),
    statuses: deflateSync(json, { level: 1 }).toString('base64'),
  };
}

/** With the ids of their idle loops. */
export function statusesIn({ statuses }: FoundHeartbeat): [string, ConnectorMemo][] {
  if (!statuses) return [];
  return JSON.parse(inflateSync(Buffer.from(statuses, 'base64')).toString()) as [string, ConnectorMemo][];
}

export interface FoundHeartbeat extends Omit<IdleHeartbeat, 'version'> {
  /** Its idle poller has neither closed nor timed out. */
  isLive: boolean;
}

export async function readIdleHeartbeat(client: Client, idlePollerId: string): Promise<FoundHeartbeat> {
  const description = await describeWorkflow(client, idlePollerId);
  const activity = description?.raw.pendingActivities?.[0];
  const payload = activity?.heartbeatDetails?.payloads?.[0];
  const heartbeat = payload ? defaultPayloadConverter.fromPayload(payload) : description?.memo?.roster;
  return { sightings: {}, ...(heartbeat as IdleHeartbeat | undefined), isLive: activity?.attempt === 1 };
}
