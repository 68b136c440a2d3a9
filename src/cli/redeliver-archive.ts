// `redeliver --archive`: the events come from a raw file or S3 target, and not from the event log.
import { streamConfigOf, type Device } from '../config/device.js';
import { partsOf } from '../delivery/archive-events.js';
import { redeliverArchive, type FromArchive } from '../delivery/archive.js';
import { ReaderHost } from '../delivery/host.js';
import type { StreamConfig } from '../delivery/routing.js';
import { Failure, UserError } from '../model/failure.js';
import { listed } from '../model/grouping.js';
import { DAY, isoTime, startOfUnit, type Window } from '../model/window.js';
import { counted } from '../model/wording.js';
import type { Store } from '../store/store.js';
import type { Archive } from '../targets/archive.js';
import type { Target } from '../targets/target.js';
import { auditBegun } from './audit.js';
import type { JsonFlag, ServerFlags } from './options.js';
import { print, printJson, tell } from './output.js';
import { ProgressBar } from './progress-bar.js';
import { stopRequested } from './session.js';
import { requireStore } from './store.js';
import type { RangeFlags } from './time-option.js';

export interface RedeliverFlags extends ServerFlags, JsonFlag, RangeFlags {
  target: string;
  archive?: string;
  preview?: boolean;
}

interface Row extends FromArchive {
  device: string;
  connector: string;
  /** Those that may hold events of the range, and the day of the oldest. */
  files: number;
  firstDay: string | null;
  error: string | null;
}

export async function redeliverFromArchive(devices: Device[], range: Window, flags: RedeliverFlags): Promise<void> {
  if (flags.archive === flags.target) throw new UserError('--archive and --target must be two targets.');
  const sources = devices.flatMap((device) =>
    device.connectors.map(({ name }) => ({
      config: streamConfigOf(device, name),
      source: archiveOf(device, flags.archive!),
    })),
  );
  const rows = await requireStore(flags, (store) => readAll(store, sources, range, flags));
  if (flags.json) printJson(rows);
  else for (const row of rows) print(describe(row, range, flags));
  const isWhole = ({ error, deadLetters, discarded, damaged }: Row): boolean =>
    !error && deadLetters + discarded + damaged.length === 0;
  if (!rows.every(isWhole) || (!flags.preview && rows.every(({ files }) => files === 0))) process.exitCode = 1;
}

function archiveOf({ name, routing }: Device, wanted: string): Target {
  const target = routing.targets.find((each) => each.name === wanted);
  const known = listed(routing.targets.map((each) => each.name));
  if (!target) throw new UserError(`No route leads from ${name} to a target "${wanted}". They lead to: ${known}.`);
  if (!target.isRaw)
    throw new UserError(
      `The target "${wanted}" is no archive, since it lacks \`raw: true\`. A rule may have shaped its events already.`,
    );
  return target;
}

async function readAll(
  store: Store,
  sources: { config: StreamConfig; source: Target }[],
  range: Window,
  flags: RedeliverFlags,
): Promise<Row[]> {
  const [host, stop, bar] = [new ReaderHost(store, tell), stopRequested(), new ProgressBar()];
  const rows: Row[] = [];
  if (!flags.preview) await auditBegun();
  for (const [index, { config, source }] of sources.entries()) {
    const { device, connector, secrets } = config;
    const row: Row = {
      device,
      connector,
      files: 0,
      firstDay: null,
      events: 0,
      deadLetters: 0,
      discarded: 0,
      untimed: 0,
      damaged: [],
      error: null,
    };
    const onProgress = (share: number): void =>
      bar.show((index + share) / sources.length, `${counted(row.events, 'event')} of ${device}/${connector}`);
    rows.push(row);
    try {
      stop.throwIfAborted();
      const { connection, release } = await host.connections.acquire(source);
      try {
        const opened = await connection.archive?.({ ...config, http: { ...host.services, secrets, signal: stop } });
        if (!opened)
          throw new UserError(`The target "${source.name}" cannot be read back. Only a file or an s3 target can.`);
        const archive = noting(opened, row);
        if (flags.preview) await count(archive, range, config, row, { onProgress, stop });
        else {
          const { id: stream } = await store.streams.open({ device, connector, part: '' });
          const target = config.routing.targets.find(({ name }) => name === flags.target)!;
          const words = JSON.stringify([flags.from, flags.to, source.destination, config.eventTime?.text]);
          await redeliverArchive(host, { stream, config, target, archive, range, words, sent: row, onProgress }, stop);
        }
      } finally {
        release();
      }
    } catch (error) {
      if (error instanceof UserError) throw await host.close().then(() => error);
      const why = stop.aborted ? 'It was stopped' : secrets.scrub(Failure.from(error).message).replace(/\.$/, '');
      row.error = `${why}. Repeat the command to go on.`;
    }
  }
  bar.end();
  await host.close();
  return rows;
}

function noting(archive: Archive, row: Row): Archive {
  return async (range) => {
    const files = await archive(range);
    const oldest = files.reduce((time, { span }) => Math.min(time, span.from), Infinity);
    [row.files, row.firstDay] = [files.length, files.length > 0 ? isoTime(oldest).slice(0, 10) : null];
    return files;
  };
}

async function count(
  archive: Archive,
  range: Window,
  config: StreamConfig,
  row: Row,
  { onProgress, stop }: { onProgress(share: number): void; stop: AbortSignal },
): Promise<void> {
  const files = await archive(range);
  for (const [index, file] of files.entries()) {
    const onDamage = (): unknown => row.damaged.includes(file.name) || row.damaged.push(file.name);
    stop.throwIfAborted();
    onProgress(index / files.length);
    for await (const { times } of partsOf(file, range, config, onDamage)) {
      row.events += times.length;
      row.untimed += times.filter((time) => time === undefined).length;
    }
  }
}

function describe(row: Row, range: Window, { target, archive, preview }: RedeliverFlags): string {
  const { events, files, firstDay, untimed, damaged } = row;
  const sentences = [
    preview
      ? `The archive has ${counted(events, 'event')} for the range.`
      : `${counted(events, 'event')} sent to "${target}", from ${counted(files, 'file')} of "${archive}".`,
    files === 0 && !row.error && 'It has no file for the range.',
    firstDay && Date.parse(firstDay) > startOfUnit(range.from, DAY) && `It has no file of the days before ${firstDay}.`,
    untimed && `${counted(untimed, 'event')} told no time, so the time of their file chose them. Set event_time.`,
    row.deadLetters && `${counted(row.deadLetters, 'dead letter')} made.`,
    row.discarded && `The target discarded ${counted(row.discarded, 'event')}.`,
    damaged.length > 0 && `Events may be missing, since these are damaged: ${listed(damaged)}.`,
    row.error,
  ];
  return `${row.device}/${row.connector}: ${sentences.filter(Boolean).join(' ')}`;
}
