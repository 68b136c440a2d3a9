// A redelivery as a command or the API sees it: what the log has of one connector's range, and what became of it.
import { streamConfigOf, type Device } from '../config/device.js';
import type { ReaderHost } from '../delivery/host.js';
import { redeliver, type Redelivered } from '../delivery/redeliver.js';
import { Failure } from '../model/failure.js';
import { describeWindow, type Window } from '../model/window.js';
import { counted } from '../model/wording.js';
import { queuedFor } from '../store/readers.js';
import type { Store } from '../store/store.js';
import { REPLAY_PART, type Stream } from '../store/streams.js';

/** What the log has of one connector for the range. */
export interface LoggedRange {
  device: Device;
  connector: string;
  target: string;
  range: Window;
  streams: Stream[];
  logged: number;
  /** Events that the target's own reader has still to deliver. */
  queued: number;
  /** The beginning of the range, as far as the log has nothing of it. */
  lacks?: Window;
  /** It had events there, which have been deleted. */
  isTrimmed: boolean;
}

export interface RedeliveryRow {
  loggedRange: LoggedRange;
  sent?: Redelivered;
  error?: string;
}

export async function loggedRangeOf(
  store: Store,
  device: Device,
  connector: string,
  range: Window,
  target: string,
): Promise<LoggedRange> {
  const streams = (await store.streams.list(device.name)).filter(
    (each) => each.connector === connector && ['', REPLAY_PART].includes(each.part),
  );
  const ids = streams.map(({ id }) => id);
  const { events: logged, since } = await store.log.extentOf(ids, range);
  const readers = (await store.readers.list(ids)).filter(
    (reader) => reader.target === target && reader.removedAt === null,
  );
  const trimmedTo = Math.max(0, ...streams.map((stream) => stream.trimmedTo));
  const begins = Math.min(Math.max(since ?? Infinity, trimmedTo), range.to);
  const lacks = begins > range.from ? { from: range.from, to: begins } : undefined;
  const queued = readers.reduce((sum, reader) => sum + queuedFor(reader), 0);
  return { device, connector, target, range, streams, logged, queued, lacks, isTrimmed: trimmedTo > range.from };
}

/** `words` is the range as it was typed. `onProgress` gets a share from 0 to 1, and the events so far. */
export async function sendAgain(
  host: ReaderHost,
  loggedRange: LoggedRange,
  words: string,
  stop: AbortSignal,
  onProgress: (share: number, events: number) => void,
): Promise<RedeliveryRow> {
  const config = streamConfigOf(loggedRange.device, loggedRange.connector);
  const target = config.routing.targets.find(({ name }) => name === loggedRange.target)!;
  const sent = { events: 0, deadLetters: 0, discarded: 0, damaged: 0 };
  const order = { config, target, range: loggedRange.range, words, sent };
  try {
    for (const stream of loggedRange.streams) {
      const own = { ...order, stream, onProgress: (share: number) => onProgress(share, sent.events) };
      const deleted = await redeliver(host, own, stop);
      const to = Math.max(deleted?.to ?? 0, loggedRange.lacks?.to ?? 0);
      if (deleted) loggedRange = { ...loggedRange, isTrimmed: true, lacks: { from: deleted.from, to } };
    }
    return { loggedRange, sent };
  } catch (error) {
    const why = stop.aborted ? 'It was stopped.' : config.secrets.scrub(Failure.from(error).message);
    return { loggedRange, sent, error: `${why} Repeat the command to go on.` };
  }
}

export function isWhole({ loggedRange, sent, error }: RedeliveryRow): boolean {
  return !loggedRange.isTrimmed && !error && !(sent && sent.deadLetters + sent.discarded + sent.damaged);
}

export function describeRedelivery({ loggedRange, sent, error }: RedeliveryRow): string {
  const { target, logged, queued, lacks, isTrimmed } = loggedRange;
  const sentences = [
    sent
      ? `${counted(sent.events, 'event')} sent to "${target}".`
      : `The log has ${counted(logged, 'event')} for the range.`,
    sent?.deadLetters && `${counted(sent.deadLetters, 'dead letter')} made.`,
    sent?.discarded && `The target discarded ${counted(sent.discarded, 'event')}.`,
    sent?.damaged && `${counted(sent.damaged, 'event')} cannot be read from the log.`,
    queued && `Left out: ${counted(queued, 'event')} that the target is still to get in the usual way.`,
    lacks &&
      `The log lacks ${describeWindow(lacks)} UTC${isTrimmed ? ', whose events it has deleted. `pollard replay --target` reads them from the API.' : '.'}`,
    error,
  ];
  return sentences.filter(Boolean).join(' ');
}
