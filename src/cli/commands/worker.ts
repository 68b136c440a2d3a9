import type { Command } from 'commander';
import type { ListenerAddress } from '../../worker/listener/server.js';
import { log } from '../../worker/log.js';
import {
  withExamples,
  withHttpFlags,
  withIngestFlags,
  withServerFlags,
  type HttpFlags,
  type ServerFlags,
} from '../options.js';
import { stopRequested, withServedWorker, withWorkerSession } from '../session.js';

export function define(command: Command): void {
  withIngestFlags(withHttpFlags(withServerFlags(command)))
    .description(
      'Does the work of the devices that `start` has started. Any number of workers can run. Needs POLLARD_KEY.',
    )
    .action(work);
  withExamples(command, 'worker --address temporal.internal:7233', 'worker --http-port 8780');
}

async function work(flags: ServerFlags & HttpFlags & ListenerAddress): Promise<void> {
  const stop = stopRequested();
  process.on('SIGHUP', () => log.info('A worker has no config file to reload. Use `pollard start FILE`.'));
  await withWorkerSession(flags, 'shared', (session) =>
    withServedWorker(session, flags, {}, async (worker) => {
      worker.delivery.start();
      const listener = new (await import('../../worker/listener/index.js')).Listener(worker, flags);
      await listener.update();
      const { runWatchdog } = await import('../../worker/watchdog.js');
      const { serveAlerts } = await import('../../monitoring/alerts/activity.js');
      log.info(`Working for ${session.connectionOptions.address}. Stop with Ctrl-C.`);
      await Promise.all([listener.serve(stop), runWatchdog(session, stop), serveAlerts(session, stop)]);
    }),
  );
}
