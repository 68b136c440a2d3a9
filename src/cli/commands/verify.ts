import type { Command } from 'commander';
import { localServices } from '../../http/local-services.js';
import { UserError } from '../../model/failure.js';
import { counted } from '../../model/wording.js';
import { findCoverage } from '../../monitoring/coverage/coverage.js';
import { findStatus } from '../../monitoring/status.js';
import { describeVerdict, verify, type Verdict } from '../../monitoring/verify/verify.js';
import { databaseIn } from '../../store/database.js';
import { hasRun } from '../../worker/session.js';
import { requireConfig, selectFromConfig } from '../config.js';
import { SELECTORS, withExamples, withJson, withServerFlags, type JsonFlag, type ServerFlags } from '../options.js';
import { print, printJson } from '../output.js';
import { ProgressBar } from '../progress-bar.js';
import { stopRequested, withSession } from '../session.js';
import { withoutSpending } from '../single-use.js';
import { withStore } from '../store.js';
import { rangeOf, withRangeFlags, type RangeFlags } from '../time-option.js';

type Flags = ServerFlags & JsonFlag & RangeFlags;

export function define(command: Command): void {
  withRangeFlags(withJson(withServerFlags(command)))
    .description(
      'Reads a range again, and counts the events that each target lacks. It delivers nothing. Exits 1 unless all is there, and what is missing then fails status --check.',
    )
    .argument('<file>', 'the config file')
    .argument('<selector...>', SELECTORS)
    .action(verifyAll);
  withExamples(
    command,
    'verify pollard.yaml okta --from -1d',
    'verify pollard.yaml okta@acme --from 2026-03-03 --to 2026-03-04',
  );
}

const SINGLE_USE = 'its credential is a single-use grant, which only a worker may use. Verify it in the console.';

async function verifyAll(file: string, selector: string[], flags: Flags, command: Command): Promise<void> {
  const range = rangeOf(flags, command) ?? command.error('error: say what to verify, with --from');
  const orders = selectFromConfig(await requireConfig(file, flags, () => {}), selector).flatMap(({ device }) =>
    device.connectors.map((connector) => ({ device, connector })),
  );
  const { exists, dataDir } = databaseIn(flags.dataDir);
  if (!exists)
    throw new UserError(
      `Cannot tell: ${dataDir} holds no event log. Give this command the workers' --data-dir, or their POLLARD_STORE_URL.`,
    );

  const [rows, coverages] = hasRun(flags)
    ? await withSession(flags, 'brief', (session) => Promise.all([findStatus(session), findCoverage(session)]))
    : [[], []];
  const services = localServices(stopRequested(), withoutSpending(SINGLE_USE));
  const bar = new ProgressBar();
  const verdicts: Verdict[] = [];
  await withStore(flags, async (store) => {
    for (const [index, { device, connector }] of orders.entries()) {
      const isOwn = (row: { device: string; connector: string }): boolean =>
        row.device === device.liveName && row.connector === connector.name;
      const [status, coverage] = [rows.find(isOwn), coverages.find(isOwn)];
      const onProgress = (share: number, found: number): void =>
        bar.show((index + share) / orders.length, `${counted(found, 'event')} of ${device.name}/${connector.name}`);
      const http = { ...services, secrets: device.secrets };
      verdicts.push(await verify({ device, connector, range, status, coverage, store, http, onProgress }));
    }
  }).finally(() => bar.end());
  if (flags.json) printJson(verdicts);
  else for (const verdict of verdicts) print(`${verdict.device}/${verdict.connector}: ${describeVerdict(verdict)}`);
  if (verdicts.some(({ missing }) => missing !== 0)) process.exitCode = 1;
}
