import { createFetchActivity, type FetchActivity } from './fetch.js';
import type { IdlePollingActivities } from './idle-polling/activities.js';
import type { IdlePollingDependencies } from './idle-polling/idle-loop.js';
import { createInboundActivities, type InboundActivities } from './inbound.js';
import { createJobActivities } from './jobs.js';
import { createPlanActivities, type PlanActivities } from './plan.js';
import { createReplayActivities, type ReplayActivities } from './replay.js';

export type Activities = FetchActivity & PlanActivities & ReplayActivities & InboundActivities & IdlePollingActivities;

export function createActivities(
  dependencies: IdlePollingDependencies,
  idlePolling: IdlePollingActivities,
): Activities {
  const { devices, openReads } = dependencies;
  return {
    ...createFetchActivity(dependencies, devices, openReads),
    ...createPlanActivities(dependencies, devices),
    ...createJobActivities(dependencies),
    ...createReplayActivities(dependencies),
    ...createInboundActivities(dependencies),
    ...idlePolling,
  };
}
