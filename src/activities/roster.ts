// Reads a watcher's roster from Temporal, which needs no worker.
import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import type { Roster } from '../model/watch.js';

export interface FoundRoster extends Pick<Roster, 'sightings'> {
  /** Its watcher has neither closed nor timed out. */
  isLive: boolean;
}

export async function readRoster(client: Client, watcher: string): Promise<FoundRoster> {
  try {
    const { raw, memo } = await client.workflow.getHandle(watcher).describe();
    const activity = raw.pendingActivities?.[0];
    const payload = activity?.heartbeatDetails?.payloads?.[0];
    const roster = (payload ? defaultPayloadConverter.fromPayload(payload) : memo?.roster) as Roster | undefined;
    return { sightings: roster?.sightings ?? {}, isLive: activity?.attempt === 1 };
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return { sightings: {}, isLive: false };
    throw error;
  }
}
