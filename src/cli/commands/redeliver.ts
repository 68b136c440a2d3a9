import type { Command } from 'commander';
import {
  describeRedelivery,
  isWhole,
  loggedRangeOf,
  sendAgain,
  type LoggedRange,
  type RedeliveryRow,
} from '../../control/redeliver.js';
import { ReaderHost } from '../../delivery/host.js';
import { UserError } from '../../model/failure.js';
import { listed } from '../../model/grouping.js';
import { isoTime } from '../../model/window.js';
import { counted } from '../../model/wording.js';
import type { Store } from '../../store/store.js';
import { auditBegun } from '../audit.js';
import { requireConfig, selectFromConfig } from '../config.js';
import { SELECTORS, withExamples, withJson, withServerFlags } from '../options.js';
import { print, printJson, tell } from '../output.js';
import { ProgressBar } from '../progress-bar.js';
import type { RedeliverFlags } from '../redeliver-archive.js';
import { stopRequested } from '../session.js';
import { requireStore } from '../store.js';
import { rangeOf, withRangeFlags } from '../time-option.js';

export function define(command: Command): void {
  withRangeFlags(withJson(withServerFlags(command)))
    .description(
      "Sends a range from the event log to one target, through FILE's rule, pipelines and routes. It asks the API nothing.",
    )
    .argument('<file>', 'the config file')
    .argument('<selector...>', SELECTORS)
    .requiredOption('--target <name>', 'the target that gets the events')
    .option('--archive <name>', 'read the events from this raw file or s3 target, in place of the log')
    .option('--preview', 'show what the log has of the range, and send nothing')
    .action(redeliverAll);
  withExamples(
    command,
    'redeliver pollard.yaml okta --target splunk --from -2h',
    "redeliver pollard.yaml '*@acme' --target archive --from -3d --preview",
    'redeliver pollard.yaml okta --archive archive --target splunk --from -30d',
  );
}

async function redeliverAll(file: string, selector: string[], flags: RedeliverFlags, command: Command): Promise<void> {
  const range = rangeOf(flags, command) ?? command.error('error: say what to send, with --from');
  const selected = selectFromConfig(await requireConfig(file, flags, () => {}), selector).map(({ device }) => device);
  const devices = selected.filter(({ routing }) => routing.targets.some(({ name }) => name === flags.target));
  if (devices.length === 0) {
    const known = listed([...new Set(selected.flatMap(({ routing }) => routing.targets.map(({ name }) => name)))]);
    throw new UserError(
      `No route of ${file} leads from ${selector.join(' ')} to a target "${flags.target}". They lead to: ${known}.`,
    );
  }
  if (flags.archive !== undefined)
    return (await import('../redeliver-archive.js')).redeliverFromArchive(devices, range, flags);
  const rows = await requireStore(flags, async (store) => {
    const loggedRanges: LoggedRange[] = [];
    for (const device of devices)
      for (const { name } of device.connectors)
        loggedRanges.push(await loggedRangeOf(store, device, name, range, flags.target));
    return flags.preview ? loggedRanges.map((loggedRange) => ({ loggedRange })) : send(store, loggedRanges, flags);
  });
  if (flags.json) printJson(rows.map(asJson));
  else for (const row of rows) print(`${nameOf(row.loggedRange)}: ${describeRedelivery(row)}`);
  if (!flags.preview && !rows.every(isWhole)) process.exitCode = 1;
}

async function send(store: Store, loggedRanges: LoggedRange[], flags: RedeliverFlags): Promise<RedeliveryRow[]> {
  const [host, stop, bar] = [new ReaderHost(store, tell), stopRequested(), new ProgressBar()];
  const words = JSON.stringify([flags.from, flags.to]);
  const rows: RedeliveryRow[] = [];
  await auditBegun();
  for (const [index, loggedRange] of loggedRanges.entries()) {
    const onProgress = (share: number, events: number): void =>
      bar.show((index + share) / loggedRanges.length, `${counted(events, 'event')} of ${nameOf(loggedRange)}`);
    rows.push(await sendAgain(host, loggedRange, words, stop, onProgress));
  }
  bar.end();
  await host.close();
  return rows;
}

function nameOf({ device, connector }: LoggedRange): string {
  return `${device.name}/${connector}`;
}

function asJson({ loggedRange: { device, connector, logged, queued, lacks }, sent, error }: RedeliveryRow): object {
  const missing = lacks ? { from: isoTime(lacks.from), to: isoTime(lacks.to) } : null;
  return { device: device.name, connector, logged, queued, lacks: missing, ...sent, error: error ?? null };
}
