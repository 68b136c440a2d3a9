// The sections of a config file, with those of the files that it includes joined on.
import { readdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { isObject } from '../json/value.js';
import { messageOf } from '../model/failure.js';
import { requiredText } from '../schema/fields.js';
import { parse } from '../schema/parse.js';
import { Scope } from '../schema/scope.js';
import { duration, size } from '../schema/size.js';
import type { LogLimits } from '../store/trim.js';
import { pathFrom, readYaml } from './yaml.js';

const MAX_ENTRIES = 20_000;
const section = z.array(z.unknown()).max(MAX_ENTRIES).default([]);

/** Each entry is parsed on its own, so that one mistake does not hide the others. */
const sections = z.strictObject({
  devices: section,
  targets: section,
  routes: section,
  pipelines: section,
  credentials: section,
  alerts: section,
  datasources: section,
  tasks: section,
  jobs: section,
});

export const include = z
  .array(requiredText)
  .default([])
  .describe("Further config files, or folders of .yaml files. Their sections are added to this one's.");

export const eventLog = z
  .strictObject({
    keep: duration.prefault('3d').describe('How long delivered events stay in the log. 0 means not at all.'),
    max_size: size.prefault('10GB').describe('The most that the log and the dead letters hold, before compression.'),
  })
  .transform(({ keep, max_size }): LogLimits => ({ keepMs: keep, maxBytes: Math.round(max_size) }));

const configFile = sections.extend({ include, event_log: eventLog.optional() });

type Sections = z.output<typeof sections>;

/** `written` is absent when a file cannot be read; the scope then holds the problems. */
export function readSections(file: string): { written?: Sections; eventLog?: LogLimits; scope: Scope } {
  const main = readYaml(file);
  const written = sections.parse({});
  const names = Object.keys(written) as (keyof Sections)[];
  /** Where each entry stands in its own file. */
  const places = new Map<unknown, Scope[]>(names.map((name) => [name, []]));
  const scope = Scope.root((path) => {
    const [name, index, ...rest] = path;
    return (places.get(name)?.[Number(index)]?.at(...rest) ?? main.scope.at(...path)).location;
  });
  let limits: LogLimits | undefined;
  const seen = new Set([realpathSync(file)]);

  function add(path: string, { value, scope: own }: ReturnType<typeof readYaml>): boolean {
    const parsed = value === undefined ? undefined : parseFile(value, own);
    if (limits && parsed?.event_log) own.at('event_log').error('is also set in another file. Keep one.');
    limits ??= parsed?.event_log;
    for (const name of names) {
      written[name] = [...written[name], ...(parsed?.[name] ?? [])];
      for (const index of parsed?.[name].keys() ?? []) places.get(name)!.push(own.at(name, index));
    }
    const included = parsed?.include.map((each, index) =>
      follow(pathFrom(dirname(path), each), own.at('include', index)),
    );
    for (const { severity, file: where = path, line = 1, field, message } of own.problems) {
      const here = scope.locatedBy(() => ({ file: where, line }));
      const [place, text] = field ? [here.at(field), message.slice(field.length + 1)] : [here, message];
      place[severity === 'error' ? 'error' : 'warn'](text);
    }
    return included?.every(Boolean) ?? false;
  }

  function follow(path: string, from: Scope): boolean {
    try {
      const results = filesAt(path).map((each) => {
        const real = realpathSync(each);
        if (seen.has(real)) return true;
        seen.add(real);
        return add(each, readYaml(each));
      });
      return results.every(Boolean);
    } catch (error) {
      return from.error(`is of no use. ${messageOf(error)}`) ?? false;
    }
  }

  return add(file, main) ? { written, eventLog: limits, scope } : { scope };
}

function parseFile(value: unknown, scope: Scope): z.output<typeof configFile> | undefined {
  if (Array.isArray(value) || isObject(value))
    return parse(configFile, Array.isArray(value) ? { devices: value } : value, scope);
  return scope.error('This is not a config: write a list of devices, or a map with `devices` in it.');
}

/** Of a folder, its YAML files by name. Editors and Kubernetes keep hidden ones of their own there. */
function filesAt(path: string): string[] {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new Error(`There is no file or folder ${path}.`);
  if (!found.isDirectory()) return [path];
  const names = readdirSync(path).filter((name) => /^[^.].*\.ya?ml$/i.test(name));
  return names.sort().map((name) => join(path, name));
}
