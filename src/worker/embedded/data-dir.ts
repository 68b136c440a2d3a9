// One process at a time owns a data dir and runs its server. The others find that server through `server.json`.
import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'libsql';
import { codeOf, messageOf, UserError } from '../../model/failure.js';
import { hasEnded, thisProcess } from '../../store/workers.js';
import { endOrphan, startServer, type Ports } from './server.js';

const WAIT_FOR_OWNER_MS = 60_000;

/**
 * `sole` is for `run`, which must own the server. `shared` uses the running one, or else starts one that others may
 * use. `brief` does the same for a moment, during which others wait.
 */
export type ServerUse = 'sole' | 'shared' | 'brief';

export interface Embedded {
  address: string;
  uiUrl?: string;
  isOwn: boolean;
  release(): Promise<void>;
}

interface Notice {
  version: 1;
  owner: number;
  server: number;
  /** Set while others may use the server. */
  address?: string;
  uiUrl?: string;
}

export async function joinOrOwn(
  dataDir: string,
  use: ServerUse,
  { port, uiPort, namespace }: Ports & { namespace?: string },
): Promise<Embedded> {
  const file = join(dataDir, 'server.json');
  const read = (): Notice | undefined => noticeIn(file);
  let notice: Notice = { version: 1, owner: process.pid, server: 0 };
  const post = (change: Partial<Notice>): void => {
    writeFileSync(`${file}.tmp`, JSON.stringify((notice = { ...notice, ...change })));
    renameSync(`${file}.tmp`, file);
  };

  let unlock: (() => void) | undefined;
  for (const deadline = Date.now() + WAIT_FOR_OWNER_MS; !(unlock = tryLock(dataDir)); await sleep(50)) {
    const { address, uiUrl, owner = 0 } = read() ?? {};
    const isServed = address !== undefined && !hasEnded({ ...thisProcess(), pid: owner });
    if (isServed && use !== 'sole') return { address, uiUrl, isOwn: false, release: () => Promise.resolve() };
    if (isServed || Date.now() > deadline) {
      throw new UserError(
        `Pollard is already running in ${dataDir} (process ${owner}). Stop it, change it with \`pollard start\`, or use another --data-dir.`,
      );
    }
  }

  try {
    await endOrphan(read()?.server, dataDir);
    post({});
    const server = await startServer({ dataDir, port, uiPort, namespace, onSpawn: (pid) => post({ server: pid }) });
    if (use !== 'brief') post({ address: server.address, uiUrl: server.uiUrl });
    const release = async (): Promise<void> => {
      post({ address: undefined });
      await server.stop();
      rmSync(file);
      unlock();
    };
    return { address: server.address, uiUrl: server.uiUrl, isOwn: true, release };
  } catch (error) {
    unlock();
    throw error;
  }
}

/** It only describes processes, so one that is damaged is as good as none. */
function noticeIn(file: string): Notice | undefined {
  try {
    return JSON.parse(readFileSync(file, 'utf8')) as Notice;
  } catch {
    return undefined;
  }
}

/** SQLite's lock is the system's, so it ends with its process however that ends. */
function tryLock(dataDir: string): (() => void) | undefined {
  const database = new Database(join(dataDir, 'lock'));
  try {
    database.exec('PRAGMA busy_timeout = 0; PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
    return () => void database.close();
  } catch (error) {
    database.close();
    if (codeOf(error) === 'SQLITE_BUSY') return undefined;
    throw new UserError(
      `${join(dataDir, 'lock')} cannot be used (${messageOf(error)}). If no Pollard runs there, delete it.`,
    );
  }
}
