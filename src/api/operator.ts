// What an operator can have a worker do to connectors. Each connector gets an answer, whatever happens to the others.
import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import type { Running } from '../activities/devices.js';
import { messageIn } from '../activities/failures.js';
import { streamConfigOf, type Device } from '../config/device.js';
import { connectorsOf, findDevice, readConnector, type FoundDevice } from '../control/directory.js';
import { describeRedelivery, isWhole, loggedRangeOf, sendAgain } from '../control/redeliver.js';
import {
  describeSkipped,
  hasRouteTo,
  ordersFor,
  previewReplay,
  progressIn,
  type ReplayRequest,
} from '../control/replay.js';
import { signalConnectors } from '../control/signals.js';
import { startDevice } from '../control/start.js';
import { waitFor } from '../control/wait.js';
import { resendLetters } from '../delivery/resend.js';
import { messageOf, UserError } from '../model/failure.js';
import { groupedBy } from '../model/grouping.js';
import { deviceId, replayDeviceOf } from '../model/ids.js';
import type { Switch } from '../model/plan.js';
import { withoutRange } from '../model/polling/coverage.js';
import { replayObstacle } from '../model/replay/replay.js';
import { describeWindow, SECOND, type Window } from '../model/window.js';
import { counted, oneLine } from '../model/wording.js';
import { nameOf } from '../monitoring/connector-rows.js';
import { findCoverage } from '../monitoring/coverage/coverage.js';
import type { Status } from '../monitoring/status.js';
import { describeVerdict, verify, type Verdict } from '../monitoring/verify/verify.js';
import type { ReplayOrder } from '../sources/replay.js';
import type { Connector } from '../sources/source.js';
import type { Session } from '../worker/session.js';
import type { RunningWorker } from '../worker/worker.js';

const DEVICES_AT_ONCE = 8;
const WAIT_FOR_WORKER_MS = 20 * SECOND;

/** What was done to one connector, or why it could not be. */
export interface Outcome {
  device: string;
  connector: string;
  ok: boolean;
  message: string;
  verdict?: Verdict;
}

type Result = Pick<Outcome, 'ok' | 'message' | 'verdict'>;

/** How an action that takes long is stopped, and tells each connector's share, from 0 to 1. */
export interface Watch {
  signal: AbortSignal;
  onProgress(row: Status, share: number): void;
}

const QUEUED = 'It takes effect as soon as a worker comes to it.';

const DONE: Record<Switch, string> = {
  disable: 'Disabled. Its cursor is kept.',
  enable: 'Enabled.',
  restart: 'It polls now.',
  stop: 'Stopped. What it has read is kept.',
};

export class Operator {
  constructor(
    private readonly session: Session,
    private readonly worker: RunningWorker,
  ) {}

  signal(rows: Status[], name: Switch): Promise<Outcome[]> {
    return this.#byDevice(rows, async (device, own) => {
      const connectors = await connectorsOf(this.session, [withOnly(device, own)]);
      const signalled = await signalConnectors(this.session, connectors, name);
      return own.map(({ connector }) => {
        const { member, memo, isApplied } = signalled.find((each) => each.member.name === connector) ?? {};
        if (!member || member.removed) return refused('The running config does not hold it.');
        if (!isApplied) return { ok: true, message: QUEUED };
        if (name === 'restart' && memo?.state === 'disabled') return refused('It is disabled. Enable it first.');
        return { ok: true, message: DONE[name] };
      });
    });
  }

  /** `gapsOf` is given where only the gaps, and what targets have lost, are to be read. */
  replay(
    rows: Status[],
    asked: Omit<ReplayRequest, 'gaps'>,
    gapsOf?: (device: string, connector: string) => Window[],
  ): Promise<Outcome[]> {
    return this.#byDevice(rows, async (found, own) => {
      const running = await this.#compiled(found);
      const connectors = running.device.connectors.filter(({ name }) => own.some((row) => row.connector === name));
      const device = { ...running.device, connectors };
      if (asked.target !== undefined) requireRoute(device, asked.target);
      const gaps = gapsOf && ((connector: string): Window[] => gapsOf(found.name, connector));
      const begun: [connector: string, result: Result][] = [];
      for (const order of await ordersFor(this.session.store, device, { ...asked, gaps }))
        begun.push(...(await this.#beginReplay(found, { ...running, device }, order)));
      return own.map(({ connector }) => {
        const results = begun.flatMap(([name, result]) => (name === connector ? result : []));
        const schedule = connectorOf(device, connector)?.schedule;
        const obstacle = schedule ? replayObstacle(schedule) : 'the running config does not hold it';
        if (obstacle) return refused(`It cannot be replayed, because ${obstacle}.`);
        if (results.length === 0) return refused('There is nothing to read, or nothing that the API still has.');
        return { ok: results.every(({ ok }) => ok), message: results.map(({ message }) => message).join(' ') };
      });
    });
  }

  /** Resolves with a result for each connector that has anything to read. */
  async #beginReplay(
    { file }: FoundDevice,
    { config, device }: Running,
    order: ReplayOrder,
  ): Promise<[string, Result][]> {
    const previews = previewReplay(device, order).filter(({ chunks }) => chunks > 0);
    if (previews.length === 0) return [];
    const [request, signal] = [{ id: randomUUID(), at: Date.now() }, AbortSignal.timeout(WAIT_FOR_WORKER_MS)];
    const options = { origin: 'command', request, file, signal } as const;
    const started = await startDevice(this.session, { ...config, replay: order }, options);
    if (started?.failure) throw new UserError(messageIn(started.failure, this.session.keyring));

    return pLimit(1).map(previews, async ({ connector, target, ranges, chunks }): Promise<[string, Result]> => {
      const member = started?.members.find(({ name }) => name === connector);
      const progress =
        member &&
        (await waitFor(
          async () => progressIn(await readConnector(this.session, started!, member), request.id),
          signal,
        ));
      const isNew = (progress?.skipped ?? []).reduce(withoutRange, ranges).length > 0;
      const span = { from: ranges[0]!.from, to: ranges.at(-1)!.to };
      const stop = AbortSignal.timeout(WAIT_FOR_WORKER_MS);
      const letters = target === null ? await this.#resend(device, connector, stop, span) : undefined;
      const sentences = [
        isNew &&
          `Replaying ${counted(chunks, 'chunk')} in ${describeWindow(span)} UTC${target === null ? '' : ` for "${target}" alone`}.`,
        progress && describeSkipped(progress, '"again"'),
        letters?.message,
      ];
      return [connector, { ok: isNew && letters?.ok !== false, message: sentences.filter(Boolean).join(' ') }];
    });
  }

  /** Without an `id`, every replay of these connectors. */
  cancelReplay(rows: Status[], id?: string): Promise<Outcome[]> {
    return this.#byDevice(rows, async ({ name }, own) => {
      const replay = await findDevice(this.session, name.endsWith(replayDeviceOf('')) ? name : replayDeviceOf(name));
      const all = replay ? await connectorsOf(this.session, [withOnly(replay, own)]) : [];
      const atWork = all.filter(({ memo }) =>
        id === undefined
          ? memo?.state !== 'done' && memo?.state !== 'stopped'
          : memo?.orders?.some((order) => order.id === id && order.endedAt === undefined),
      );
      const message: ['stop'] | ['cancel', string] = id === undefined ? ['stop'] : ['cancel', id];
      const signalled = await signalConnectors(this.session, atWork, ...message);
      return own.map(({ connector }) => {
        const { isApplied } = signalled.find(({ member }) => member.name === connector) ?? {};
        if (isApplied === undefined)
          return refused(id === undefined ? 'No replay is under way.' : 'That replay has ended.');
        return { ok: true, message: isApplied ? 'The replay is cancelled. What it has read is kept.' : QUEUED };
      });
    });
  }

  /** `words` is the range as it was typed. */
  redeliver(
    rows: Status[],
    { target, range, words }: { target: string; range: Window; words: string },
    { signal, onProgress }: Watch,
  ): Promise<Outcome[]> {
    return this.#byDevice(rows, async (found, own) => {
      const { device } = await this.#compiled(found);
      requireRoute(device, target);
      return pLimit(1).map(own, async (status) => {
        const logged = await loggedRangeOf(this.session.store, device, status.connector, range, target);
        const { readers } = this.worker.dependencies;
        const row = await sendAgain(readers, logged, words, signal, (share) => onProgress(status, share));
        onProgress(status, 1);
        // A range may begin before the first event, and that is no news.
        const loggedRange = row.loggedRange.isTrimmed ? row.loggedRange : { ...logged, lacks: undefined };
        return { ok: isWhole(row), message: describeRedelivery({ ...row, loggedRange }) };
      });
    });
  }

  resend(rows: Status[], signal: AbortSignal): Promise<Outcome[]> {
    return this.#byDevice(rows, async (found, own) => {
      const { device } = await this.#compiled(found);
      return pLimit(1).map(
        own,
        async ({ connector }) =>
          (await this.#resend(device, connector, signal)) ?? { ok: true, message: 'No dead letter is open.' },
      );
    });
  }

  async verify(rows: Status[], range: Window, { signal, onProgress }: Watch): Promise<Outcome[]> {
    const { store } = this.session;
    const coverages = new Map((await findCoverage(this.session)).map((each) => [nameOf(each), each]));
    return this.#byDevice(rows, async (found, own) => {
      const { device } = await this.#compiled(found);
      return pLimit(1).map(own, async (status) => {
        const connector = connectorOf(device, status.connector);
        if (!connector) return refused('The running config does not hold it.');
        const http = { tokens: this.worker.dependencies.tokens, secrets: device.secrets, signal };
        const order = { device, connector, range, status, store, http };
        const coverage = coverages.get(`${device.liveName}/${connector.name}`);
        const verdict = await verify({ ...order, coverage, onProgress: (share) => onProgress(status, share) });
        onProgress(status, 1);
        return { ok: verdict.missing === 0, message: describeVerdict(verdict), verdict };
      });
    });
  }

  async #resend(device: Device, connector: string, signal: AbortSignal, range?: Window): Promise<Result | undefined> {
    const config = { ...streamConfigOf(device, connector), device: device.liveName };
    const { sent, kept } = await resendLetters(this.worker.dependencies.readers, config, signal, range);
    return sent + kept.size > 0 ? { ok: kept.size === 0, message: describeResend(sent, kept) } : undefined;
  }

  async #compiled({ name, revision, removed, origin }: FoundDevice): Promise<Running> {
    if (origin === 'command') throw new UserError('This is a replay. Choose the live connector.');
    const compiled =
      revision && !removed ? await this.worker.devices.get(name, { holder: deviceId(name), revision }) : undefined;
    if (!compiled?.device) throw new UserError('Its device is switched off, or has no config that works.');
    return { ...compiled, device: compiled.device };
  }

  /** `work` resolves with a result for each of the device's rows. */
  async #byDevice(rows: Status[], work: (device: FoundDevice, own: Status[]) => Promise<Result[]>): Promise<Outcome[]> {
    const groups = groupedBy(rows, ({ device }) => device);
    const outcomes = await pLimit(DEVICES_AT_ONCE).map(groups, async (own) => {
      const attempt = async (): Promise<Result[]> => {
        const device = await findDevice(this.session, own[0].device);
        if (!device) throw new UserError('Its device is gone.');
        return work(device, own);
      };
      const results = await attempt().catch((error: unknown) => own.map(() => refused(messageOf(error))));
      return own.map(({ device, connector }, index) => ({ device, connector, ...results[index]! }));
    });
    return outcomes.flat();
  }
}

function refused(message: string): Result {
  return { ok: false, message };
}

/** `kept` counts those that are still open, by the reason. */
function describeResend(sent: number, kept: Map<string, number>): string {
  const open = [...kept.values()].reduce((sum, count) => sum + count, 0);
  const [reason] = kept.keys();
  return `${counted(sent, 'dead letter')} sent again${reason === undefined ? '.' : `, ${open} still open: ${oneLine(reason)}`}`;
}

function requireRoute(device: Device, target: string): void {
  if (!hasRouteTo(device, target)) throw new UserError(`No route leads from ${device.name} to a target "${target}".`);
}

function connectorOf({ connectors }: Device, name: string): Connector | undefined {
  return connectors.find((each) => each.name === name);
}

function withOnly(device: FoundDevice, rows: Status[]): FoundDevice {
  return { ...device, members: device.members.filter(({ name }) => rows.some(({ connector }) => connector === name)) };
}
