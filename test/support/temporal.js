import { randomBytes } from 'node:crypto';
import { startServer } from '#pollard/worker/embedded/server';
import { Client, Connection } from '@temporalio/client';
import { Folder } from './folder.js';
import { eventually } from './project.js';

/** A Temporal server that is no project's own, as a team's cluster would be. `env` is what its workers and commands need. */
export async function cluster(t) {
  const folder = new Folder({ after() {} });
  let pid;
  const server = await startServer({ dataDir: folder.dir, onSpawn: (spawned) => (pid = spawned) });
  t.after(() => server.stop().then(() => folder.remove()));
  const { address } = server;
  return {
    address,
    env: { TEMPORAL_ADDRESS: address, POLLARD_KEY: randomBytes(32).toString('base64') },
    pid: () => pid,
    /** Kills the server, and resolves once it answers again. */
    async crash() {
      const killed = pid;
      process.kill(killed, 'SIGKILL');
      await eventually(() => pid !== killed && withClient(address, () => true, '300ms').catch(() => false));
    },
  };
}

export async function withClient(address, work, connectTimeout = '60s') {
  const connection = await Connection.connect({ address, connectTimeout });
  try {
    return await work(new Client({ connection }));
  } finally {
    await connection.close();
  }
}
