import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { InvalidArgumentError, type Command } from 'commander';
import { messageIn } from '../../activities/failures.js';
import { nameOf, type Device, type DeviceConfig } from '../../config/device.js';
import { findCoverage } from '../../control/coverage.js';
import { findDevice } from '../../control/directory.js';
import { countOpenLetters } from '../../control/letters.js';
import { previewReplay, readReplay, type ConnectorPreview } from '../../control/replay.js';
import { hasAnswered, startDevice, type StartOptions } from '../../control/start.js';
import { statusOfAll } from '../../control/status.js';
import { waitFor } from '../../control/wait.js';
import { UserError } from '../../model/failure.js';
import type { PollRequest } from '../../model/plan.js';
import { describeWindow, isoTime, SECOND, type Window } from '../../model/window.js';
import { counted, describeDuration } from '../../model/wording.js';
import { DEFAULT_CONCURRENCY, DEFAULT_REPLAY_INTERVAL_MS, type ReplayOrder } from '../../sources/replay.js';
import { log } from '../../worker/log.js';
import type { Session } from '../../worker/session.js';
import { requireConfig, selectDevice } from '../config.js';
import { withExamples, withJson, withServerFlags, type JsonFlag, type ServerFlags } from '../options.js';
import { print, printJson, tell } from '../output.js';
import { ProgressBar } from '../progress-bar.js';
import { describeResend, resendAll } from '../resend.js';
import { stopRequested, withServingSession, withSession } from '../session.js';
import { rangeOf, withRangeFlags, type RangeFlags } from '../time-option.js';

interface Flags extends ServerFlags, JsonFlag, RangeFlags {
  gaps?: boolean;
  preview?: boolean;
  chunk?: number;
  concurrency?: number;
}

export function define(command: Command): void {
  withRangeFlags(withJson(withServerFlags(command)))
    .description("Reads a past range again, in chunks, to the device's targets. Its live cursor is not touched.")
    .argument('<file>', 'the config file')
    .argument('<selector>', 'device, or device/connector')
    .option('--gaps', 'read only what `coverage` shows as missing')
    .option('--preview', 'show what would be done, and do nothing')
    .option('--chunk <seconds>', "the length of a chunk, if not the connector's query window", between(60, Infinity))
    .option(
      '--concurrency <count>',
      `chunks at a time for each connector (default: ${DEFAULT_CONCURRENCY})`,
      between(1, 64),
    )
    .action(replay);
  withExamples(
    command,
    'replay pollard.yaml okta --from 2026-03-03 --to 2026-03-04',
    'replay pollard.yaml okta/SystemLog --from -7d --preview',
    'replay pollard.yaml okta --gaps',
  );
}

function between(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(
      `It must be a whole number of at least ${least}${most < Infinity ? ` and at most ${most}` : ''}.`,
    );
  };
}

async function replay(file: string, selector: string, flags: Flags, command: Command): Promise<void> {
  const range = rangeOf(flags, command);
  const { config, device } = selectDevice(await requireConfig(file, flags, () => {}), selector);
  const isAsConfigured = !range && !flags.gaps;
  if (isAsConfigured && !device.replay)
    command.error('error: say what to read, with --from or --gaps', { exitCode: 2 });
  const order = isAsConfigured ? device.replay! : await orderOf(device, selector, range, flags);

  const skipped = device.skipped.filter(() => device.name === selector);
  const previews = previewReplay({ ...device, connectors: [...device.connectors, ...skipped] }, order);
  if (flags.preview && flags.json)
    return printJson(
      previews.map((row) => ({
        device: device.name,
        ...row,
        ranges: row.ranges.map(({ from, to }) => ({ from: isoTime(from), to: isoTime(to) })),
      })),
    );
  for (const preview of previews)
    (flags.preview ? print : tell)(`${device.name}/${preview.connector}: ${describePreview(preview)}`);
  if (flags.preview) return;
  if (previews.every((preview) => preview.skipped)) throw new UserError('No connector can be replayed.');
  if (previews.every(({ chunks }) => chunks === 0)) return flags.json ? printJson([]) : undefined;

  const request = { id: randomUUID(), at: Date.now() };
  const stop = stopRequested();
  await resendWithin(device, previews, flags.dataDir, stop);
  log.level = 'silent';
  await withServingSession(flags, request.id, (session) => {
    const options = { request, file: resolve(file), signal: stop };
    return follow(session, isAsConfigured ? config : { ...config, replay: order }, previews, options, flags);
  });
}

/** Dedupe knows the events of dead letters, so reading their range again would not bring them. */
async function resendWithin(
  device: Device,
  previews: ConnectorPreview[],
  dataDir: string,
  stop: AbortSignal,
): Promise<void> {
  const letters = await countOpenLetters(resolve(dataDir));
  const orders = previews
    .filter(({ connector }) => letters(device.name, connector).count > 0)
    .flatMap(({ connector, ranges }) => ranges.map((range) => ({ device, connector, range })));
  for (const row of orders.length > 0 ? await resendAll(orders, dataDir, stop) : []) tell(describeResend(row));
}

async function orderOf(
  device: Device,
  selector: string,
  range: Window | undefined,
  flags: Flags,
): Promise<ReplayOrder> {
  const coverage = flags.gaps
    ? await withSession(flags, 'brief', (session) => findCoverage(session, selector, range))
    : undefined;
  const rangesOf = (name: string): Window[] =>
    coverage ? (coverage.find(({ connector }) => connector === name)?.gaps ?? []) : [range!];
  return {
    ranges: Object.fromEntries(device.connectors.map(({ name }) => [name, rangesOf(name)])),
    chunkMs: flags.chunk === undefined ? device.replay?.chunkMs : flags.chunk * SECOND,
    concurrency: flags.concurrency ?? device.replay?.concurrency ?? DEFAULT_CONCURRENCY,
    intervalMs: DEFAULT_REPLAY_INTERVAL_MS,
  };
}

function describePreview({ skipped, ranges, chunks, leastRequests, leastSeconds }: ConnectorPreview): string {
  if (skipped) return `skipped, because ${skipped}`;
  if (chunks === 0) return 'nothing to read, or nothing within its retention and before its ingestion delay';
  const time = leastSeconds === null ? '' : ` and ${describeDuration(leastSeconds * SECOND)} at its rate limit`;
  const span = describeWindow({ from: ranges[0]!.from, to: ranges.at(-1)!.to });
  return `${counted(chunks, 'chunk')} in ${span} UTC; at least ${counted(leastRequests, 'request')}${time}`;
}

async function follow(
  session: Session,
  config: DeviceConfig,
  previews: ConnectorPreview[],
  options: StartOptions & { request: PollRequest },
  flags: Flags,
): Promise<void> {
  const name = nameOf(config);
  const { request, signal: stop } = options;
  const earlier = await findDevice(session, name);
  const eventsBefore = earlier ? (await readReplay(session, earlier, previews)).events : 0;
  const waiting = setTimeout(() => tell('Waiting for a worker…'), 5 * SECOND);
  const device = await startDevice(session, config, { ...options, origin: config.replay ? 'command' : 'file' }).finally(
    () => clearTimeout(waiting),
  );
  if (device?.failure) throw new UserError(messageIn(device.failure, session.keyring));

  const bar = new ProgressBar();
  const end =
    device &&
    (await waitFor(async () => {
      const progress = await readReplay(session, device, previews);
      bar.show(progress.share, counted(progress.events - eventsBefore, 'event'));
      return progress.connectors.every((found) => hasAnswered(found, request)) && progress;
    }, stop));
  bar.end();
  if (!end) {
    const fate = session.ownsServer ? 'It goes on with the next `pollard run`' : 'It goes on in the background';
    return tell(`Detached. ${fate}. Repeat this command to resume it here, or end it with \`pollard stop ${name}\`.`);
  }

  const rows = await statusOfAll(session, end.connectors, true);
  let open = 0;
  for (const { connector, ranges } of previews.filter(({ chunks }) => chunks > 0)) {
    const span = { from: ranges[0]!.from, to: ranges.at(-1)!.to };
    open += (await countOpenLetters(session.dataDir, span))(config.entry.name, connector).count;
  }
  const whole = open > 0 ? `the range is read, but has ${counted(open, 'open dead letter')}` : 'the range is complete';
  if (flags.json) printJson(rows);
  else
    print(
      `Replayed ${counted(end.events - eventsBefore, 'event')}; ${end.share === 1 ? whole : `${Math.floor(end.share * 100)}% of the range is collected`}.`,
    );
  for (const { connector, state, lastError } of end.share === 1 ? [] : rows.filter((row) => row.state !== 'done')) {
    tell(`${name}/${connector} is ${state}${lastError ? `: ${lastError}` : '.'}`);
  }
  if (end.share < 1 || open > 0) process.exitCode = 1;
}
