import type { Command } from 'commander';
import { loadConfig } from '../../config/load.js';
import { describeProblems } from '../../config/problems.js';
import { counted } from '../../model/wording.js';
import { withDataDir, withExamples, withJson, type JsonFlag } from '../options.js';
import { print, printJson } from '../output.js';

export function define(command: Command): void {
  withJson(withDataDir(command))
    .description('Reports every problem in FILE at once, each with its line and field. It uses no network.')
    .argument('<file>', 'the config file')
    .action(validate);
  withExamples(command, 'validate pollard.yaml');
}

async function validate(file: string, flags: JsonFlag & { dataDir: string }): Promise<void> {
  const { devices, jobs, problems } = await loadConfig(file, { ...flags, isOffline: true });
  const errors = problems.filter(({ severity }) => severity === 'error').length;
  process.exitCode = errors > 0 ? 1 : 0;
  if (flags.json) return printJson({ valid: errors === 0, problems });

  for (const line of describeProblems(problems)) print(line);
  const connectors = devices.flatMap(({ device }) => device?.connectors ?? []);
  print(
    errors > 0
      ? `${file} has ${counted(errors, 'error')}.`
      : `${file} is valid: ${counted(devices.length, 'device')}, ${counted(connectors.length, 'connector')}${jobs.length > 0 ? `, ${counted(jobs.length, 'job')}` : ''}.`,
  );
}
