// A connector's side of a watch: it hands its polls to a worker, and sleeps until it gets them back.
import { condition, proxyActivities, proxyLocalActivities, uuid4, workflowInfo } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import type { Assignment } from '../model/plan.js';
import type { Poller } from '../model/poller.js';
import type { ConnectorMemo } from '../model/status.js';
import { watchLengthMs, type Handback } from '../model/watch.js';
import { MINUTE } from '../model/window.js';
import { configRefOf, type Inbox } from './controls.js';

/** A command waits no longer for a worker that may be dead. What the watch has read is then read again. */
const RECALL_PATIENCE = '700ms';

const { beginWatch } = proxyLocalActivities<Activities>({ startToCloseTimeout: '30s', retry: { maximumAttempts: 1 } });

/** Resolves with nothing if no worker took the watch, or none gave it back. A command ends it. */
export async function leaveToWatcher(
  { assignment, poller, memo }: { assignment: Assignment; poller: Poller; memo: ConnectorMemo },
  inbox: Inbox,
): Promise<{ handback: Handback; taskQueue: string } | undefined> {
  const { name: connector, schedule } = assignment.plan;
  const id = uuid4().slice(0, 13);
  const { workflowId } = workflowInfo();
  const order = { id, workflowId, device: assignment.device, connector, config: configRefOf(assignment) };
  let handback: Handback | undefined;
  inbox.onWake = (given) => void (given.id === id && (handback ??= given));

  const receipt = await beginWatch({ ...order, schedule, poller }).catch(() => null);
  if (!receipt) return undefined;
  const { watcher, taskQueue } = receipt;
  inbox.publish({ ...memo, watch: { id, watcher } });
  await condition(() => !!handback || !inbox.isEmpty, watchLengthMs(schedule) + schedule.intervalMs + MINUTE);

  if (!handback) {
    // It stays scheduled after the patience has run out, so that a worker that is only slow still stops polling.
    const { endWatch } = proxyActivities<Activities>({ taskQueue, scheduleToCloseTimeout: '1m' });
    void endWatch(id).then(
      (given) => (handback ??= given ?? undefined),
      () => {},
    );
    await condition(() => !!handback, RECALL_PATIENCE);
  }
  return handback && { handback, taskQueue };
}
