// What a customer is told of a range: events by hour or day, where they went, gaps, and outages that were made good.
import { stringify } from 'csv-stringify/sync';
import { DateTime } from 'luxon';
import pLimit from 'p-limit';
import { UserError } from '../../model/failure.js';
import { isNearLookback, type Facts, type Lateness } from '../../model/history.js';
import { overlapOf } from '../../model/polling/coverage.js';
import { DAY, HOUR, isoTime, overlaps, SECOND, startOfUnit, type Window } from '../../model/window.js';
import type { Store } from '../../store/store.js';
import { sumOf } from '../accounts.js';
import { coverageAsJson, gapsWithLosses, within, withIsoTimes, type ConnectorCoverage } from './coverage.js';
import { periodsFor, type Period } from './periods.js';
import { joined, isLoss } from './undelivered.js';

const MOST_PERIODS = 2500;
const MOST_ROWS = 1_000_000;

export interface ReportOptions {
  range: Window;
  /** By default, hours for up to two days. */
  by?: 'hour' | 'day';
  timezone: string;
}

export interface PastOutage extends Window {
  cause: string;
  /** It is over, and all its time has been collected and delivered since. */
  madeGood: boolean;
}

export interface Report extends ConnectorCoverage {
  periods: Period[];
  outages: PastOutage[];
  late?: Lateness;
}

/** `coverage` is that of all time. */
export async function reportOn(store: Store, coverage: ConnectorCoverage[], options: ReportOptions): Promise<Report[]> {
  const units = unitsOf(options);
  if (units.length * coverage.length > MOST_ROWS)
    throw new UserError('That report would have more than a million rows. Select fewer connectors, or count by day.');
  return pLimit(4).map(coverage, async (whole) => {
    const { dueFrom = Infinity, streams } = whole;
    const range = {
      ...options.range,
      to: Math.min(options.range.to, dueFrom > options.range.from ? dueFrom : Infinity),
    };
    const counted = inWholeHours(range, whole);
    const clippedTo = (span: Window): ConnectorCoverage => {
      return {
        ...whole,
        ...within(whole, span),
        undelivered: whole.undelivered.filter((each) => overlaps(each, span)),
      };
    };
    const isStored = store.database.exists;
    const { facts } = isStored ? await store.history.of(whole) : { facts: { outages: [] } as Facts };
    return {
      ...clippedTo(range),
      openDeadLetters: isStored ? sumOf(await store.letters.counts({ streams, range }), 'count') : 0,
      periods: await periodsFor(store, clippedTo(counted), overlapOf(units, [counted]), facts),
      outages: outagesOf(whole, facts, range),
      late: facts.late,
    };
  });
}

/** Events are counted by the hours of UTC, so a row must span all that is known of the hours that it counts. */
function inWholeHours(range: Window, { collected, gaps }: ConnectorCoverage): Window {
  const hours = { from: startOfUnit(range.from, HOUR), to: startOfUnit(range.to - 1, HOUR, 1) };
  const known = [range, ...overlapOf([...collected, ...gaps.filter(({ cause }) => cause !== 'not read')], [hours])];
  return { from: Math.min(...known.map(({ from }) => from)), to: Math.max(...known.map(({ to }) => to)) };
}

/** The whole hours or days that the range touches. A day that would begin within an hour of UTC begins with that hour. */
function unitsOf({ range, by = range.to - range.from > 2 * DAY ? 'day' : 'hour', timezone }: ReportOptions): Window[] {
  const units: Window[] = [];
  let start = DateTime.fromMillis(range.from, { zone: by === 'day' ? timezone : 'UTC' }).startOf(by);
  for (let from = startOfUnit(start.toMillis(), HOUR); from < range.to; from = units.at(-1)!.to) {
    start = start.plus({ [by]: 1 });
    units.push({ from, to: startOfUnit(start.toMillis(), HOUR) });
    if (units.length > MOST_PERIODS && by === 'hour')
      throw new UserError(`That range has more than ${MOST_PERIODS} hours. Count it by day.`);
  }
  return units;
}

/** Oldest first. `coverage` is that of all time, since an outage may have held up a window long before it. */
export function outagesOf(
  { gaps, collected, filled, undelivered }: ConnectorCoverage,
  facts: Facts,
  range: Window,
): PastOutage[] {
  // The time after the last collected window is still to be read.
  const end = collected.at(-1)?.to ?? -Infinity;
  const holes = [...gaps.filter(({ from, cause }) => cause !== 'not read' || from < end), ...undelivered];
  const outages = facts.outages.map(({ from, to, cause, heldAt = from }) => {
    const span = { from, to: to ?? Date.now() };
    const held = { ...span, from: Math.min(heldAt, from) };
    return { ...span, cause, madeGood: to !== undefined && !holes.some((hole) => overlaps(hole, held)) };
  });
  const past = filled.map(({ from, to, cause }) => {
    return { from, to, cause, madeGood: !undelivered.some((each) => overlaps(each, { from, to })) };
  });
  return [...outages, ...past].filter((outage) => overlaps(outage, range)).sort((a, b) => a.from - b.from);
}

export interface LatenessJson {
  events: number;
  longestSeconds: number;
  lookbackSeconds: number;
  isNearLookback: boolean;
  lastAt: string;
}

export function latenessAsJson(late?: Lateness): LatenessJson | null {
  if (!late) return null;
  return {
    events: late.events,
    longestSeconds: Math.round(late.longestMs / SECOND),
    lookbackSeconds: late.lookbackMs / SECOND,
    isNearLookback: isNearLookback(late),
    lastAt: isoTime(late.lastAt),
  };
}

export function reportAsJson(report: Report): object {
  const { periods, outages, late } = report;
  return {
    ...coverageAsJson(report),
    periods: periods.map(withIsoTimes),
    outages: outages.map(withIsoTimes),
    late: latenessAsJson(late),
  };
}

/** One row for each connector and period. */
export function reportsAsCsv(reports: Report[], timezone: string): string {
  const time = (ms: number): string =>
    DateTime.fromMillis(ms, { zone: timezone }).toISO({ suppressMilliseconds: true })!;
  const rows = reports.flatMap((report) => {
    const { device, tenant, connector, periods, outages, findsLateMs, findsLateFrom = 0 } = report;
    const [gaps, undelivered] = [gapsWithLosses(report), joined(report.undelivered.filter((each) => !isLoss(each)))];
    return periods.map((period) => {
      const listed = (ranges: (Window & { cause: string; target?: string; accepted?: boolean })[]): string =>
        ranges
          .filter((range) => overlaps(range, period))
          .map(({ from, to, cause, target, accepted }) => {
            return `${time(from)} to ${time(to)} (${[cause, target, accepted && 'accepted'].filter(Boolean).join(', ')})`;
          })
          .join('; ');
      const { from, to, complete, events, openDeadLetters, missingSeconds, targets } = period;
      return [
        [device, tenant, connector, time(from), time(to), complete ? 'yes' : 'no', events, openDeadLetters],
        [missingSeconds, listed(gaps), listed(outages.filter(({ madeGood }) => madeGood))],
        findsLateMs === undefined || from < findsLateFrom ? null : Math.floor(findsLateMs / SECOND),
        targets.map(({ name, delivered }) => `${name}: ${delivered}`).join('; '),
        [period.filtered, period.unrouted, period.queued, period.lost, listed(undelivered)],
      ].flat();
    });
  });
  const head = `device tenant connector from to complete events open_dead_letters missing_seconds gaps outages_made_good
    finds_late_seconds delivered filtered unrouted queued lost undelivered`;
  // A name that begins with = would run as a formula in a spreadsheet.
  return stringify([head.split(/\s+/), ...rows], { escape_formulas: true, record_delimiter: 'windows' });
}
