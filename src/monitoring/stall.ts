// Stalls that a workflow cannot report itself: nothing is running it, it is waiting, or it runs and finds nothing.
import { defaultPayloadConverter } from '@temporalio/common';
import type { FoundConnector } from '../control/directory.js';
import { millisecondsOf } from '../control/workers.js';
import type { Stall, Suggestions } from '../model/diagnosis.js';
import { INBOUND } from '../model/inbound.js';
import type { FetchHeartbeat } from '../model/polling/pass.js';
import { LATE_MS, SLOW_MS } from '../model/status.js';
import { SECOND } from '../model/window.js';
import { counted, describeDuration, oneLine } from '../model/wording.js';
import type { Store } from '../store/store.js';
import { countAlive } from '../store/workers.js';

/** A worker that has died must not count by the time that its connectors are late. */
const ALIVE_MS = LATE_MS - 2 * SECOND;

export function endedStall(how: string, suggest: Suggestions): Stall {
  const nextStep = `A worker brings it back from its last state within seconds, and so does ${suggest.start}.`;
  return { cause: 'config', message: `Its workflow has been ended from outside (${oneLine(how)}).`, nextStep };
}

export function abandonment(
  { memo, execution }: FoundConnector,
  areWorkersThere: boolean,
  suggest: Suggestions,
  now: number,
): Stall | undefined {
  if (!execution || execution.endedAs) return endedStall(execution?.endedAs ?? 'deleted', suggest);
  const dueAt = memo ? memo.dueAt : execution.startedAt;
  const { pendingActivities, pendingChildren } = execution.pending ?? {};
  if (areWorkersThere && execution.isBroken) {
    const nextStep = "Terminate it in Temporal's Web UI, which shows the error. It comes back from its cursor.";
    return { cause: 'config', message: 'Its workflow fails on every worker.', nextStep };
  }
  // One from a listing was not late when it was listed.
  if (dueAt === null || !execution.pending || (areWorkersThere && pendingChildren?.length)) return undefined;
  const signs = (areWorkersThere ? (pendingActivities ?? []) : []).flatMap((activity) =>
    [activity.lastStartedTime, activity.lastHeartbeatTime, activity.nextAttemptScheduleTime].map(millisecondsOf),
  );
  const lateMs = now - Math.max(dueAt, ...signs);
  if (lateMs < LATE_MS) return undefined;
  return {
    cause: 'worker',
    message: `No worker has run it for ${describeDuration(lateMs)}.`,
    nextStep: `Start ${suggest.run} or a \`pollard worker\`, or add one if they are overloaded.`,
  };
}

/** None where the store cannot be seen. */
export async function countWorkers({ database }: Store): Promise<number> {
  return database.exists ? countAlive(database, ALIVE_MS).catch(() => 0) : 0;
}

/** A connector that is late while workers are alive waits for its turn. It is not deserted, and nothing about it is broken. */
export function asOverload(stall: Stall | undefined, workers: number): Stall | undefined {
  if (stall?.cause !== 'worker' || workers === 0) return stall;
  return {
    cause: 'worker',
    message: `${stall.message.replace(/\.$/, '')}, with ${counted(workers, 'worker')} alive. The workers or Temporal are overloaded, or are catching up after a start.`,
    nextStep: 'It goes on from its cursor by itself. If this lasts, add processors or workers, or raise poll_interval.',
  };
}

/** A fetch that is alive, and has been waiting for one answer for long. */
export function longWait({ execution }: FoundConnector, now: number): (Stall & { waitedMs: number }) | undefined {
  const payload = execution?.pending?.pendingActivities?.[0]?.heartbeatDetails?.payloads?.[0];
  const { waiting } = payload ? defaultPayloadConverter.fromPayload<FetchHeartbeat>(payload) : {};
  const waitedMs = now - (waiting?.since ?? now);
  if (!waiting || waitedMs < SLOW_MS) return undefined;
  return {
    cause: waiting.on === 'the API' ? 'api' : 'storage',
    message: `It has been waiting for ${waiting.on} for ${describeDuration(waitedMs)}.`,
    nextStep: 'If no answer comes within the timeout, the page is tried again.',
    waitedMs,
  };
}

export function silence({ memo }: FoundConnector, suggest: Suggestions, now: number): Stall | undefined {
  if (memo?.state !== 'running' || memo.expectEventsWithinMs === undefined) return undefined;
  const silentMs = now - Math.max(memo.lastEventAt ?? 0, memo.runningSince);
  if (silentMs <= memo.expectEventsWithinMs) return undefined;
  return {
    cause: 'silence',
    message: `No event has come for ${describeDuration(silentMs)}, which is longer than expect_events_within.`,
    nextStep:
      memo.identity === INBOUND
        ? 'Check at the sender that it still sends, and that it reaches the listener.'
        : `See with ${suggest.withFile('test')} whether the API has events, and whether eventsJsonPaths finds them.`,
  };
}
