// Asks Temporal about a workflow that may not exist.
import { WorkflowNotFoundError, type Client, type WorkflowExecutionDescription } from '@temporalio/client';

export function describeWorkflow(client: Client, id: string): Promise<WorkflowExecutionDescription | undefined> {
  return client.workflow.getHandle(id).describe().catch(unlessMissing);
}

export function unlessMissing(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError) return undefined;
  throw error;
}
