import type { Command } from 'commander';
import { coverageAsJson, findCoverage, type ConnectorCoverage } from '../../control/coverage.js';
import { describeWindow, type Window } from '../../model/window.js';
import { counted, describeDuration } from '../../model/wording.js';
import { withExamples, withJson, withServerFlags, type JsonFlag, type ServerFlags } from '../options.js';
import { print, printJson } from '../output.js';
import { withSession } from '../session.js';
import { rangeOf, withRangeFlags, type RangeFlags } from '../time-option.js';

const WIDTH = 60;
const MOST_LINES = 20;

export function define(command: Command): void {
  withRangeFlags(withJson(withServerFlags(command)))
    .description('Shows which time ranges are collected, live or by replay, and which are missing and why.')
    .argument('[selector]', 'device, or device/connector')
    .action(coverage);
  withExamples(
    command,
    'coverage',
    'coverage okta --from 2026-03-03 --to 2026-03-04',
    'coverage okta/SystemLog --json',
  );
}

async function coverage(
  selector: string | undefined,
  flags: ServerFlags & JsonFlag & RangeFlags,
  command: Command,
): Promise<void> {
  const range = rangeOf(flags, command);
  const rows = await withSession(flags, 'brief', (session) => findCoverage(session, selector, range));
  if (flags.json) printJson(rows.map(coverageAsJson));
  else print(rows.map(describe).join('\n\n') || 'No connector has been started.');
}

function describe({ device, connector, collected, gaps, openDeadLetters }: ConnectorCoverage): string {
  const ranges = [...collected.map((range) => ({ ...range, cause: undefined, doubt: undefined })), ...gaps].sort(
    (a, b) => a.from - b.from,
  );
  if (ranges.length === 0) return `${device}/${connector}: nothing is collected yet`;
  const span = { from: ranges[0]!.from, to: ranges.at(-1)!.to };
  const missing = gaps.reduce((sum, { from, to }) => sum + to - from, 0);
  const lines = ranges
    .slice(-MOST_LINES)
    .map(
      ({ cause, doubt, ...range }) =>
        `  ${cause ? '░ missing  ' : '█ collected'}  ${describeWindow(range)}${cause ? `  ${cause}` : ''}${doubt ? `: ${doubt.text}` : ''}`,
    );
  const lacks = [
    missing > 0 ? `${describeDuration(missing)} missing` : [],
    openDeadLetters > 0 ? counted(openDeadLetters, 'open dead letter') : [],
  ].flat();
  return [
    `${device}/${connector}: ${lacks.join(' and ') || 'complete'} in ${describeWindow(span)} UTC`,
    `  ${timeline(span, collected, gaps)}`,
    ...(ranges.length > MOST_LINES ? [`  … ${ranges.length - MOST_LINES} earlier ranges; --json lists them all`] : []),
    ...lines,
  ].join('\n');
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
