// Each target over all its connectors: what it has taken, what waits for it, and how fast it goes.
import { groupedBy } from '../model/grouping.js';
import { HOUR, isoTime, MINUTE, SECOND } from '../model/window.js';
import type { Sql } from '../store/sql.js';
import { targetSums, type TargetSum } from '../store/summaries.js';
import { sumOf, type TargetStatus } from './accounts.js';
import { joinedTarget, nameOf } from './connector-rows.js';
import type { Findings } from './findings.js';
import type { Status } from './status.js';

const SAMPLE_MS = 10 * SECOND;
const MOST_CONNECTORS = 50;

export interface TargetRow extends TargetStatus {
  connectors: number;
  openDeadLetters: number;
  /** Why it refused the latest of those. */
  lastRefusal: string | null;
  /** Over the last minute. Null until this worker has run for some seconds. */
  eventsPerMinute: number | null;
}

export interface TargetDetails extends TargetRow {
  /** The last hour, or the time for which this worker has run. */
  samples: { from: string; to: string; eventsPerMinute: number; queued: number }[];
  /** Its first connectors, those in trouble before the others. */
  rows: (TargetStatus & { connector: string; openDeadLetters: number })[];
}

interface Sample {
  at: number;
  sums: Map<string, TargetSum>;
}

/** The store has only totals, so a rate takes two readings. */
export class TargetSamples {
  #samples: Sample[] = [];

  constructor(private readonly sql: Sql) {}

  takeUntil(stop: AbortSignal): void {
    // A store that fails shows in the status.
    const take = (): void => void this.#take().catch(() => {});
    const timer = setInterval(take, SAMPLE_MS).unref();
    stop.addEventListener('abort', () => clearInterval(timer));
    take();
  }

  rateOf(target: string): number | null {
    const last = this.#samples.at(-1);
    const first = this.#samples.findLast(({ at }) => at <= last!.at - MINUTE + SAMPLE_MS / 2) ?? this.#samples[0];
    return last && first !== last ? rateBetween(first!, last, target) : null;
  }

  historyOf(target: string): TargetDetails['samples'] {
    return this.#samples.slice(1).map((sample, index) => ({
      from: isoTime(this.#samples[index]!.at),
      to: isoTime(sample.at),
      eventsPerMinute: rateBetween(this.#samples[index]!, sample, target),
      queued: sample.sums.get(target)?.queued ?? 0,
    }));
  }

  async #take(): Promise<void> {
    const sums = new Map((await targetSums(this.sql)).map((sum) => [sum.target, sum]));
    this.#samples = [...this.#samples.filter(({ at }) => at > Date.now() - HOUR), { at: Date.now(), sums }];
  }
}

function rateBetween(first: Sample, last: Sample, target: string): number {
  const taken = (last.sums.get(target)?.taken ?? 0) - (first.sums.get(target)?.taken ?? 0);
  return Math.max(Math.round((taken * MINUTE) / Math.max(last.at - first.at, 1)), 0);
}

export function targetsOf(connectors: Status[], letters: Findings, samples: TargetSamples): TargetDetails[] {
  const parts = connectors.flatMap((row) =>
    row.targets.map((target) => {
      const open = letters.get(nameOf(row))?.find((each) => each.target === target.name);
      return { ...target, connector: nameOf(row), openDeadLetters: open?.count ?? 0, open };
    }),
  );
  const all = groupedBy(parts, ({ name }) => name).map((own): TargetDetails => {
    const { name } = own[0];
    const [latest] = own.flatMap(({ open }) => open ?? []).sort((a, b) => b.latest - a.latest);
    own.sort((a, b) => b.queued - a.queued || b.openDeadLetters - a.openDeadLetters);
    return {
      ...joinedTarget(own),
      connectors: own.length,
      openDeadLetters: sumOf(own, 'openDeadLetters'),
      lastRefusal: latest?.reason ?? null,
      eventsPerMinute: samples.rateOf(name),
      samples: samples.historyOf(name),
      rows: own.slice(0, MOST_CONNECTORS).map((row) => ({ ...row, open: undefined })),
    };
  });
  return all.sort((a, b) => (a.name < b.name ? -1 : 1));
}
