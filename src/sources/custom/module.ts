// Checks that the operator's module is a connector.
import { readFileSync, statSync } from 'node:fs';
import { z } from 'zod';
import { fingerprint } from '../../json/digest.js';
import { parseJson } from '../../json/value.js';
import { name, requiredText } from '../../schema/fields.js';
import { parse } from '../../schema/parse.js';
import type { Scope } from '../../schema/scope.js';
import { nearest } from '../../schema/spelling.js';
import { OPTIONAL_HOOKS, REQUIRED_HOOKS } from './hooks.js';
import { inspect, type Probe } from './inspect.js';
import type { NamedTable } from './tables.js';

const tableMap = z
  .record(
    name,
    z.strictObject({
      uri: z.string().trim(),
      method: z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']).default('GET'),
      args: z
        .array(requiredText)
        .meta({ aliases: ['params', 'parameters'] })
        .optional(),
    }),
  )
  .refine((tables) => Object.keys(tables).length > 0, 'must not be empty.');

export interface Module {
  file: string;
  source: string;
  tables: NamedTable[];
  /** Of the file's text. A page state that other code made may mean another page. */
  digest: string;
  /** With a probe: the tables for which `buildArgs` asks the same in every window. */
  windowless: string[];
}

/** `scope` is the property that names the file. None of the module's code runs on this thread. */
export async function checkModule(file: string, probe: Probe | undefined, scope: Scope): Promise<Module | undefined> {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    return scope.error(`names ${file}, and there is no such file.`);
  const source = readFileSync(file, 'utf8');
  const found = await inspect({ file, source, probe });
  if ('problem' in found) return scope.error(`cannot be loaded: ${found.problem}`);
  if (['tables', ...REQUIRED_HOOKS].every((key) => !(key in found.types)))
    return scope.error('exports no connector. Write `export default defineConnector({ tables, buildArgs, … })`.');

  const errorsBefore = scope.errorCount;
  checkHooks(found.types, scope);
  const tables = tablesIn(found.tables && parseJson(found.tables), scope);
  if (!tables || scope.errorCount > errorsBefore) return undefined;
  return { file, source, tables, digest: fingerprint(source), windowless: found.windowless };
}

export function tablesIn(written: unknown, scope: Scope): NamedTable[] | undefined {
  const tables = parse(tableMap, written, scope.at('tables'));
  return tables && Object.entries(tables).map(([key, table]) => ({ name: key, ...table }));
}

function checkHooks(types: Record<string, string>, scope: Scope): void {
  const known: string[] = [...REQUIRED_HOOKS, ...OPTIONAL_HOOKS];
  const others = Object.keys(types).filter((key) => !known.includes(key));
  for (const hook of known) {
    if (hook in types) {
      if (types[hook] !== 'function') scope.at(hook).error('must be a function.');
      continue;
    }
    const misspelled = nearest(hook, others);
    if (REQUIRED_HOOKS.some((required) => required === hook))
      scope.error(
        `has no hook ${hook}. ${misspelled ? `Rename "${misspelled}" to that.` : 'Add it to the default export.'}`,
      );
    else if (misspelled) scope.warn(`has "${misspelled}", which is no hook. Did you mean "${hook}"?`);
  }
}
