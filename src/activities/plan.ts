import { setTimeout as sleep } from 'node:timers/promises';
import type { Device } from '../config/device.js';
import type { FailureReport } from '../model/failure.js';
import type { ConnectorPlan, DevicePlan, InheritedState, EncryptedConfig } from '../model/plan.js';
import type { ConnectorMemo } from '../model/status.js';
import { SECOND } from '../model/window.js';
import { nextCronTime } from '../schema/cron.js';
import { replayPlanOf } from '../sources/replay.js';
import type { Connector } from '../sources/source.js';
import type { Dependencies } from './dependencies.js';
import type { Devices } from './devices.js';
import { reportOf } from './failures.js';
import { createRenameActivities, type RenameActivities } from './rename.js';
import { configureStreams } from './streams.js';
import { describeWorkflow } from './workflow-lookup.js';

/** A connector that has just been retired gets this long to hand back its last page. */
const PARKING_MS = 20 * SECOND;
const QUERY_MS = 10 * SECOND;

export interface PlanActivities extends RenameActivities {
  /** Opens a device's config and says which connectors it holds. Only a worker can, as references resolve there. */
  planDevice(name: string, config: EncryptedConfig): Promise<DevicePlan | { failure: FailureReport }>;
  /** What a workflow that has ended, or is being parked, leaves to its successor. Null if Temporal has forgotten it. */
  findInheritance(workflowId: string): Promise<InheritedState | null>;
  /** Workflows have no time zones. */
  nextCronTime(pattern: string, timezone: string): Promise<number | null>;
}

export function createPlanActivities(dependencies: Dependencies, devices: Devices): PlanActivities {
  const { client, keyring } = dependencies;

  return {
    ...createRenameActivities(dependencies, devices),
    nextCronTime: async (pattern, timezone) => nextCronTime(pattern, timezone),

    async planDevice(name, config) {
      try {
        const compiled = await devices.compile(name, config);
        const { device } = compiled;
        if (device) await configureStreams(dependencies, { ...compiled, device });
        const connectors = device?.connectors.map((connector) => planOf(connector, device));
        return { connectors: connectors ?? [], off: !device, disabled: device?.disabled ?? [] };
      } catch (error) {
        return { failure: reportOf(error, keyring) };
      }
    },

    async findInheritance(workflowId) {
      const handle = client.workflow.getHandle(workflowId);
      for (const deadline = Date.now() + PARKING_MS; ; await sleep(100)) {
        const description = await describeWorkflow(client, workflowId);
        if (!description) return null;
        const memo = description.memo?.status as ConnectorMemo | undefined;
        if (description.status.name === 'RUNNING' && memo?.dueAt !== null && Date.now() < deadline) continue;
        const state = await client
          .withDeadline(Date.now() + QUERY_MS, () => handle.query('state'))
          .catch(() => undefined);
        return state ? { state } : { memo };
      }
    },
  };
}

function planOf(connector: Connector, device: Device): ConnectorPlan {
  const { name, template, identity, endpoint, schedule } = connector;
  return {
    name,
    template,
    workflow: device.replay ? 'replay' : 'connector',
    identity,
    endpoint: connector.dedupe && endpoint,
    schedule,
    replay: device.replay && replayPlanOf(device.replay, connector, device.liveName),
  };
}
