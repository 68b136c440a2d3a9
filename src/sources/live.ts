// Reading outside Temporal: the same sources and polling rules, with the waits taken in this process.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HttpContext } from '../http/context.js';
import { isTooSlow } from '../json/time-limit.js';
import { Failure, UserError, type FailureReport } from '../model/failure.js';
import type { Position } from '../model/page.js';
import type { FetchResult, Pass } from '../model/polling/pass.js';
import { beginPoll, endPoll, newPoller, nextPass, type Poller } from '../model/polling/poller.js';
import { recordFetch } from '../model/polling/record-fetch.js';
import { retryDelay, type Retry } from '../model/polling/retry.js';
import type { Secrets } from '../model/secrets.js';
import { notKnown } from '../schema/spelling.js';
import type { Connector, DeviceConnectors, Query, Rows } from './source.js';

export interface LiveDevice extends DeviceConnectors {
  name: string;
  secrets: Secrets;
}

/** What a live read needs from whoever asks for it. */
export type Caller = Pick<HttpContext, 'tokens' | 'signal'>;

export type Notice =
  | { type: 'Snapshot' | 'Update'; rows: Buffer[] }
  | { type: 'SnapshotComplete' }
  /** A poll has failed. The subscription goes on from where it was. */
  | { type: 'Error'; message: string };

/** `read` goes on after the page that it is given, so a retry repeats none. Failures are counted for each page. */
export async function* withRetries<Item>(
  read: (after?: Item) => AsyncIterable<Item>,
  retry: Retry,
  signal: AbortSignal,
): AsyncGenerator<Item> {
  let after: Item | undefined;
  for (let failures = 0; ;) {
    try {
      for await (after of read(after)) {
        failures = 0;
        yield after;
      }
      return;
    } catch (error) {
      const delay =
        error instanceof Failure && !isTooSlow(error) ? retryDelay(error.traits, ++failures, retry) : undefined;
      if (delay === undefined) throw error;
      await sleep(delay, undefined, { signal });
    }
  }
}

/** Throws a `UserError` if no device has the path. */
export async function* queryLive(devices: LiveDevice[], query: Query, caller: Caller): Rows {
  const [device, rows] = locate(devices, query.path, (candidate, path) =>
    candidate.query?.({ ...query, path }, { ...caller, secrets: candidate.secrets }),
  );
  try {
    yield* rows;
  } catch (error) {
    throw error instanceof Failure ? new Failure(device.secrets.scrub(error.message), error.traits) : error;
  }
}

/** A snapshot, and then updates until the caller's signal ends them. Only a failure of the snapshot is thrown. */
export async function* subscribeLive(
  devices: LiveDevice[],
  path: string,
  from: number | undefined,
  caller: Caller,
): AsyncGenerator<Notice> {
  const [device, connector] = locate(devices, path, (candidate, own) => candidate.subscribe?.(own));
  const { schedule } = connector;
  const context = { ...caller, secrets: device.secrets };
  const poller: Poller = { ...newPoller(), cursor: from ?? null };
  const isDue = (): Promise<boolean> =>
    sleep(Math.max(poller.dueAt - Date.now(), 0), true, { signal: caller.signal }).catch(() => false);

  for (let isSnapshot = true; await isDue(); isSnapshot = false) {
    const poll = beginPoll(poller, schedule, Date.now());
    let failure: FailureReport | undefined;
    for (let pass; !failure && (pass = nextPass(poller, poll, schedule, randomUUID));) {
      if (!(await isDue())) return;
      failure = recordFetch(
        poller,
        poll,
        pass,
        yield* readPass(connector, pass, isSnapshot, context),
        schedule,
        Date.now(),
      );
    }
    endPoll(poller, poll, schedule, Date.now(), failure);
    if (caller.signal.aborted) return;
    if (failure && isSnapshot) throw new Failure(failure.message!, failure);
    if (failure) yield { type: 'Error', message: failure.message! };
    if (isSnapshot) yield { type: 'SnapshotComplete' };
  }
}

/** Stands in for the fetch activity. Nothing is stored, so nothing is encrypted. */
async function* readPass(
  { source, schedule }: Connector,
  { window, progress, failures }: Pass,
  isSnapshot: boolean,
  context: HttpContext,
): AsyncGenerator<Notice, FetchResult> {
  try {
    const position = progress.position === null ? null : (JSON.parse(progress.position) as Position);
    for await (const page of source.read({ window, position, isAwaited: isSnapshot }, context)) {
      yield { type: isSnapshot ? 'Snapshot' : 'Update', rows: [...page.events] };
      for (const { reason } of page.badRecords ?? []) yield { type: 'Error', message: context.secrets.scrub(reason) };
      failures = 0;
      progress = {
        ...progress,
        pages: progress.pages + 1,
        done: page.last,
        position: page.position && JSON.stringify(page.position),
      };
      if (page.pauseMs) return { progress, failures, pauseMs: page.pauseMs };
    }
    return { progress, failures };
  } catch (error) {
    const { message, traits } = Failure.from(error);
    const failure = { ...traits, message: context.secrets.scrub(message) };
    return { progress, failures: ++failures, failure, pauseMs: retryDelay(traits, failures, schedule.retry) };
  }
}

/** A binding is found by its own path. Any path may also follow the name of its device and a slash. */
function locate<Found>(
  devices: LiveDevice[],
  path: string,
  find: (device: LiveDevice, path: string) => Found | undefined,
): [LiveDevice, Found] {
  const among = (candidates: LiveDevice[], own: (device: LiveDevice) => string): [LiveDevice, Found][] =>
    candidates.flatMap((device) => {
      const found = find(device, own(device));
      return found === undefined ? [] : [[device, found]];
    });
  const bound = among(
    devices.filter(({ bindings }) => bindings),
    () => path,
  );
  const named = devices.filter(({ name }) => path.startsWith(`${name}/`));
  const [only] = bound.length === 1 ? bound : among(named, ({ name }) => path.slice(name.length + 1));
  if (only) return only;

  if (bound.length > 1) {
    const choices = bound.map(([{ name }]) => `${name}/${path}`).join(', ');
    throw new UserError(`Several devices have the path "${path}". Use one of: ${choices}.`);
  }
  const known = devices.flatMap(({ name, bindings, query }) => bindings ?? (query ? `${name}/<table>` : []));
  throw new UserError(`The path ${notKnown(path, known)}`);
}
