// The polls of one quiet connector, made on a copy of its state and by the rules that its workflow follows.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { recordFetch } from '../model/fetched.js';
import type { Page } from '../model/page.js';
import type { FetchResult } from '../model/pass.js';
import { beginPoll, endPoll, nextPass, type OpenPass, type Poller } from '../model/poller.js';
import { retryDelay } from '../model/retry.js';
import type { Secrets } from '../model/secrets.js';
import { watchLengthMs, type Finding, type Handback, type Sighting, type WatchOrder } from '../model/watch.js';
import type { Dependencies } from './dependencies.js';
import type { Devices } from './devices.js';
import { reportOf } from './failures.js';
import { warnOfWait } from './fetch.js';
import type { FoundPages } from './found-pages.js';

/** A window that takes more empty pages than this is left to the workflow, which keeps checkpoints. */
const MOST_EMPTY_PAGES = 5;

export interface WatchDependencies extends Dependencies {
  devices: Devices;
  foundPages: FoundPages;
}

export class Watch {
  sighting: Sighting;
  readonly #stop = new AbortController();
  readonly #poller: Poller;
  #finding: Finding = {};

  constructor(
    private readonly dependencies: WatchDependencies,
    readonly order: WatchOrder,
  ) {
    this.#poller = order.poller;
    this.sighting = this.#sight();
  }

  /** Resolves when there is something for the workflow to do, when its time is up, or after `end`. */
  async run(): Promise<void> {
    const { signal } = this.#stop;
    const until = Date.now() + watchLengthMs(this.order.schedule);

    try {
      while (this.#poller.dueAt < until) {
        await sleep(Math.max(this.#poller.dueAt - Date.now(), 0), undefined, { signal });
        if (!(await this.#isPollEmpty())) return;
        this.sighting = this.#sight();
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  end(): Handback {
    this.#stop.abort();
    // The workflow is not late before it has had its state back.
    this.#poller.dueAt = Math.max(this.#poller.dueAt, Date.now());
    this.sighting = { ...this.sighting, dueAt: this.#poller.dueAt, waitingSince: undefined };
    return { id: this.order.id, poller: this.#poller, ...this.#finding };
  }

  #sight(): Sighting {
    const { cursor, lastSuccessAt, dueAt } = this.#poller;
    return { workflowId: this.order.workflowId, cursor, lastSuccessAt, dueAt };
  }

  /** A poll that is not empty is left open, for the workflow to finish. */
  async #isPollEmpty(): Promise<boolean> {
    const { device, schedule } = this.order;
    const { signal } = this.#stop;
    if ((await this.dependencies.admit?.({ device }, signal)) !== undefined || signal.aborted) return false;
    const poller = this.#poller;
    const { gaps } = poller.coverage;
    const poll = beginPoll(poller, schedule, Date.now());
    for (let pass; (pass = nextPass(poller, poll, schedule, randomUUID));) {
      const result = await this.#look(pass, Math.min(MOST_EMPTY_PAGES, (schedule.maxPages ?? Infinity) - poll.pages));
      if (!result || signal.aborted) return false;
      recordFetch(poller, poll, pass, result, schedule, Date.now());
      if (poll.warning) return false;
    }
    if (!isDeepStrictEqual(gaps, poller.coverage.gaps)) return false;
    endPoll(poller, poll, schedule, Date.now());
    return true;
  }

  /** Resolves with what a fetch would have, if the window is empty. Otherwise it notes what it found. */
  async #look({ id, window, progress, sweeping }: OpenPass, mostPages: number): Promise<FetchResult | undefined> {
    const { device: name, connector: connectorName, config, schedule } = this.order;
    const { devices, foundPages, keyring, tokens, limiter } = this.dependencies;
    const pages: Page[] = [];
    let secrets: Secrets | undefined;
    let warning: string | undefined;
    this.sighting.waitingSince = Date.now();
    const slowness = warnOfWait(this.dependencies, this.order, () => 'the API');
    try {
      const { device } = await devices.get(name, config);
      const connector = device?.connectors.find((each) => each.name === connectorName);
      // The device may have moved on to a revision that the workflow is about to hear of.
      if (!device || !connector || connector.schedule.persistent || connector.schedule.bounds === 'none')
        return undefined;
      secrets = device.secrets;
      const observer = { ...this.dependencies.observe?.(name, connectorName), warned: (text: string) => (warning = text) };
      const http = { tokens, limiter, secrets, signal: this.#stop.signal, observer };
      const reading = { window, position: null, isAwaited: false, isRepeat: sweeping };
      for await (const page of connector.source.read(reading, http)) {
        pages.push(page);
        if (!isBlank(page) || (!page.last && pages.length >= mostPages)) break;
        if (!page.last) continue;
        const done = { sequence: pages.length, pages: pages.length, done: true, ending: page.ending };
        return { progress: { ...progress, ...done }, failures: 0, warning };
      }
      foundPages.keep(id, config.revision, { pages, warning });
      this.#finding = { hasPages: true };
    } catch (error) {
      const failure = reportOf(error, keyring, secrets);
      const pauseMs = retryDelay(failure, 1, schedule.retry);
      this.#finding = { failed: { progress, failures: 1, failure, pauseMs, askedMs: failure.retryAfterMs } };
    } finally {
      clearTimeout(slowness);
    }
    return undefined;
  }
}

function isBlank(page: Page): boolean {
  const { events, badRecords = [], doubt, pauseMs } = page;
  return events.length + badRecords.length === 0 && !doubt && pauseMs === undefined && !page.acknowledge;
}
