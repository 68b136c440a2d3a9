import { Option, type Command } from 'commander';
import type { Device } from '../../config/device.js';
import { describeInFull } from '../../http/preview.js';
import { mapValues, parseJson } from '../../json/value.js';
import { firstWindow } from '../../model/polling/schedule.js';
import { describeWindow, isoTime, startOfUnit, type Window } from '../../model/window.js';
import { counted, oneLine } from '../../model/wording.js';
import type { Connector } from '../../sources/source.js';
import type { Store } from '../../store/store.js';
import { auditBegun } from '../audit.js';
import { requireConfig, selectFromConfig } from '../config.js';
import { SELECTORS, wholeNumber, withDataDir, withExamples, withJson, type JsonFlag } from '../options.js';
import { print, printJson, tell } from '../output.js';
import { readSample, storedSamples } from '../sample-events.js';
import { requireStore } from '../store.js';
import { testTargets } from '../target-checks.js';
import { pastTime } from '../time-option.js';
import { tryPoll, trySamples, type Trial } from '../trial.js';

interface Flags extends JsonFlag {
  dataDir: string;
  from?: number;
  pages: number;
  events: number;
  targets?: boolean;
  alerts?: boolean;
  stored?: boolean;
  sample?: string;
  grep?: string;
}

export function define(command: Command): void {
  withJson(withDataDir(command))
    .description('Polls each connector once, without Temporal, state or delivery, and shows what happens.')
    .argument('<file>', 'the config file')
    .argument('[selector...]', SELECTORS)
    .option('--from <time>', 'the start of the window, if not one query window ago', pastTime)
    .option('--pages <count>', 'the most pages to read', wholeNumber(), 100)
    .option('--events <count>', 'the most events to show', wholeNumber(), 20)
    .addOption(instead('--stored', "run the file's rule, pipelines and routes on the latest events of the event log"))
    .addOption(new Option('--grep <text>', 'only the stored events that hold this text').implies({ stored: true }))
    .addOption(instead('--sample <file>', 'run them on a file of JSON events'))
    .addOption(instead('--targets', 'try the address and the credential of each target'))
    .addOption(instead('--alerts', 'send a test message to each alert, or to those named in place of a selector'))
    .action(test);
  withExamples(
    command,
    'test pollard.yaml',
    'test pollard.yaml okta/SystemLog --from -1d --events 3',
    'test pollard.yaml okta --stored',
    'test pollard.yaml --alerts',
  );
}

function instead(flag: string, description: string): Option {
  const option = new Option(flag, `in place of a poll, ${description}`);
  return option.conflicts(['stored', 'sample', 'targets', 'alerts'].filter((other) => other !== option.name()));
}

/** Tries one connector. `window` is the one that a poll would read. */
type Attempt = (device: Device, connector: Connector, window: Window) => Promise<{ trial: Trial; window: Window }>;

async function test(file: string, selector: string[], flags: Flags): Promise<void> {
  const config = await requireConfig(file, flags);
  if (flags.alerts) return (await import('../alert-checks.js')).testAlerts(config.alerts, selector, flags.json);
  const devices = selectFromConfig(config, selector).map(({ device }) => device);
  if (flags.targets) return testTargets(devices, flags.json);
  if (flags.stored) return requireStore(flags, (store) => testStored(store, devices, flags));
  const events = flags.sample === undefined ? undefined : readSample(flags.sample);
  await testEach(devices, flags, async (device, connector, window) => {
    const samples = events && [{ events, window, collectedAt: Date.now() }];
    const trial = samples
      ? trySamples(device, connector, samples, flags)
      : await tryPoll(device, connector, window, flags);
    return { trial, window };
  });
}

async function testStored(store: Store, devices: Device[], flags: Flags): Promise<void> {
  const search = { grep: flags.grep, limit: flags.events, range: { from: flags.from ?? -Infinity, to: Infinity } };
  let found = 0;
  await auditBegun();
  await testEach(devices, flags, async (device, connector, { from, to }) => {
    const samples = await storedSamples(store, { device: device.name, connector: connector.name }, search);
    found += samples.length;
    const window = { from: samples[0]?.window.from ?? from, to: samples.at(-1)?.window.to ?? to };
    return { trial: trySamples(device, connector, samples, flags), window };
  });
  if (found > 0) return;
  tell('The event log has no such event, so nothing was tried. --sample takes events from a file.');
  process.exitCode = 1;
}

async function testEach(devices: Device[], flags: Flags, attempt: Attempt): Promise<void> {
  const isPoll = !flags.stored && flags.sample === undefined;
  const rows = [];
  for (const device of devices) {
    for (const connector of device.connectors) {
      const { from, to } = firstWindow(connector.schedule, Date.now());
      const start = Math.min(startOfUnit(flags.from ?? from, connector.schedule.resolution), to);
      const { trial, window } = await attempt(device, connector, { from: start, to });
      if (trial.error !== null || trial.doubt !== null) process.exitCode = 1;
      const heading = `# ${device.name}/${connector.name}, ${flags.sample ?? describeWindow(window)}`;
      if (!flags.json) print(`${heading}\n\n${describe(trial, isPoll)}\n`);
      rows.push({
        device: device.name,
        connector: connector.name,
        from: isoTime(window.from),
        to: isoTime(window.to),
        ...withEventsParsed(trial),
      });
    }
  }
  if (flags.json) printJson(rows);
}

function withEventsParsed(trial: Trial): object {
  // A masked number leaves an event that is no longer JSON.
  const parsed = (event: string): unknown => {
    try {
      return parseJson(event);
    } catch {
      return event;
    }
  };
  return {
    ...trial,
    shaped: trial.shaped.map(({ event, rows }) => ({
      event: parsed(event),
      rows: rows.map(({ table, row }) => ({ table, row: parsed(row) })),
    })),
    targets: mapValues(trial.targets, (events) => events.map(parsed)),
    deadLetters: trial.deadLetters.map(({ reason, event }) => ({ reason, event: parsed(event) })),
  };
}

function besideItsRows({ event, rows }: Trial['shaped'][number]): string {
  const lines = rows.map(({ table, row }) => `→ ${table} ${row}`);
  return [event, ...(lines.length > 0 ? lines : ['→ no row'])].join('\n');
}

function describe(trial: Trial, isPoll: boolean): string {
  const { requests, shaped, targets, deadLetters, fetched, pages, dropped, stopped, doubt, warnings, error } = trial;
  const summary = `${counted(fetched, 'event')}${isPoll ? ` in ${counted(pages, 'page')}` : ''}${dropped > 0 ? `, ${dropped} dropped on the way` : ''}.`;
  const ending = isPoll ? ` Paging stopped${stopped ? `: ${stopped}` : ''}.` : '';
  const seen = new Set<string>();
  const exchanges = requests.map(({ status, contentType, durationMs, ...request }) => {
    // Headers are shown once.
    const key = JSON.stringify(request.headers);
    const shown = describeInFull(seen.has(key) ? { ...request, headers: {} } : request);
    seen.add(key);
    return `${shown}\n→ ${status ?? 'no answer'}${contentType ? ` ${contentType}` : ''}, ${durationMs} ms`;
  });
  return [
    ...exchanges,
    ...shaped.map(besideItsRows),
    ...Object.entries(targets).flatMap(([name, events]) =>
      events.length > 0 ? `For the target "${name}":\n${events.join('\n')}` : [],
    ),
    ...deadLetters.map(({ reason, event }) => `A dead letter: ${oneLine(reason)}\n${event}`),
    ...warnings.map((warning) => `Warning: ${warning}`),
    error === null ? summary + ending : `${summary} Then it failed: ${oneLine(error)}`,
    ...(doubt === null ? [] : [`Events may be missing: ${doubt}.`]),
  ].join('\n\n');
}
