// The config file as a whole: read, checked and compiled, with every problem collected.
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { z } from 'zod';
import { isObject, textOf } from '../json/value.js';
import { messageOf } from '../model/failure.js';
import { parse } from '../schema/parse.js';
import { Scope, type Problem } from '../schema/scope.js';
import { folded, lookUp } from '../schema/spelling.js';
import { DEVICE_TYPES } from '../sources/index.js';
import type { DeviceType } from '../sources/source.js';
import {
  compileDevice,
  compileShared,
  deviceEntry,
  type DeviceConfig,
  type DeviceEntry,
  type LoadedDevice,
  type Site,
} from './device.js';
import type { JobConfig } from './jobs.js';
import { liveTwinOf } from './live-twin.js';
import { spareOf, withOwnSections } from './own-sections.js';
import { storeEntry } from './stores.js';
import { readText, readYaml } from './yaml.js';

const MAX_ENTRIES = 20_000;
const section = z.array(z.unknown()).max(MAX_ENTRIES).default([]);

/** Each entry is parsed on its own, so that one mistake does not hide the others. */
const sections = z.strictObject({
  devices: section,
  targets: section,
  routes: section,
  pipelines: section,
  credentials: section,
  datasources: section,
  tasks: section,
  jobs: section,
});

export interface Config {
  devices: LoadedDevice[];
  jobs: JobConfig[];
  problems: Problem[];
}

export async function loadConfig(file: string, site: Site): Promise<Config> {
  const { value, scope } = readYaml(file);
  const written = value === undefined ? undefined : parseSections(value, scope);
  if (!written) return { devices: [], jobs: [], problems: scope.problems };

  const { targets, routes, pipelines } = written;
  const credentials = written.credentials.flatMap(
    (store, index) => parse(storeEntry, store, scope.at('credentials', index)) ?? [],
  );
  const shared = { targets, routes, pipelines, credentials, baseDir: resolve(dirname(file)) };
  const compiledShared = compileShared(shared, site, scope);

  const devices: LoadedDevice[] = [];
  const taken = { id: new Set<unknown>(), name: new Set<unknown>() };
  for (const [index, item] of written.devices.entries()) {
    if (scope.isFull) break;
    const name = lookUp(item, 'name');
    const named = name ? scope.at('devices', index).about('device', textOf(name)) : scope.at('devices', index);
    const parsed = parse(deviceEntry, item, named);
    if (!parsed) continue;
    for (const key of ['id', 'name'] as const) {
      if (taken[key].has(parsed[key])) named.at(key).error(`is also the ${key} of another device.`);
      taken[key].add(parsed[key]);
    }
    const inlined = await withFilesInlined(parsed, dirname(file), named);
    if (!inlined) continue;
    const config: DeviceConfig = { version: 1, entry: inlined.entry, shared };
    devices.push({ config, device: await compileDevice(config, compiledShared, inlined.scope) });
  }
  for (const loaded of devices.filter(({ device }) => device?.replay)) {
    loaded.config.subject = liveTwinOf(loaded, devices);
    // Its problems have been reported above.
    loaded.device = await compileDevice(loaded.config, compiledShared, Scope.root());
  }
  const spare = spareOf(shared);
  for (const loaded of devices) loaded.config = withOwnSections(loaded.config, loaded.device, spare);
  const hasJobs = written.datasources.length + written.tasks.length + written.jobs.length > 0;
  const jobs = hasJobs ? await (await import('./jobs.js')).compileJobs(written, shared, compiledShared, scope) : [];
  if (written.devices.length + written.jobs.length === 0)
    scope.error('There is no device in this file. List them under `devices`.');

  const problems = scope.problems.map((problem) => ({
    ...problem,
    message: compiledShared.secrets.scrub(problem.message),
  }));
  return { devices, jobs, problems };
}

function parseSections(value: unknown, scope: Scope): z.output<typeof sections> | undefined {
  if (Array.isArray(value) || isObject(value))
    return parse(sections, Array.isArray(value) ? { devices: value } : value, scope);
  return scope.error('This is not a config: write a list of devices, or a map with `devices` in it.');
}

/** Replaces each property that names a file with the file's text. Problems in that text are then located in its file. */
export async function withFilesInlined(
  entry: DeviceEntry,
  folder: string,
  scope: Scope,
): Promise<{ entry: DeviceEntry; scope: Scope } | undefined> {
  const { files = {} }: DeviceType = await DEVICE_TYPES[entry.type]();
  const properties = { ...entry.properties };
  const origins = new Map<unknown, string>();
  for (const [key, path] of Object.entries(entry.properties)) {
    const textKey = files[folded(key)];
    if (textKey === undefined || !path) continue;
    const here = scope.at('properties').unnamed().at(key);
    if (lookUp(properties, textKey)) return here.error(`and ${textKey} are both set. Keep one.`);
    const file = isAbsolute(textOf(path)) ? textOf(path) : join(folder, textOf(path));
    try {
      properties[textKey] = readText(file);
    } catch (error) {
      return here.error(`is of no use. ${messageOf(error)}`);
    }
    delete properties[key];
    origins.set(textKey, file);
  }
  const located = scope.locatedBy((path) => {
    const file = origins.get(path[1]);
    return file === undefined ? scope.at(...path).location : { file, line: 0, isBlock: true };
  });
  return { entry: { ...entry, properties }, scope: located };
}
