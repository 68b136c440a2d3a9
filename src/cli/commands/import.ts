import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { UserError } from '../../model/failure.js';
import { oneLine } from '../../model/wording.js';
import { describeProblem } from '../../schema/scope.js';
import { readText } from '../../schema/text-file.js';
import { bySolution } from '../../sources/ccf/import/catalog.js';
import { printConfig } from '../../sources/ccf/import/config.js';
import { importSolution } from '../../sources/ccf/import/index.js';
import { solutionOf, type SourceFile } from '../../sources/ccf/import/solution.js';
import { importAppSettings } from '../../sources/timeseries/import.js';
import { withExamples } from '../options.js';
import { print, tell } from '../output.js';
import { askForValues } from '../questions.js';
import { isFolder, jsonFilesUnder, readConnectorFiles } from '../solution-files.js';

interface Flags {
  name?: string;
  ask?: boolean;
  curl?: string;
}

export function define(command: Command): void {
  command
    .description(
      'Prints a ready config for a Sentinel solution: every value to fill in, its rule, and safe settings. With --curl, it tries a request and writes a connector for its API.',
    )
    .argument(
      '[path]',
      "a solution's folder, its mainTemplate.json, one PollingConfig.json, or an appsettings.json with IETF.Http plugins",
    )
    .option('--name <name>', "the device's name, if not the solution's or the file's")
    .option('--ask', 'ask for each value; secrets are written to files in ./secrets')
    .option(
      '--curl <command>',
      'a curl command that lists events, or - to read it from the input; a few requests are sent',
    )
    .action((path: string | undefined, flags: Flags) => {
      if ((path === undefined) === (flags.curl === undefined) || (flags.ask && path === undefined))
        command.error('error: give either a path, or --curl with the whole command in quotes');
      return path === undefined ? importCommand(flags.curl!, flags) : importPath(path, flags);
    });
  withExamples(
    command,
    'import Azure-Sentinel/Solutions/Box --ask > pollard.yaml',
    'import Okta_PollingConfig.json > pollard.yaml',
    `import --curl 'curl -H "Authorization: Bearer $TOKEN" https://api.example.com/events' > pollard.yaml`,
  );
}

async function importCommand(command: string, { name }: Flags): Promise<void> {
  const { importCurl } = await import('../../sources/ccf/curl/index.js');
  const { config, doubts } = await importCurl(command === '-' ? await text(process.stdin) : command, name);
  for (const doubt of doubts) tell(`warning: ${oneLine(doubt)}`);
  print(config.trimEnd());
}

async function importPath(path: string, { name, ask }: Flags): Promise<void> {
  const files = isFolder(path) ? filesOfSolution(path) : [{ path, text: readText(path) }];
  const settings = isFolder(path) ? undefined : importAppSettings(files[0]!.text);
  if (settings !== undefined) return print(settings.trimEnd());

  const { devices, problems } = importSolution(files, name);
  if (devices.length === 0 && problems.length === 0)
    throw new UserError(`${path} holds no connector file: no JSON file with a resource of the type dataConnectors.`);
  for (const problem of problems) tell(describeProblem(problem));
  if (devices.length === 0) return void (process.exitCode = 1);

  const warnings = problems.map(({ severity, file, message }) =>
    severity === 'error' ? `${file} is left out: ${message}` : message,
  );
  print(printConfig(devices, warnings, ask ? await askForValues(devices) : {}).trimEnd());
}

function filesOfSolution(folder: string): SourceFile[] {
  const { files, unreadable } = readConnectorFiles(jsonFilesUnder(folder));
  for (const reason of unreadable.values()) tell(`warning: ${reason}`);
  const solutions = bySolution(files.map(({ path }) => path).filter((path) => solutionOf(path) !== undefined));
  if (solutions.length > 1)
    throw new UserError(`${folder} holds ${solutions.length} solutions. Name one; \`pollard catalog\` lists them.`);
  return files;
}
