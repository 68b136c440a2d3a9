// Starts the replays of one order, follows them until their targets have the events, and says how they ended.
import pLimit from 'p-limit';
import { messageIn } from '../activities/failures.js';
import { nameOf } from '../config/device.js';
import { readConnector, type FoundConnector } from '../control/directory.js';
import {
  describeRanges,
  describeSkipped,
  lengthOf,
  progressIn,
  replayStreamIn,
  type ConnectorPreview,
} from '../control/replay.js';
import { hasAnswered, startDevice, type StartOptions } from '../control/start.js';
import { waitFor } from '../control/wait.js';
import { drain } from '../delivery/drain.js';
import { UserError } from '../model/failure.js';
import type { PollRequest } from '../model/plan.js';
import { overlapOf } from '../model/polling/coverage.js';
import type { OrderProgress } from '../model/replay/orders.js';
import { SECOND, type Window } from '../model/window.js';
import { counted } from '../model/wording.js';
import { sumOf } from '../monitoring/accounts.js';
import { statusOfAll, type Status } from '../monitoring/status.js';
import { windowOf } from '../store/losses.js';
import { queuedFor, type ReaderRow } from '../store/readers.js';
import type { Store } from '../store/store.js';
import { isTask, type Stream } from '../store/streams.js';
import type { Session } from '../worker/session.js';
import type { SelectedDevice } from './config.js';
import { tell } from './output.js';
import { ProgressBar } from './progress-bar.js';

const AT_ONCE = 8;
const OTHER_STORE =
  "This command's store lacks the events, so it cannot see whether they are delivered. Give it the workers' --data-dir, or their POLLARD_STORE_URL.";

/** One device's part of an order. */
export interface Part extends SelectedDevice {
  previews: ConnectorPreview[];
}

/** One connector's part of it. */
interface Followed {
  part: Part;
  ranges: Window[];
  found: FoundConnector;
  progress?: OrderProgress;
}

export interface Ending {
  /** The rows of `status`, each with what this replay has brought. */
  rows: (Status & { replayed: { target: string | null; new: number; known: number } })[];
  summary: string;
  isWhole: boolean;
}

/** Resolves with nothing if it is stopped before the range is read. */
export async function followReplay(
  session: Session,
  parts: Part[],
  options: StartOptions & { request: PollRequest },
): Promise<Ending | undefined> {
  const { request, signal: stop } = options;
  const limit = pLimit(AT_ONCE);
  const before = new Map((await session.store.readers.list()).map((reader) => [reader.id, reader]));
  const waiting = setTimeout(() => tell('Waiting for a worker…'), 5 * SECOND);
  const devices = await limit.map(parts, ({ config }) =>
    startDevice(session, config, { ...options, origin: config.replay ? 'command' : 'file' }).finally(() =>
      clearTimeout(waiting),
    ),
  );
  const failures = devices.flatMap((device) => (device?.failure ? messageIn(device.failure, session.keyring) : []));
  if (failures.length === parts.length) throw new UserError(failures.join('\n'));
  for (const failure of failures) tell(failure);

  const members = parts.flatMap((part, index) => {
    const device = devices[index];
    return (device && !device.failure ? device.members : []).flatMap((member) => {
      const { ranges = [] } = part.previews.find(({ connector }) => connector === member.name) ?? {};
      return member.removed || ranges.length === 0 ? [] : { part, ranges, device: device!, member };
    });
  });
  const hasEnded = ({ found, progress }: Followed): boolean =>
    progress?.isUnderWay === false || hasAnswered(found, request);
  const bar = new ProgressBar();
  const all = await waitFor(async () => {
    const now = await limit.map(members, async ({ device, member, ...rest }): Promise<Followed> => {
      const found = await readConnector(session, device, member);
      return { ...rest, found, progress: progressIn(found, request.id) };
    });
    bar.show(shareOf(now), counted(countOf(now, 'events'), 'new event'));
    return now.every(hasEnded) && now;
  }, stop);
  bar.end();
  if (!all) return undefined;
  const ending = await conclude(session, all, before, stop);
  return { ...ending, isWhole: ending.isWhole && failures.length === 0 };
}

function shareOf(all: Followed[]): number {
  const unread = all.flatMap(({ ranges, progress }) => overlapOf(ranges, progress?.unread ?? ranges));
  return 1 - lengthOf(unread) / (lengthOf(all.flatMap(({ ranges }) => ranges)) || 1);
}

function countOf(all: Followed[], count: 'events' | 'duplicates'): number {
  return all.reduce((sum, { progress }) => sum + (progress?.counts[count] ?? 0), 0);
}

/** `before` are the readers as they were when the replay began. */
async function conclude(
  session: Session,
  all: Followed[],
  before: Map<number, ReaderRow>,
  stop: AbortSignal,
): Promise<Ending> {
  const { store } = session;
  const known = (await store.streams.list()).filter((stream) => !isTask(stream));
  const streamsOf = ({ part, found }: Followed): Stream[] =>
    known.filter(({ device, connector }) => device === part.device.name && connector === found.member.name);
  const streamOf = (own: Followed): Stream | undefined =>
    own.part.config.replay
      ? replayStreamIn(streamsOf(own), own.found.member.name, own.part.config.replay.target)
      : streamsOf(own).find(({ part }) => part === '');
  const ids = all.flatMap((own) => streamOf(own)?.id ?? []);
  const waiting = await drain(store, stop, ids);
  const taken = (await store.readers.list(ids)).reduce(
    (sum, { id, delivered }) => sum + delivered - (before.get(id)?.delivered ?? 0),
    0,
  );
  const connectors = all.map(({ found }) => found);
  const rows = await statusOfAll(session, connectors, { haveAnswered: true });

  let isWhole = true;
  for (const [index, own] of all.entries()) {
    const { state, cause, lastError } = rows[index]!;
    const { part, found, progress } = own;
    const stream = streamOf(own);
    const queued = waiting.filter((reader) => reader.stream === stream?.id);
    const isUnseen = (stream?.next ?? 0) < (progress?.counts.events ?? 0);
    const problems = [
      ...queued.map((reader) => `${counted(queuedFor(reader), 'event')} still waiting for "${reader.target}".`),
      ...(isUnseen ? [OTHER_STORE] : []),
      ...(await lacksOf(store, own, streamsOf(own), stream)),
    ];
    const isStalled = shareOf([own]) < 1 || queued.length > 0 || cause === 'routing';
    const skipped = part.config.replay && progress && describeSkipped(progress, '--again');
    const name = `${nameOf(part.config)}/${found.member.name}`;
    for (const text of [skipped || [], problems].flat()) tell(`${name}: ${text}`);
    if (isStalled && state !== 'done') tell(`${name} is ${state}${lastError ? `: ${lastError}` : '.'}`);
    isWhole &&= !isStalled && problems.length === 0;
  }
  const target = all[0]?.part.config.replay?.target;
  if (isWhole && target !== undefined && taken === 0 && countOf(all, 'events') > 0) {
    tell(`The rule, pipelines and routes have let none of the events through to "${target}".`);
    isWhole = false;
  }
  return {
    rows: rows.map((row, index) => {
      const { counts } = all[index]!.progress ?? {};
      return { ...row, replayed: { target: target ?? null, new: counts?.events ?? 0, known: counts?.duplicates ?? 0 } };
    }),
    summary: summaryOf(all, isWhole, target),
    isWhole,
  };
}

/** What the targets of the replay lack of its range, although that has been read. */
async function lacksOf(store: Store, own: Followed, streams: Stream[], stream?: Stream): Promise<string[]> {
  const { part, found, ranges, progress } = own;
  const target = part.config.replay?.target;
  const range = { from: ranges[0]!.from, to: ranges.at(-1)!.to };
  const ids = streams.map(({ id }) => id);
  const letters =
    target === undefined
      ? sumOf(await store.letters.counts({ streams: ids, range }), 'count')
      : sumOf(await store.letters.targets({ streams: stream ? [stream.id] : [], range }), 'count');
  const losses = (await store.losses.list(ids)).filter(
    (loss) => !loss.isAccepted && (target === undefined ? loss.stream === stream?.id : loss.target === target),
  );
  const doubts = target !== undefined && found.memo?.state === 'done' ? overlapOf(ranges, progress?.unread ?? []) : [];
  return [
    ...(letters > 0 ? [`The range has ${counted(letters, 'open dead letter')}.`] : []),
    ...(doubts.length > 0 ? [`The API contradicted the end of its paging for ${describeRanges(doubts)}.`] : []),
    ...losses
      .filter((loss) => overlapOf([windowOf(loss)], ranges).length > 0)
      .map((loss) => {
        const what = `${counted(loss.events, `${loss.cause} event`)} of ${describeRanges([windowOf(loss)])}`;
        return `"${loss.target}" may still lack ${what}. One replay for that target must bring all of that time.`;
      }),
  ];
}

function summaryOf(all: Followed[], isWhole: boolean, target?: string): string {
  const [events, known, share] = [countOf(all, 'events'), countOf(all, 'duplicates'), shareOf(all)];
  const extent =
    share < 1
      ? `${Math.floor(share * 100)}% of the range is read`
      : isWhole
        ? 'all of the range is read'
        : 'the range is read, but not all of it is known to have reached its targets';
  if (target !== undefined) return `Replayed ${counted(events, 'event')} for "${target}" alone; ${extent}.`;
  const lacksDedupe = all.some(({ part, found }) =>
    part.device.connectors.some(({ name, dedupe }) => name === found.member.name && !dedupe),
  );
  return [
    `Replayed ${counted(events, 'event')}; ${extent}.`,
    `It found ${events} new and ${known} known${lacksDedupe ? ', and without dedupe every event counts as new' : ''}.`,
    ...(events === 0 && known > 0 ? ['To send known events to a target, add --target NAME.'] : []),
  ].join(' ');
}
