import { Option, type Command } from 'commander';
import { isNearLookback } from '../../model/history.js';
import { describeWindow, isoTime, SECOND, type Window } from '../../model/window.js';
import { counted, describeDuration } from '../../model/wording.js';
import { acceptLosses } from '../../monitoring/coverage/accept.js';
import {
  coverageAsJson,
  findCoverage,
  gapsWithLosses,
  withIsoTimes,
  type ConnectorCoverage,
} from '../../monitoring/coverage/coverage.js';
import {
  reportAsJson,
  reportOn,
  reportsAsCsv,
  type Report,
  type ReportOptions,
} from '../../monitoring/coverage/report.js';
import {
  describeUndelivered,
  isLoss,
  joined as joinedByTarget,
  type Undelivered,
} from '../../monitoring/coverage/undelivered.js';
import { timezone } from '../../schema/cron.js';
import {
  joined,
  SELECTORS,
  withExamples,
  withJson,
  withServerFlags,
  type JsonFlag,
  type ServerFlags,
} from '../options.js';
import { print, printJson, table, tell } from '../output.js';
import { withListeningSession, withSession } from '../session.js';
import { rangeOf, withRangeFlags, type RangeFlags } from '../time-option.js';

const WIDTH = 60;
const MOST_LINES = 20;
const MARKS: Partial<Record<Undelivered['cause'], string>> = { queued: '▒ waiting  ', 'store not seen': '▒ not known' };
const MISSING = '░ missing  ';

export function define(command: Command): void {
  withRangeFlags(withJson(withServerFlags(command)))
    .description(
      'Shows which time ranges are collected, live or by replay, and what is missing or undelivered, and why.',
    )
    .argument('[selector...]', SELECTORS)
    .addOption(
      new Option('--by <unit>', 'with --from: how to count events; by default, hours for up to two days').choices([
        'hour',
        'day',
      ]),
    )
    .addOption(new Option('--csv', 'with --from: print a row for each connector and hour or day').conflicts('json'))
    .addOption(
      new Option(
        '--accept',
        'accept the present gaps and losses: they stay in reports, and no longer fail the check',
      ).conflicts(['csv', 'by']),
    )
    .action(coverage);
  withExamples(
    command,
    'coverage',
    'coverage okta --from 2026-03-03 --to 2026-03-04',
    "coverage '*@acme' --from 2026-03-01 --to 2026-04-01 --csv > acme.csv",
    'coverage okta/SystemLog --json',
    'coverage okta --accept',
  );
}

async function coverage(
  selector: string[],
  flags: ServerFlags & JsonFlag & RangeFlags & Pick<ReportOptions, 'by'> & { csv?: boolean; accept?: boolean },
  command: Command,
): Promise<void> {
  const range = rangeOf(flags, command);
  if (flags.accept) {
    const named = joined(selector) ?? command.error("error: --accept needs a selector; '*' names all.");
    return accept(named, range, flags);
  }
  if (!range && (flags.csv || flags.by)) command.error('error: --csv and --by need --from.');
  const printAll = (texts: string[]): void => print(texts.join('\n\n') || 'No connector has been started.');
  if (!range) {
    const rows = await withSession(flags, 'brief', (session) => findCoverage(session, joined(selector)));
    return flags.json ? printJson(rows.map(coverageAsJson)) : printAll(rows.map(describe));
  }

  const zone = timezone.parse(flags.timezone);
  const reports = await withSession(flags, 'brief', async (session) =>
    reportOn(session.store, await findCoverage(session, joined(selector)), {
      range,
      by: flags.by,
      timezone: zone,
    }),
  );
  if (flags.csv) process.stdout.write(reportsAsCsv(reports, zone));
  else if (flags.json) printJson(reports.map(reportAsJson));
  else printAll(reports.map((report) => `${describe(report)}\n${describeReport(report)}`));
}

async function accept(selector: string, range: Window | undefined, flags: ServerFlags & JsonFlag): Promise<void> {
  const all = await withListeningSession(flags, (session) => acceptLosses(session, selector, range));
  if (all.some(({ isApplied }) => !isApplied)) tell('This takes effect when a worker is there.');
  const rows = all.flatMap(({ connector, gaps }) =>
    gaps.map((gap) => {
      const { from, to, cause, target, events } = gap as Partial<Undelivered> & Window;
      return { connector, from, to, cause, target, events };
    }),
  );
  if (flags.json) return printJson(rows.map(withIsoTimes));
  const lines = rows.map((row) => {
    const what = row.events === undefined ? row.cause : describeUndelivered(row as Undelivered);
    return `${row.connector}: accepted the gap ${describeWindow(row)} UTC (${what}).`;
  });
  print(lines.join('\n') || 'There is nothing to accept.');
}

function describeReport({ periods, outages, late }: Report): string {
  const names = [...new Set(periods.flatMap(({ targets }) => targets.map(({ name }) => name)))];
  const figure = (count: number | null = null): string => count?.toLocaleString('en-US') ?? 'not known';
  const cells = periods.map((period) => [
    describeWindow(period),
    period.complete ? 'yes' : 'no',
    figure(period.events),
    ...names.map((name) => figure(period.targets.find((target) => target.name === name)?.delivered)),
    ...[period.filtered, period.unrouted, period.queued, period.lost, period.openDeadLetters].map(figure),
    period.missingSeconds > 0 ? describeDuration(period.missingSeconds * SECOND) : '-',
  ]);
  const counts = [
    'EVENTS',
    ...names.map((name) => `TO ${name}`),
    'FILTERED',
    'UNROUTED',
    'QUEUED',
    'LOST',
    'DEAD LETTERS',
  ];
  const lines = outages.map(
    ({ cause, madeGood, ...span }) =>
      `Outage ${describeWindow(span)} (${cause}): ${madeGood ? 'made good' : 'not made good'}`,
  );
  if (late) {
    const near = isNearLookback(late) ? `, which is near the lookback of ${describeDuration(late.lookbackMs)}` : '';
    lines.push(
      `The lookback has found ${counted(late.events, 'event')}, up to ${describeDuration(late.longestMs)} late${near}.`,
    );
  }
  const text = [table(['PERIOD (UTC)', 'COMPLETE', ...counts, 'MISSING'], cells), ...lines].join('\n');
  return `\n${text.replace(/^/gm, '  ')}`;
}

function describe({
  device,
  connector,
  collected,
  gaps,
  undelivered,
  openDeadLetters,
  findsLateMs,
  findsLateFrom = 0,
}: ConnectorCoverage): string {
  const lacking = [...undelivered.filter(isLoss), ...joinedByTarget(undelivered.filter((each) => !isLoss(each)))];
  const ranges = [
    ...collected.map((range) => ({ ...range, mark: '█ collected', note: '' })),
    ...gapsWithLosses({ gaps, undelivered: [] }).map((gap) => ({
      ...gap,
      mark: MISSING,
      note: noteOf(gap.cause, gap),
    })),
    ...lacking.map((each) => ({
      ...each,
      mark: MARKS[each.cause] ?? MISSING,
      note: noteOf(describeUndelivered(each), each),
    })),
  ].sort((a, b) => a.from - b.from);
  if (ranges.length === 0) return `${device}/${connector}: nothing is collected yet`;
  const span = { from: ranges[0]!.from, to: ranges.reduce((end, { to }) => Math.max(end, to), 0) };
  const missing = gaps.reduce((sum, { from, to }) => sum + to - from, 0);
  const lines = ranges
    .slice(-MOST_LINES)
    .map(({ mark, note, ...range }) => `  ${mark}  ${describeWindow(range)}${note}`);
  const lacks = [
    missing > 0 ? `${describeDuration(missing)} missing` : [],
    openDeadLetters > 0 ? counted(openDeadLetters, 'open dead letter') : [],
    ...joinedByTarget(undelivered).map(describeUndelivered),
  ].flat();
  return [
    `${device}/${connector}: ${lacks.join(' and ') || 'no gap'} in ${describeWindow(span)} UTC`,
    `  ${timeline(span, collected, [...gaps, ...undelivered])}`,
    ...(ranges.length > MOST_LINES ? [`  … ${ranges.length - MOST_LINES} earlier ranges; --json lists them all`] : []),
    ...lines,
    ...(findsLateMs === undefined
      ? []
      : [`  ${describeLateness(findsLateMs, findsLateFrom > span.from ? findsLateFrom : undefined)}`]),
  ].join('\n');
}

function noteOf(what: string, { detail, accepted }: Pick<Undelivered, 'detail' | 'accepted'>): string {
  return `  ${what}${detail ? `: ${detail}` : ''}${accepted ? ' (accepted)' : ''}`;
}

function describeLateness(ms: number, from?: number): string {
  if (ms === 0) return 'An event that the API shows late is not found.';
  const since = from === undefined ? '' : `, if it happened after ${isoTime(from)}`;
  return `An event that the API shows up to ${describeDuration(ms)} late is found${since}. A later one may be missed.`;
}

/** A cell that holds both is shaded, so that no gap is too short to show. */
function timeline(span: Window, collected: Window[], gaps: Window[]): string {
  const step = (span.to - span.from) / WIDTH;
  return Array.from({ length: WIDTH }, (_, index) => {
    const start = span.from + index * step;
    const touches = ({ from, to }: Window): boolean => from < start + step && to > start;
    return !gaps.some(touches) ? '█' : collected.some(touches) ? '▒' : '░';
  }).join('');
}
