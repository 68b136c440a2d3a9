// A workflow that is terminated cannot bring itself back, and Temporal deletes its state after the retention period.
import { decryptConfig, queryConfig } from '../activities/configs.js';
import { messageOf } from '../model/failure.js';
import { connectorId, deviceId } from '../model/ids.js';
import { isoTime } from '../model/window.js';
import type { Cluster } from './cluster.js';
import { findDevice } from './directory.js';
import { describe, HAS_ENDED, list } from './executions.js';
import { startDevice, whyEnded } from './start.js';

const ENDED = `WorkflowType IN ("device", "connector", "replay") AND ${HAS_ENDED}`;

export interface Restart {
  /** For the log. */
  line: string;
  hasFailed?: boolean;
}

/** Starts again what has ended since `since`, from its last state. One that fails does not hold up the others. */
export async function* restartEnded(cluster: Cluster, since: number, signal: AbortSignal): AsyncGenerator<Restart> {
  const ended = await list(cluster, `${ENDED} AND CloseTime > "${isoTime(since)}"`);

  for (const workflowId of ended.keys()) {
    const name = workflowId.split('/')[1]!;
    try {
      const device = (await describe(cluster, workflowId))?.endedAs ? await findDevice(cluster, name) : undefined;
      const isWanted =
        workflowId === deviceId(name) ||
        device?.members.some((each) => !each.removed && connectorId(name, each) === workflowId);
      if (!device?.revision || device.removed || !isWanted) continue;
      const config = await decryptConfig(cluster, await queryConfig(cluster.client, deviceId(name)));
      const why = await whyEnded(cluster, workflowId);
      yield { line: `${why} It begins again from its last state. To park it, use \`pollard stop\`.` };
      await startDevice(cluster, config, { origin: device.origin, file: device.file, isRevival: true, signal });
    } catch (error) {
      const line = `The workflow ${workflowId} has ended, and cannot begin again: ${messageOf(error)}`;
      yield { line: `${line} If that lasts, run \`pollard start\` with its config file.`, hasFailed: true };
    }
  }
}
