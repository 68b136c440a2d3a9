// A namespace has one store. A worker with another would repeat events, and keep dead letters where nobody sees them.
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { Failure, UserError } from '../model/failure.js';
import { SECOND } from '../model/window.js';
import { databaseIn } from '../store/database.js';
import { areRelated, idOf, nameDataDir, supersedes } from '../store/identity.js';
import type { Sql } from '../store/sql.js';
import { within } from '../time/within.js';
import { startOptionsOf, type Cluster } from './cluster.js';
import { describe } from './executions.js';

const WORKFLOW = 'store';
const EVERY_MS = 5 * SECOND;
/** A command must not wait twice for a PostgreSQL that does not answer. */
const COMMAND_WAIT_MS = 3 * SECOND;

interface KnownStore {
  id: string;
  /** Absent for PostgreSQL. */
  folder?: string;
}

export async function findStore(cluster: Cluster): Promise<(KnownStore & { isKept: boolean }) | undefined> {
  const execution = await describe(cluster, WORKFLOW);
  const known = execution?.memo.store as KnownStore | undefined;
  return known && { ...known, isKept: !execution!.endedAs };
}

/** For a worker. The first one gives the namespace its store. */
export async function requireStore(cluster: Cluster): Promise<void> {
  const database = databaseIn(cluster.dataDir);
  if (database.onOpen) return;
  await claim(cluster, database).catch(async (error: unknown) => {
    if (!(error instanceof Failure)) throw error;
    // PostgreSQL may only be away for the moment, and a worker that runs can tell of that.
    database.onOpen = (sql) => claim(cluster, sql);
    await database.close();
  });
}

/** Rejects once the namespace has another store, as after a restore. */
export async function watchStore(cluster: Cluster, signal: AbortSignal): Promise<never> {
  while (await sleep(EVERY_MS, true, { signal, ref: false }).catch(() => false)) {
    await claim(cluster, databaseIn(cluster.dataDir)).catch((error: unknown) => {
      if (error instanceof UserError) throw error;
    });
  }
  return new Promise(() => {});
}

/** Why this process's store is not the namespace's, if that is known. It changes nothing. */
export async function findOtherStore(cluster: Cluster): Promise<UserError | undefined> {
  const database = databaseIn(cluster.dataDir);
  const known = await findStore(cluster);
  if (!known) return undefined;
  const check = idOf(database, database).then((own) => refusalOf(cluster, own, known));
  return within(COMMAND_WAIT_MS, check).catch(() => undefined);
}

async function claim(cluster: Cluster, sql: Sql): Promise<void> {
  const { client, dataDir } = cluster;
  const database = databaseIn(dataDir);
  // In this order, since another worker of the data dir names it first and tells Temporal second.
  const known = await findStore(cluster);
  const own = await idOf(database, sql);
  const refusal = known && refusalOf(cluster, own, known);
  if (refusal) throw refusal;
  if (known?.isKept && known.id === own) return;
  const folder = database.url ? undefined : `${dataDir} on ${hostname()}`;
  try {
    await client.workflow.start(WORKFLOW, {
      ...startOptionsOf(WORKFLOW),
      workflowIdConflictPolicy: known ? 'TERMINATE_EXISTING' : 'FAIL',
      memo: { store: { id: own ?? nameDataDir(dataDir), folder } satisfies KnownStore },
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    await claim(cluster, sql);
  }
}

function refusalOf({ dataDir, keyFile }: Cluster, own: string | undefined, known: KnownStore): UserError | undefined {
  const { url } = databaseIn(dataDir);
  if (own !== undefined && (own === known.id || supersedes(own, known.id))) return undefined;
  // The embedded server lies in the data dir, so that is the right one wherever it has been moved.
  if (keyFile && known.folder && !url) return undefined;
  if (process.env.POLLARD_STORE_LOST === known.id) return undefined;

  const theirs = known.folder ? `in the data dir ${known.folder}` : 'in PostgreSQL';
  const why = own !== undefined && areRelated(own, known.id) ? ', where a backup has been restored' : '';
  const mine = url
    ? 'POLLARD_STORE_URL names another'
    : `without POLLARD_STORE_URL this process would use another, in ${dataDir}`;
  const remedy = known.folder
    ? 'On that host, use that --data-dir. For several hosts, move the store to PostgreSQL with `pollard backup` and `pollard restore`, and give all the same POLLARD_STORE_URL.'
    : 'Give every worker and command the same POLLARD_STORE_URL.';
  return new UserError(
    `The store of this Temporal namespace is ${theirs}${why}, and ${mine}. ${remedy} If that store is lost and has no backup, start once with POLLARD_STORE_LOST=${known.id}.`,
  );
}
