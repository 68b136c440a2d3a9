// Says of each connector file in a folder of solutions whether Pollard can run it.
import { dirname } from 'node:path';
import { groupedBy } from '../../../model/grouping.js';
import { describeProblem, errorsAmong } from '../../../schema/scope.js';
import { tryOut } from './draft.js';
import { bundlesIn, solutionOf, type SourceFile } from './solution.js';

export interface CatalogEntry {
  file: string;
  verdict: 'runs' | 'runs with warnings' | 'does not run';
  connectors: string[];
  /** The files of the data collection rules that run with it. */
  rules: string[];
  /** The errors, or else the warnings. */
  reasons: string[];
}

/** The paths of each solution. Outside a solution, a folder's files belong together. */
export function bySolution(paths: string[]): string[][] {
  return groupedBy(paths, (path) => solutionOf(path) ?? dirname(path));
}

/** `files` are those of one solution. */
export function catalogOf(files: SourceFile[]): CatalogEntry[] {
  return bundlesIn(files).map((bundle) => {
    const { drafts, problems } = tryOut(bundle);
    const errors = errorsAmong(problems);
    return {
      file: bundle.file.path,
      verdict: errors.length > 0 ? 'does not run' : problems.length > 0 ? 'runs with warnings' : 'runs',
      connectors: drafts.flatMap(({ settings }) => [...settings.keys()]),
      rules: drafts.flatMap(({ ruleFile }) => ruleFile ?? []),
      reasons: (errors.length > 0 ? errors : problems).map((problem) =>
        problem.file === bundle.file.path ? problem.message : describeProblem({ ...problem, severity: 'error' }),
      ),
    };
  });
}
