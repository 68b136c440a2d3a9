import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../control/cluster.js';
import { restartEnded } from '../control/restart-ended.js';
import { messageOf } from '../model/failure.js';
import { MINUTE, SECOND } from '../model/window.js';
import { unlessAborted } from '../time/within.js';
import { log } from './log.js';

const EVERY_MS = 10 * SECOND;
/** Temporal's list of workflows lags, and its clock may differ. */
const OVERLAP_MS = 5 * MINUTE;

/** Brings back the workflows that are terminated, until `signal` aborts. */
export async function runWatchdog(cluster: Cluster, signal: AbortSignal): Promise<void> {
  let failures = new Set<string>();
  for (let since = 0; await sleep(EVERY_MS, true, { signal }).catch(() => false);) {
    const began = Date.now();
    const round = async (): Promise<void> => {
      const failed = new Set<string>();
      for await (const { line, hasFailed } of restartEnded(cluster, since, AbortSignal.timeout(MINUTE))) {
        if (!failures.has(line)) log.error(line);
        if (hasFailed) failed.add(line);
      }
      failures = failed;
    };
    try {
      await unlessAborted(round(), signal);
      // Those that have failed must stay in the list, to be tried again.
      if (failures.size === 0) since = began - OVERLAP_MS;
    } catch (error) {
      log.debug(`Could not look for workflows that have ended: ${messageOf(error)}`);
    }
  }
}
