import { resolve } from 'node:path';
import type { Device, LoadedDevice, Site } from '../config/device.js';
import { loadConfig, type Config } from '../config/load.js';
import { UserError } from '../model/failure.js';
import { parseSelector } from '../model/ids.js';
import { counted } from '../model/wording.js';
import { describeProblem } from '../schema/scope.js';
import { notKnown } from '../schema/spelling.js';
import { tell } from './output.js';

/** Loads a config that must have no errors. Its warnings go to `warn`. */
export async function requireConfig(file: string, site: Site, warn: (line: string) => void = tell): Promise<Config> {
  const config = await loadConfig(file, { ...site, dataDir: resolve(site.dataDir) });
  const errors = config.problems.filter(({ severity }) => severity === 'error');
  if (errors.length > 0)
    throw new UserError([...errors.map(describeProblem), `${file} has ${counted(errors.length, 'error')}.`].join('\n'));
  for (const problem of config.problems) warn(describeProblem(problem));
  return config;
}

/** The device that a selector names, with only the connectors that it names. */
export function selectDevice({ devices }: Config, selector: string): LoadedDevice & { device: Device } {
  const { device: name, connector } = parseSelector(selector);
  const loaded = devices.find(({ config }) => config.entry.name === name);
  if (!loaded)
    throw new UserError(
      `The device ${notKnown(
        name,
        devices.map(({ config }) => config.entry.name),
      )}`,
    );
  if (!loaded.device) throw new UserError(`The device "${name}" is switched off in the config.`);
  const all = loaded.device.connectors;
  const connectors = all.filter((each) => each.name === (connector ?? each.name));
  if (connector !== undefined && connectors.length === 0)
    throw new UserError(
      `In "${name}", the connector ${notKnown(
        connector,
        all.map((each) => each.name),
      )}`,
    );
  return { ...loaded, device: { ...loaded.device, connectors } };
}
