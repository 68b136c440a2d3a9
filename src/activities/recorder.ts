// Writes the history of connectors. Nothing that goes wrong here may touch a poll.
import type { Device } from '../config/device.js';
import type { Exchange, Observer } from '../http/context.js';
import { describeInFull, masked } from '../http/preview.js';
import type { HttpRequest } from '../http/request.js';
import { Lines } from '../json/lines.js';
import { Failure, messageOf } from '../model/failure.js';
import { beginOutage, endOutage, isNearLookback, withPoll, type Facts, type PastPoll } from '../model/history.js';
import { liveDeviceOf } from '../model/ids.js';
import type { Events } from '../model/page.js';
import type { FetchInput } from '../model/polling/pass.js';
import { isSecretName, MASK, type Secrets } from '../model/secrets.js';
import type { PollReport } from '../model/status.js';
import { MINUTE, type Window } from '../model/window.js';
import { counted, describeDuration } from '../model/wording.js';
import type { Connector } from '../sources/source.js';
import type { ConnectorName, CountEvents, Past } from '../store/history.js';
import type { Store } from '../store/store.js';
import { eventTimeOf } from '../transform/event-time.js';
import { WindowNotOver } from './observed-read.js';

const MOST_REQUEST_LENGTH = 4000;
/** Polls that find nothing are written together, so that thousands of quiet connectors cost few writes. */
const HELD_MS = MINUTE / 2;
/** To read an event's time costs a parse. */
const MOST_TIMED = 1000;

/** One fetch, as the recorder sees it. */
export interface Recording {
  observer: Observer;
  /** `records` have the events that dedupe let through. */
  appended(records: Events[]): void;
  failed(error: unknown): void;
}

interface Subject {
  input: FetchInput;
  device: Device;
  connector: Connector;
  signal: AbortSignal;
}

export class Recorder {
  #writing: Promise<void> = Promise.resolve();
  readonly #quiet = new Map<string, { since: number; polls: PastPoll[] }>();
  #warnedAt = 0;

  constructor(private readonly host: { store: Store; warn(text: string): void }) {}

  follow(subject: Subject, observer: Observer): Recording {
    const { device, connector, signal } = subject;
    const name = { device: device.liveName, connector: connector.name };
    const { window } = subject.input.pass;
    let last: Exchange | undefined;
    let hasLag = false;
    return {
      observer: { ...observer, exchanged: (exchange) => observer.exchanged?.((last = exchange)) },
      appended: (records) => {
        const { isRepeat, pass, only } = subject.input;
        const events = (): Events => Lines.concat(records);
        const isForAll = !only || device.routing.targets.length === 1;
        if ((isRepeat || device.replay) && isForAll && records.length > 0)
          this.#write(() => this.host.store.losses.noteCollected(name, events()));
        if (device.replay || pass.doubtedCount !== undefined || (isRepeat ? records.length === 0 : hasLag)) return;
        hasLag = true;
        this.#update(name, ({ facts }, count) => {
          // The first poll reaches into the past by design: that is no lag, and its events are not late.
          if (facts.lastSuccessAt === undefined) return;
          if (!isRepeat) return count(Date.now(), 0, Date.now() - window.from);
          const warning = noteLate(facts, events(), window, connector);
          if (warning) observer.warned?.(warning);
        });
      },
      failed: (error) => {
        if (signal.aborted || error instanceof WindowNotOver) return;
        const { message, traits } = Failure.from(error);
        const request = last && traits.kind !== 'storage' ? shown(last.request, device.secrets) : undefined;
        this.#update(name, ({ facts }) => {
          // It is encrypted, since the request may hold a paging token.
          const details = this.host.store.cipher.encrypt({ message: device.secrets.scrub(message), request });
          facts.lastFailure = { at: Date.now(), details };
        });
      },
    };
  }

  polled(report: PollReport): void {
    const { device, connector, window, counts, pages, durationMs, ending, failure } = report;
    const live = { device: liveDeviceOf(device), connector };
    const isReplay = live.device !== device;
    const name = `${live.device}/${connector}`;
    // A replay of one connector gives the others of its device a round with nothing to read.
    if (!window && !failure) return;
    const now = Date.now();
    const { events, duplicates, deadLetters } = counts;
    const outcome = { ending: failure?.summary ?? ending?.text ?? '', failed: !!failure, isReplay, times: 1 };
    const poll = { endedAt: now, durationMs, window, pages, events, duplicates, deadLetters, ...outcome };

    const held = this.#quiet.get(name);
    const isIdle = !failure && !isReplay && events + deadLetters === 0;
    if (isIdle && held && now - held.since < HELD_MS) return void (held.polls = withPoll(held.polls, poll));
    if (isIdle) this.#quiet.set(name, { since: now, polls: [] });
    else this.#quiet.delete(name);
    this.#update(live, (past, count) => {
      past.polls = [poll, ...(held?.polls ?? [])].reduceRight(withPoll, past.polls);
      if (!isReplay) notePoll(past.facts, count, report, now);
    });
  }

  /** Resolves when all that it has been told so far is written. */
  written(): Promise<void> {
    return this.#writing;
  }

  #update(name: ConnectorName, change: (past: Past, count: CountEvents) => void): void {
    this.#write(() => this.host.store.history.update(name, change));
  }

  /** One after the other, in the background. */
  #write(step: () => Promise<void>): void {
    this.#writing = this.#writing.then(step).catch((error: unknown) => {
      if (Date.now() - this.#warnedAt < 10 * MINUTE) return;
      this.#warnedAt = Date.now();
      this.host.warn(`Polls go on, but their history is not kept, so its counts will be too low: ${messageOf(error)}`);
    });
  }
}

function notePoll(facts: Facts, count: CountEvents, report: PollReport, now: number): void {
  const { window, durationMs, failure, nextPollInMs } = report;
  const { dueAt = Infinity } = facts;
  facts.countedFrom ??= window?.from;
  facts.dueAt = now + nextPollInMs;
  // If the window begins later, the polls in between were another host's.
  if (now - durationMs - dueAt > HELD_MS + MINUTE && window && window.from <= dueAt)
    beginOutage(facts, dueAt, 'not running', window.from);
  if (window) count(now, 0, Math.max(now - (failure ? window.from : window.to), 0));
  if (failure) return beginOutage(facts, now - durationMs, failure.summary, window?.from);
  endOutage(facts, now);
  facts.lastSuccessAt = now;
}

/** Returns a warning if the events came nearly too late to be found. */
function noteLate(facts: Facts, events: Events, window: Window, connector: Connector): string | undefined {
  const { lookbackMs, adapts, windowMs, delayMs, intervalMs } = connector.schedule;
  const now = Date.now();
  // The last unit of a long time format is not over yet.
  if (!lookbackMs || events.length === 0 || window.to > now) return undefined;
  // An outage of Pollard's own does not make the API's events later.
  const foundAt = Math.min(now, facts.lastSuccessAt! + windowMs + intervalMs + HELD_MS) - delayMs;
  const times = events.slice(0, MOST_TIMED).map((event) => eventTimeOf(event, event, connector.eventTime) ?? window.to);
  const longestMs = Math.max(foundAt - Math.max(Math.min(...times), window.from), 0);
  const { events: before = 0, longestMs: longestBefore = 0 } = facts.late ?? {};
  facts.late = {
    events: before + events.length,
    longestMs: Math.max(longestMs, longestBefore),
    lookbackMs,
    adapts,
    lastAt: now,
  };
  if (!isNearLookback({ longestMs, lookbackMs, adapts })) return undefined;
  const found = `The lookback found ${counted(events.length, 'event')} up to ${describeDuration(longestMs)} late`;
  return `${found}, and reaches back only ${describeDuration(lookbackMs)}. Raise lookback, or later ones will be missed.`;
}

/** Tokens that the API handed out, and signatures, are no configured secrets. They are told by their names. */
function shown(request: HttpRequest, secrets: Secrets): string {
  const hide = (whole: string, head: string, name: string): string =>
    isSecretName(name) || /sig|assertion|^code/i.test(name) ? head + MASK : whole;
  const { url, body, ...rest } = masked(request, secrets);
  const [safeUrl = '', safeBody] = [url.replace(/\/\/[^/]*@/, '//'), body].map((text) =>
    text
      ?.slice(0, MOST_REQUEST_LENGTH)
      .replace(/((?:^|[?&])([^=?&\s]+)=)[^&]*/g, hide)
      .replace(/("([^"]+)"\s*:\s*")(?:[^"\\]|\\.)*/g, hide),
  );
  return describeInFull({ ...rest, url: safeUrl, body: safeBody });
}
