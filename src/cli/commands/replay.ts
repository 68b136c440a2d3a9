import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { nameOf } from '../../config/device.js';
import { hasRouteTo, ordersFor, previewReplay, type ConnectorPreview } from '../../control/replay.js';
import { Suggestions } from '../../model/diagnosis.js';
import { UserError } from '../../model/failure.js';
import { groupedBy, listed } from '../../model/grouping.js';
import { replayDeviceOf } from '../../model/ids.js';
import { describeWindow, SECOND, type Window } from '../../model/window.js';
import { counted, describeDuration } from '../../model/wording.js';
import { findAccounts } from '../../monitoring/accounts.js';
import { findCoverage, withIsoTimes, type ConnectorCoverage } from '../../monitoring/coverage/coverage.js';
import { DEFAULT_CONCURRENCY, type ReplayOrder } from '../../sources/replay.js';
import type { Store } from '../../store/store.js';
import { log } from '../../worker/log.js';
import { requireConfig, selectFromConfig, type SelectedDevice } from '../config.js';
import { followReplay, type Ending, type Part } from '../follow-replay.js';
import {
  SELECTORS,
  wholeNumber,
  withExamples,
  withJson,
  withServerFlags,
  type JsonFlag,
  type ServerFlags,
} from '../options.js';
import { print, printJson, tell } from '../output.js';
import { describeResend, resendAll } from '../resend.js';
import { stopRequested, withServingSession, withSession } from '../session.js';
import { withStore } from '../store.js';
import { rangeOf, withRangeFlags, type RangeFlags } from '../time-option.js';

interface Flags extends ServerFlags, JsonFlag, RangeFlags {
  gaps?: boolean;
  target?: string;
  again?: boolean;
  preview?: boolean;
  chunk?: number;
  concurrency?: number;
}

export function define(command: Command): void {
  withRangeFlags(withJson(withServerFlags(command)))
    .description("Reads a past range again, in chunks, to the device's targets. Its live cursor is not touched.")
    .argument('<file>', 'the config file')
    .argument('<selector...>', SELECTORS)
    .option('--gaps', 'read only what `coverage` shows as missing, and what a target has lost')
    .option('--target <name>', 'send the events to this target alone, whatever dedupe knows')
    .option('--again', 'without dedupe, also read what an earlier replay has read')
    .option('--preview', 'show what would be done, and do nothing')
    .option('--chunk <seconds>', "the length of a chunk, if not the connector's query window", wholeNumber(60))
    .option(
      '--concurrency <count>',
      `chunks at a time for each connector (default: ${DEFAULT_CONCURRENCY})`,
      wholeNumber(1, 64),
    )
    .action(replay);
  withExamples(
    command,
    'replay pollard.yaml okta --from 2026-03-03 --to 2026-03-04',
    'replay pollard.yaml okta/SystemLog --from -7d --preview',
    'replay pollard.yaml okta --gaps',
    'replay pollard.yaml okta --from -30d --target splunk',
  );
}

async function replay(file: string, selector: string[], flags: Flags, command: Command): Promise<void> {
  const range = rangeOf(flags, command);
  const selected = selectFromConfig(await requireConfig(file, flags, () => {}), selector);
  if (flags.target !== undefined) requireRoutes(selected, flags.target);
  const isAsConfigured = !range && !flags.gaps;
  if (isAsConfigured && (flags.target !== undefined || flags.again || selected.some(({ device }) => !device.replay)))
    command.error('error: say what to read, with --from or --gaps');
  const parts = isAsConfigured
    ? selected.map((each) => partOf(each, each.device.replay!))
    : await ordered(selected, range, flags);

  const previews = parts.flatMap((part) => part.previews.map((row) => ({ device: part.device.name, ...row })));
  if (flags.preview && flags.json)
    return printJson(previews.map((row) => ({ ...row, ranges: row.ranges.map(withIsoTimes) })));
  for (const preview of previews)
    (flags.preview ? print : tell)(`${preview.device}/${preview.connector}: ${describePreview(preview)}`);
  if (flags.preview) return;
  if (previews.every((preview) => preview.skipped)) throw new UserError('No connector can be replayed.');
  const wanted = parts.filter((part) => part.previews.some(({ chunks }) => chunks > 0));
  const stop = stopRequested();
  const rows: Ending['rows'] = [];
  log.level = 'silent';
  for (const order of groupedBy(wanted, ({ config }) => config.replay?.target ?? '')) {
    const ending = stop.aborted ? undefined : await carryOut(order, resolve(file), flags, stop);
    if (!ending) return;
    rows.push(...ending.rows);
    if (!flags.json) print(ending.summary);
    if (!ending.isWhole) process.exitCode = 1;
  }
  if (flags.json) printJson(rows);
}

function requireRoutes(selected: SelectedDevice[], target: string): void {
  const others = selected.filter(({ device }) => !hasRouteTo(device, target));
  if (others.length === 0) return;
  const problem = `No route leads from ${listed(others.map(({ device }) => device.name))} to a target "${target}".`;
  const known = new Set(others.flatMap(({ device }) => device.routing.targets.map(({ name }) => name)));
  throw new UserError(`${problem} They lead to: ${listed([...known])}.`);
}

function partOf({ config, device }: SelectedDevice, order: ReplayOrder): Part {
  const previews = previewReplay({ ...device, connectors: [...device.connectors, ...device.skipped] }, order);
  return { config, device, previews };
}

/** The store is asked before this command's worker begins to deliver what a killed replay has left waiting. */
async function ordered(selected: SelectedDevice[], range: Window | undefined, flags: Flags): Promise<Part[]> {
  const { target, again } = flags;
  const coverage = flags.gaps && target === undefined ? await coverageOf(selected, range, flags) : [];
  const partsWith = async (store?: Store): Promise<Part[]> => {
    const parts: Part[] = [];
    for (const { config, device } of selected) {
      const own = coverage.filter((row) => row.device === device.name);
      const gapsOf = (name: string): Window[] => own.find(({ connector }) => connector === name)?.gaps ?? [];
      const chunkMs = flags.chunk === undefined ? device.replay?.chunkMs : flags.chunk * SECOND;
      const concurrency = flags.concurrency ?? device.replay?.concurrency;
      const request = { range, gaps: flags.gaps ? gapsOf : undefined, target, again, chunkMs, concurrency };
      for (const order of await ordersFor(store, device, request))
        parts.push(partOf({ config: { ...config, replay: order }, device }, order));
    }
    return parts;
  };
  return (await withStore(flags, partsWith)) ?? partsWith();
}

/** Resolves with nothing if the command is stopped before the range is read. */
function carryOut(parts: Part[], file: string, flags: Flags, stop: AbortSignal): Promise<Ending | undefined> {
  const request = { id: randomUUID(), at: Date.now() };
  return withServingSession(flags, request.id, async (session) => {
    const forAllTargets = parts.filter(({ config }) => config.replay?.target === undefined);
    await resendWithin(forAllTargets, session.store, stop);
    const ending = await followReplay(session, parts, { request, file, signal: stop });
    if (ending) return ending;
    const fate = session.ownsServer ? 'It goes on with the next `pollard run`' : 'It goes on in the background';
    const end = new Suggestions(parts.map(({ config }) => nameOf(config)).join()).on('stop');
    tell(`Detached. ${fate}. Repeat this command to resume it here, or end it with ${end}.`);
    return undefined;
  });
}

/** Dedupe knows the events of dead letters, so reading their range again would not bring them. */
async function resendWithin(parts: Part[], store: Store, stop: AbortSignal): Promise<void> {
  const accountOf = await findAccounts(store);
  const orders = parts.flatMap(({ device, previews }) => {
    const names = [device.name, replayDeviceOf(device.name)];
    return previews
      .filter(({ connector }) => names.some((name) => accountOf(name, connector)?.letters.length))
      .flatMap(({ connector, ranges }) => ranges.map((range) => ({ device, connector, range })));
  });
  for (const row of orders.length > 0 ? await resendAll(orders, store, stop) : []) tell(describeResend(row));
}

function coverageOf(selected: SelectedDevice[], range: Window | undefined, flags: Flags): Promise<ConnectorCoverage[]> {
  const only = selected.length === 1 ? selected[0]!.device.name : undefined;
  return withSession(flags, 'brief', (session) => findCoverage(session, only, range));
}

function describePreview({ skipped, target, ranges, chunks, leastRequests, leastSeconds }: ConnectorPreview): string {
  if (skipped) return `skipped, because ${skipped}`;
  if (chunks === 0) return 'nothing to read, or nothing within its retention and before its ingestion delay';
  const time = leastSeconds === null ? '' : ` and ${describeDuration(leastSeconds * SECOND)} at its rate limit`;
  const span = describeWindow({ from: ranges[0]!.from, to: ranges.at(-1)!.to });
  return `${counted(chunks, 'chunk')} in ${span} UTC${target === null ? '' : ` for "${target}" alone`}; at least ${counted(leastRequests, 'request')}${time}`;
}
