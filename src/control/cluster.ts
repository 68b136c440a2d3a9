import type { Client, WorkflowOptions } from '@temporalio/client';
import type { Keyring } from '../config/keyring.js';
import { TASK_QUEUE, WORKFLOW_TASK_TIMEOUT } from '../model/ids.js';
import type { Store } from '../store/store.js';

/** A Temporal namespace, the key to what Pollard keeps in it, this host's data dir, and the store. */
export interface Cluster {
  client: Client;
  keyring: Keyring;
  /** The file that holds the key, if one does. */
  keyFile?: string;
  dataDir: string;
  store: Store;
  /** The flags that lead a command here, for those that messages suggest. */
  flags: string[];
  /** The server has only just been started, so its listing may lack what happened before it last stopped. */
  isListingStale?: boolean;
  /** Temporal's Web UI, if its address is known. */
  uiUrl?: string;
}

/** The options with which a command or a worker starts a workflow. */
export function startOptionsOf(workflowId: string): WorkflowOptions {
  return { workflowId, taskQueue: TASK_QUEUE, workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT };
}

export function workflowUrl({ client, uiUrl }: Cluster, workflowId: string, runId?: string): string | undefined {
  if (!uiUrl) return undefined;
  const namespace = encodeURIComponent(client.options.namespace);
  // Without a run, the UI searches for the id, and does not escape it in its query.
  const run = runId && /["\\]/.test(workflowId) ? `/${runId}/history` : '';
  return `${uiUrl.replace(/\/+$/, '')}/namespaces/${namespace}/workflows/${encodeURIComponent(workflowId)}${run}`;
}
