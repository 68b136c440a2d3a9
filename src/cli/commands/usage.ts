import { InvalidArgumentError, Option, type Command } from 'commander';
import { DAY, isoTime, startOfUnit } from '../../model/window.js';
import { oneLine } from '../../model/wording.js';
import { selectStreams } from '../../monitoring/streams.js';
import {
  findUsage,
  USAGE_KEYS,
  USAGE_SUMS,
  usageAsCsv,
  usageDaysOf,
  usageKeysOf,
  type UsageKey,
  type UsageRow,
} from '../../monitoring/usage.js';
import { folded, notKnown } from '../../schema/spelling.js';
import {
  joined,
  STORE_SELECTORS,
  withExamples,
  withJson,
  withServerFlags,
  type JsonFlag,
  type ServerFlags,
} from '../options.js';
import { print, printPlainJson, table, tell } from '../output.js';
import { requireStore } from '../store.js';
import { rangeOf } from '../time-option.js';

interface Flags extends ServerFlags, JsonFlag {
  from?: string;
  to?: string;
  by?: UsageKey[];
  csv?: boolean;
}

export function define(command: Command): void {
  withJson(withServerFlags(command))
    .description('Sums the events and bytes that were collected, filtered and delivered, over whole days of UTC.')
    .argument('[selector...]', STORE_SELECTORS)
    .option('--from <time>', 'the first day: a date, or relative, as -30d; by default, the first of this month')
    .option('--to <time>', 'the end, exclusive; by default, now')
    .option('--by <keys>', `any of ${USAGE_KEYS.join(', ')}, with commas; by default, device`, keysIn)
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .action(usage);
  withExamples(command, 'usage --by tenant', 'usage --from 2026-01-01 --to 2026-04-01 --by tenant,month --csv');
}

function keysIn(text: string, earlier: UsageKey[] = []): UsageKey[] {
  const keys = text.split(',').map(folded) as UsageKey[];
  const unknown = keys.find((key) => !USAGE_KEYS.includes(key));
  if (unknown !== undefined) throw new InvalidArgumentError(notKnown(unknown, USAGE_KEYS));
  return [...earlier, ...keys];
}

async function usage(selector: string[], flags: Flags, command: Command): Promise<void> {
  const { by = ['device'], to } = flags;
  const from = flags.from ?? (to === undefined ? isoTime(startOfUnit(Date.now(), 'month')) : undefined);
  const range = rangeOf({ from, to, timezone: 'UTC' }, command)!;
  const days = usageDaysOf(range);
  const rows = await requireStore(flags, async (store) => {
    const streams = await selectStreams(store, joined(selector), { mustFind: true, forUsage: true });
    return findUsage(store, { range, by, streams });
  });
  const [first, last] = [days.from, days.to - DAY].map((time) => isoTime(time).slice(0, 10));
  if (days.from > range.from) tell(`Daily sums are kept for 400 days, so nothing before ${first} is counted.`);
  if (flags.json) return printPlainJson(rows);
  if (flags.csv) return void process.stdout.write(usageAsCsv(rows, by));
  if (rows.length === 0) return print('Nothing was collected in that range.');
  print(`From ${first} to the end of ${last}, UTC:\n\n${asTable(rows, usageKeysOf(by))}`);
}

function asTable(rows: UsageRow[], keys: UsageKey[]): string {
  const head = [...keys, ...USAGE_SUMS].map((column) => column.replace('Bytes', ' bytes').toUpperCase());
  const cells = rows.map((row) => [
    ...keys.map((key) => oneLine(row[key] ?? '-')),
    ...USAGE_SUMS.map((sum) => row[sum].toLocaleString('en-US')),
  ]);
  return table(head, cells);
}
