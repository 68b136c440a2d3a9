import type { Command } from 'commander';
import type { Cluster } from '../../control/cluster.js';
import type { FoundDevice } from '../../control/directory.js';
import { forget, selectParked } from '../../control/forget.js';
import { WorkerTimeout } from '../../control/wait.js';
import { UserError } from '../../model/failure.js';
import { counted } from '../../model/wording.js';
import { countWaiting, findAccounts, sumOf } from '../../monitoring/accounts.js';
import { SELECTORS, withExamples, withJson, withServerFlags, type JsonFlag, type ServerFlags } from '../options.js';
import { print, printJson, tell } from '../output.js';
import { agrees } from '../questions.js';
import { withListeningSession, withSession } from '../session.js';

type Flags = ServerFlags & JsonFlag & { yes?: boolean };

const DELETED = 'the cursors, coverage, dedupe keys, logged events, dead letters and authorizations';

export function define(command: Command): void {
  withJson(withServerFlags(command))
    .description(`Deletes ${DELETED} of parked devices. What targets have taken stays, and so does their usage.`)
    .argument('<selector...>', SELECTORS)
    .option('-y, --yes', 'do not ask')
    .action(forgetSelected);
  withExamples(command, 'forget okta-old', "forget '*@acme' --yes");
}

async function forgetSelected(selector: string[], flags: Flags): Promise<void> {
  // No server is held while a person thinks, so that `run` can start meanwhile.
  const devices = await withSession(flags, 'brief', async (session) =>
    withUndelivered(session, await selectParked(session, selector)),
  );
  if (!flags.yes) tell(describe(devices));
  if (!flags.yes && !(await agrees('Delete this state for good?')))
    throw new UserError('Nothing was changed. Where nobody can be asked, add --yes.');

  const done = await withListeningSession(flags, async (session) =>
    forget(session, devices, await WorkerTimeout.for(session)),
  );
  const rows = devices.map(({ name, members, waiting, deadLetters }, index) => ({
    device: name,
    connectors: members.map((member) => member.name),
    waiting,
    deadLetters,
    applied: done[index],
  }));
  if (flags.json) return printJson(rows);
  for (const { device, connectors, applied, ...rest } of rows)
    print(
      `${device}: ${applied ? 'forgotten' : 'queued until a worker is there'} (${counted(connectors.length, 'connector')}${describeUndelivered(rest)})`,
    );
}

interface Undelivered {
  waiting: number;
  deadLetters: number;
}

async function withUndelivered({ store }: Cluster, devices: FoundDevice[]): Promise<(FoundDevice & Undelivered)[]> {
  const accountOf = await findAccounts(store);
  return devices.map((device) => {
    const accounts = device.members.flatMap((member) => accountOf(device.name, member.name) ?? []);
    return {
      ...device,
      waiting: accounts.reduce((sum, account) => sum + countWaiting(account), 0),
      deadLetters: accounts.reduce((sum, { letters }) => sum + sumOf(letters, 'count'), 0),
    };
  });
}

function describeUndelivered({ waiting, deadLetters }: Undelivered): string {
  return [
    waiting > 0 ? `, with ${counted(waiting, 'event')} still waiting for a target` : '',
    deadLetters > 0 ? ` and ${counted(deadLetters, 'open dead letter')}` : '',
  ].join('');
}

function describe(devices: (FoundDevice & Undelivered)[]): string {
  const lines = devices.map((device) => {
    const { name, members, origin } = device;
    const isConfigured = origin !== 'command' && members.some(({ removed }) => !removed);
    return [
      `  ${name}: ${counted(members.length, 'connector')}${describeUndelivered(device)}`,
      isConfigured ? '. It is still in the config, so the next start begins it afresh.' : '',
    ].join('');
  });
  return [`This deletes ${DELETED} of:`, ...lines].join('\n');
}
