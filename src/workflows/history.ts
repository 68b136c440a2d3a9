import { makeContinueAsNewFunc, workflowInfo, type Workflow } from '@temporalio/workflow';

/** Short histories keep a worker's start quick, since it replays each of them. */
const LONGEST_HISTORY = 500;

export function isHistoryLong(): boolean {
  const { historyLength, continueAsNewSuggested } = workflowInfo();
  return historyLength > LONGEST_HISTORY || continueAsNewSuggested;
}

/** Continues as new. The memo goes along, or the workflow would show no state until a worker has begun the next run. */
export function continueWithMemo<Flow extends Workflow>(...args: Parameters<Flow>): Promise<never> {
  return makeContinueAsNewFunc<Flow>({ memo: workflowInfo().memo })(...args);
}
