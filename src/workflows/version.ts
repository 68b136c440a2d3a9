import { patched } from '@temporalio/workflow';

/** False only while a history of version 1 is replayed. From its first new task on, such a workflow is current too. */
export function isCurrent(): boolean {
  return patched('version-2');
}
