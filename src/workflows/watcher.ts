import { proxyActivities, upsertMemo } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { WATCHER_ACTIVITY } from '../model/watch.js';
import { signal } from './members.js';
import { outlastingCancel } from './signals.js';

const AT_ONCE = 200;

const { outliveWatcher } = proxyActivities<Activities>({
  activityId: WATCHER_ACTIVITY,
  startToCloseTimeout: '3650 days',
  heartbeatTimeout: '6s',
  retry: { initialInterval: '100ms', backoffCoefficient: 1 },
});

/** Lasts as long as a worker watches some quiet connectors. When the heartbeats end, it wakes them all. */
export function watcher(): Promise<void> {
  return outlastingCancel('It ends with its worker', async () => {
    const roster = await outliveWatcher();
    // For `status`, until each connector has taken over.
    upsertMemo({ roster });
    const waiting = Object.entries(roster.sightings).sort(([, a], [, b]) => a.dueAt - b.dueAt);
    while (waiting.length > 0) {
      const some = waiting.splice(0, AT_ONCE);
      await Promise.all(some.map(([id, sighting]) => signal(sighting.workflowId, 'wake', { id, sighting })));
    }
  });
}
