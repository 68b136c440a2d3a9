import { resolve } from 'node:path';
import type { Device, LoadedDevice, Site } from '../config/device.js';
import { loadConfig, type Config } from '../config/load.js';
import { describeProblems } from '../config/problems.js';
import { quotasOfCommand, underQuota } from '../config/quota.js';
import { requireSelected } from '../config/selection.js';
import { UserError } from '../model/failure.js';
import { listed } from '../model/grouping.js';
import type { Selector } from '../model/selector.js';
import { counted } from '../model/wording.js';
import { tell } from './output.js';

export type SelectedDevice = LoadedDevice & { device: Device };

/** Loads a config that must have no errors. Its warnings go to `warn`. */
export async function requireConfig(file: string, site: Site, warn: (line: string) => void = tell): Promise<Config> {
  const config = await loadConfig(file, { ...site, dataDir: resolve(site.dataDir) });
  const errors = config.problems.filter(({ severity }) => severity === 'error');
  if (errors.length > 0)
    throw new UserError([...describeProblems(errors), `${file} has ${counted(errors.length, 'error')}.`].join('\n'));
  for (const line of describeProblems(config.problems)) warn(line);
  const quotas = quotasOfCommand(site.dataDir);
  for (const loaded of config.devices) loaded.device &&= underQuota(loaded.device, loaded.config, quotas);
  return config;
}

/** The devices that are switched on and that a selector names, with only the connectors that it names. None names all. */
export function selectFromConfig({ devices }: Config, selector: Selector = []): SelectedDevice[] {
  if (Array.isArray(selector) && selector.length === 0)
    return devices.flatMap(({ config, device }) => (device ? { config, device } : []));
  const named = devices.map((loaded) => ({ ...loaded.config.entry, tenant: loaded.config.tenant, ...loaded }));
  const selected = requireSelected(named, ({ device }) => device?.connectors.map(({ name }) => name), selector);
  const running = [...selected].flatMap(([{ config, device }, names]) => {
    const isSelected = ({ name }: { name: string }): boolean => names?.has(name) ?? true;
    if (!device) return [];
    const [connectors, skipped] = [device.connectors.filter(isSelected), device.skipped.filter(isSelected)];
    return { config, device: { ...device, connectors, skipped } };
  });
  if (running.length > 0) return running;
  const off = [...selected.keys()].map(({ name }) => `"${name}"`);
  throw new UserError(
    `The ${off.length > 1 ? `devices ${listed(off)} are` : `device ${off[0]} is`} switched off in the config.`,
  );
}
