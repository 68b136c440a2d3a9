import { promisify } from 'node:util';
import { Option, type Command } from 'commander';
import { issueToken, type Renew } from '../../http/auth/tokens.js';
import { localServices } from '../../http/local-services.js';
import { asCells, asCsv, asJson } from '../../json/row-text.js';
import { codeOf } from '../../model/failure.js';
import { queryLive } from '../../sources/live.js';
import type { Query, Rows } from '../../sources/source.js';
import { requireConfig } from '../config.js';
import { wholeNumber, withExamples, withJson, withServerFlags, type JsonFlag, type ServerFlags } from '../options.js';
import { print, tell } from '../output.js';
import { withSession, withWorker } from '../session.js';
import { anyTime } from '../time-option.js';

/** The worker that gets a token fetches nothing: a poll that reaches it is put off by this much. */
const REST_MS = 1000;

interface Flags extends ServerFlags, JsonFlag, Omit<Query, 'path' | 'window'> {
  from?: number;
  to?: number;
  csv?: boolean;
  table?: boolean;
}

export function define(command: Command): void {
  withJson(withServerFlags(command))
    .description('Reads a time series or a table live, and prints its rows: as a table at a terminal, and else as CSV.')
    .argument('<file>', 'the config file')
    .argument('<path>', 'a binding path, or device/table')
    .option('--from <time>', 'the start: ISO 8601 (UTC by default), or relative, as -2h', anyTime)
    .option('--to <time>', 'the end; by default, now', anyTime)
    .option('--limit <rows>', 'stop after this many rows', wholeNumber(1))
    .option('--filter <filter>', "a filter for a code connector's table")
    .option('--aggregate <aggregation>', "an aggregation of a code connector's table")
    .addOption(new Option('--csv', 'print CSV').conflicts(['json', 'table']))
    .addOption(new Option('--table', 'print a table').conflicts('json'))
    .action(query);
  withExamples(
    command,
    'query pollard.yaml weather/oslo/temperature --from -6h',
    'query pollard.yaml plant/pressure --from 2026-03-05 --to 2026-03-06 > pressure.csv',
    'query pollard.yaml shop/orders --limit 20 --json',
  );
}

async function query(file: string, path: string, flags: Flags, command: Command): Promise<void> {
  const { from, to = Date.now(), filter, limit, aggregate } = flags;
  if (from === undefined ? flags.to !== undefined : from >= to)
    command.error('error: --from must be given, and be before --to.');
  const devices = (await requireConfig(file, flags)).devices.flatMap(({ device }) => device ?? []);
  const window = from === undefined ? undefined : { from, to };

  const caller = localServices(undefined, renewalFor(flags));
  await show(queryLive(devices, { path, window, filter, limit, aggregate }, caller), flags);
}

/** A refresh token may work only once, so it is spent through the credential workflow, which keeps its successor. */
function renewalFor(flags: ServerFlags): Renew {
  return async (grant, context, stale) => {
    if (!grant.singleUse) return issueToken(grant, context, stale);
    return withSession(flags, 'shared', (session) =>
      withWorker(session, { admit: () => Promise.resolve(REST_MS) }, async ({ dependencies: { tokens } }) => {
        const kept = await tokens.get(grant, context);
        return kept.version === stale?.version ? tokens.get(grant, context, kept) : kept;
      }),
    );
  };
}

async function show(rows: Rows, { json, csv, table }: Flags): Promise<void> {
  if (table ?? (process.stdout.isTTY && !json && !csv)) return showTable(rows);
  const write = promisify<string, void>((text, done) => process.stdout.write(text, done));
  try {
    for await (const text of json ? asJson(rows) : asCsv(rows)) await write(text);
  } catch (error) {
    // The reader, such as `head`, has had enough.
    if (codeOf(error) !== 'EPIPE') throw error;
  }
}

/** A column only ever widens, so rows are shown as they come. */
async function showTable(rows: Rows): Promise<void> {
  const widths: number[] = [];
  for await (const batch of asCells(rows)) {
    for (const cells of batch)
      cells.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
    const padded = batch.map((cells) => cells.map((cell, column) => cell.replace(/\s/g, ' ').padEnd(widths[column]!)));
    print(padded.map((cells) => cells.join('  ').trimEnd()).join('\n'));
  }
  if (widths.length === 0) tell('No rows.');
}
