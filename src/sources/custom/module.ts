// Loads the operator's module, and checks that it is a connector.
import { readFileSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { createJiti } from 'jiti';
import { z } from 'zod';
import { fingerprint } from '../../json/digest.js';
import { isObject } from '../../json/value.js';
import { messageOf } from '../../model/failure.js';
import { name } from '../../schema/fields.js';
import { parse } from '../../schema/parse.js';
import type { Scope } from '../../schema/scope.js';
import { nearest } from '../../schema/spelling.js';
import type { ConnectorDefinition } from './definition.js';
import { dialectOf } from './dialect.js';
import { Hooks, OPTIONAL_HOOKS, placeOf, REQUIRED_HOOKS } from './hooks.js';
import type { NamedTable } from './tables.js';

/** Modules find `pollard` even where it is installed globally, and so is not beside them. */
const PACKAGE_ENTRY = fileURLToPath(new URL('../../index.js', import.meta.url));

const tableMap = z
  .record(
    name,
    z.strictObject({
      uri: z.string().trim(),
      method: z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']).default('GET'),
      args: z
        .array(z.string().trim().min(1))
        .meta({ aliases: ['params', 'parameters'] })
        .optional(),
    }),
  )
  .refine((tables) => Object.keys(tables).length > 0, 'must not be empty.');

export interface Module {
  tables: NamedTable[];
  hooks: Hooks;
  /** Of the file's text. A page state that other code made may mean another page. */
  digest: string;
}

/** `scope` is the property that names the file, and `config` what `this.config()` gives its hooks. */
export async function loadModule(file: string, config: object, scope: Scope): Promise<Module | undefined> {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    return scope.error(`names ${file}, and there is no such file.`);
  let definition: unknown;
  try {
    const jiti = createJiti(file, { alias: { pollard: PACKAGE_ENTRY }, fsCache: false, sourceMaps: false });
    definition = await jiti.import(file, { default: true });
  } catch (error) {
    return scope.error(`cannot be loaded: ${messageOf(error).replace(/\s+/g, ' ').trim()}${placeOf(error, file)}`);
  }
  if (!isObject(definition) || ['tables', ...REQUIRED_HOOKS].every((key) => !(key in definition)))
    return scope.error('exports no connector. Write `export default defineConnector({ tables, buildArgs, … })`.');

  const errorsBefore = scope.errorCount;
  checkHooks(definition, scope);
  const tables = parse(tableMap, definition.tables, scope.at('tables'));
  if (!tables || scope.errorCount > errorsBefore) return undefined;
  const source = readFileSync(file, 'utf8');
  return {
    tables: Object.entries(tables).map(([key, table]) => ({ name: key, ...table })),
    digest: fingerprint(source),
    hooks: new Hooks(definition as unknown as ConnectorDefinition, file, dialectOf(source, definition, config)),
  };
}

function checkHooks(definition: Record<string, unknown>, scope: Scope): void {
  const known: string[] = [...REQUIRED_HOOKS, ...OPTIONAL_HOOKS];
  const others = Object.keys(definition).filter((key) => !known.includes(key));
  for (const hook of known) {
    if (definition[hook] !== undefined) {
      if (typeof definition[hook] !== 'function') scope.at(hook).error('must be a function.');
      continue;
    }
    const slip = nearest(hook, others);
    if (REQUIRED_HOOKS.some((required) => required === hook))
      scope.error(`has no hook ${hook}. ${slip ? `Rename "${slip}" to that.` : 'Add it to the default export.'}`);
    else if (slip) scope.warn(`has "${slip}", which is no hook. Did you mean "${hook}"?`);
  }
}
