import { relative } from 'node:path';
import type { Command } from 'commander';
import { UserError } from '../../model/failure.js';
import { bySolution, catalogOf, type CatalogEntry } from '../../sources/ccf/import/catalog.js';
import { withExamples, withJson, type JsonFlag } from '../options.js';
import { print, printJson } from '../output.js';
import { isFolder, jsonFilesUnder, readConnectorFiles } from '../solution-files.js';

const VERDICTS = ['runs', 'runs with warnings', 'does not run'] as const;
const REASONS_SHOWN = 3;

export function define(command: Command): void {
  withJson(command)
    .description('Lists each connector file below a folder as runs, runs with warnings, or does not run, and why.')
    .argument('<folder>', 'a checkout of Azure/Azure-Sentinel, or any folder of solutions')
    .action(list);
  withExamples(command, 'catalog Azure-Sentinel', 'catalog Azure-Sentinel/Solutions --json');
}

function list(folder: string, { json }: JsonFlag): void {
  if (!isFolder(folder)) throw new UserError(`${folder} is not a folder. For one file, use \`pollard import\`.`);
  // One solution at a time, so that a whole checkout is never in memory.
  const entries = bySolution(jsonFilesUnder(folder)).flatMap(entriesOf);
  if (json) return printJson(entries);
  if (entries.length === 0) throw new UserError(`${folder} holds no connector file.`);

  for (const { verdict, file, reasons } of entries) {
    print(`${verdict.padEnd(VERDICTS[1].length)}  ${relative(folder, file)}`);
    for (const reason of reasons.slice(0, REASONS_SHOWN)) print(`    ${reason}`);
    if (reasons.length > REASONS_SHOWN) print(`    And ${reasons.length - REASONS_SHOWN} more; --json has all.`);
  }
  const counts = VERDICTS.map((verdict) => `${verdict}: ${entries.filter((each) => each.verdict === verdict).length}`);
  print(`\n${counts.join(', ')}. Nothing was sent to any API.`);
}

function entriesOf(paths: string[]): CatalogEntry[] {
  const { files, unreadable } = readConnectorFiles(paths);
  const unread = [...unreadable].map(([file, reason]): CatalogEntry => ({
    file,
    verdict: 'does not run',
    connectors: [],
    rules: [],
    reasons: [reason],
  }));
  return [...catalogOf(files), ...unread];
}
