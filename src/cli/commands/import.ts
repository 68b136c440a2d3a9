import { parse } from 'node:path';
import type { Command } from 'commander';
import { readText } from '../../config/yaml.js';
import { describeProblem } from '../../schema/scope.js';
import { importConnectors } from '../../sources/ccf/import/index.js';
import { importAppSettings } from '../../sources/timeseries/import.js';
import { withExamples } from '../options.js';
import { print, tell } from '../output.js';

export function define(command: Command): void {
  command
    .description('Prints a ready config for a published connector file: every value to fill in, and safe settings.')
    .argument('<file>', 'a Sentinel PollingConfig.json, or an appsettings.json with IETF.Http plugins')
    .option('--name <name>', "the device's name, if not the file's")
    .action(importFile);
  withExamples(command, 'import Okta_PollingConfig.json > pollard.yaml');
}

function importFile(file: string, { name = nameOf(file) }: { name?: string }): void {
  const text = readText(file);
  const settings = importAppSettings(text);
  if (settings !== undefined) return print(settings.trimEnd());
  const { config, problems } = importConnectors(text, file, name);
  for (const problem of problems) tell(describeProblem(problem));
  if (config === undefined) process.exitCode = 1;
  else print(config.trimEnd());
}

function nameOf(file: string): string {
  const words = parse(file).name.replace(/poll(ing|er)[_ -]?config|data[_ -]?connector|poller/gi, '');
  return (
    words
      .toLowerCase()
      .match(/[a-z\d]+/g)
      ?.join('-') ?? 'api'
  );
}
