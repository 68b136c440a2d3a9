import type { Dependencies } from './dependencies.js';
import type { Devices } from './devices.js';
import { createFetchActivity } from './fetch.js';
import { createJobActivities } from './jobs.js';
import { createPlanActivities } from './plan.js';

export type Activities = ReturnType<typeof createFetchActivity> & ReturnType<typeof createPlanActivities>;

export function createActivities(dependencies: Dependencies, devices: Devices): Activities {
  return {
    ...createFetchActivity(dependencies, devices),
    ...createPlanActivities(dependencies, devices),
    ...createJobActivities(dependencies),
  };
}
