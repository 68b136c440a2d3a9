// Turns published files into the devices of a new config.
import { basename, dirname, parse, resolve } from 'node:path';
import type { Problem } from '../../../schema/scope.js';
import type { Device } from './config.js';
import { tryOut } from './draft.js';
import { bundlesIn, solutionOf, type SourceFile } from './solution.js';

const FILLER = /poll(ing|er)[_ -]?config|data[_ -]?connectors?|poller|maintemplate|azuredeploy|[_ -]cc[pf](v\d)?\b/gi;

export interface Imported {
  devices: Device[];
  /** An error is that of a file which cannot be run, and so has no device. */
  problems: Problem[];
}

/** `files` are one solution's. Without a `name`, devices are named after their files or folders. */
export function importSolution(files: SourceFile[], name?: string): Imported {
  const found = bundlesIn(files);
  // A file that was asked for by name is told why it holds nothing to poll.
  const bundles = found.length === 0 && files.length === 1 ? [{ file: files[0]!, rules: [], definitions: [] }] : found;
  const trials = bundles.map(tryOut);
  const devices: Device[] = [];
  for (const draft of trials.flatMap(({ drafts }) => drafts)) {
    const wanted = name ?? nameOf(draft.file, files.length > 1 && bundles.length === 1);
    let free = wanted;
    for (let count = 2; devices.some((other) => other.name === free); count++) free = `${wanted}-${count}`;
    devices.push({ ...draft, name: free });
  }
  return { devices, problems: trials.flatMap(({ problems }) => problems) };
}

function nameOf(file: string, isWholeSolution: boolean): string {
  const solution = basename(resolve(solutionOf(file) ?? dirname(file)));
  const isPackage = /maintemplate/i.test(basename(file));
  const written = isWholeSolution || isPackage ? solution : parse(file).name;
  const words = written
    .replace(FILLER, '')
    .toLowerCase()
    .match(/[a-z\d]+/g);
  return words?.join('-') ?? 'api';
}
