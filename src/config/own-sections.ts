// A device carries only the targets, routes, pipelines and stores that it uses.
import { mapStrings, printJson, type JsonObject } from '../json/value.js';
import { Scope } from '../schema/scope.js';
import { textAt, withoutKeys } from '../schema/spelling.js';
import type { Device, DeviceConfig, SharedConfig } from './device.js';
import { withAnyNames } from './late-references.js';
import { withOwnReferences } from './own-references.js';
import { referencesIn } from './reference-syntax.js';
import { storeFor } from './stores.js';

/** Beyond this, a save can use only the pipelines and stores that its device already has. */
const MOST_SPARE_LENGTH = 64_000;

/** What a save may come to use. */
export function spareOf({ pipelines, credentials }: SharedConfig): DeviceConfig['spare'] {
  const ifSmall = <Entry>(section: Entry[]): Entry[] => (printJson(section).length <= MOST_SPARE_LENGTH ? section : []);
  return { pipelines: ifSmall(pipelines), credentials: ifSmall(credentials) };
}

/** For a save: with the spare stores, and the spare pipelines that it names. */
export function withSpareSections(config: DeviceConfig): DeviceConfig {
  const { shared, spare = { pipelines: [], credentials: [] }, entry } = config;
  const nameOf = (written: unknown): string => textAt(written, 'name');
  const pipelines = [...shared.pipelines];
  for (let isGrown = true; isGrown;) {
    const mentions = printJson([entry.pipelines, pipelines]);
    const wanted = spare.pipelines.filter(
      (each) =>
        mentions.includes(printJson(nameOf(each))) && pipelines.every((other) => nameOf(other) !== nameOf(each)),
    );
    isGrown = wanted.length > 0 && pipelines.push(...wanted) > 0;
  }
  const names = { device: entry.name, tenant: config.tenant, labels: config.labels };
  const credentials = spare.credentials.length > 0 ? spare.credentials : shared.credentials;
  return {
    ...config,
    shared: { ...shared, pipelines: withOwnReferences(pipelines, names, Scope.root()), credentials },
  };
}

/** One that is switched off uses nothing. */
export function withOwnSections(
  config: DeviceConfig,
  device: Pick<Device, 'routing'> | undefined,
  spare: DeviceConfig['spare'],
): DeviceConfig {
  const { shared, entry } = config;
  const { targets = [], routes = [], pipelines = [] } = device?.routing.uses ?? {};
  const own = {
    targets: targets.flatMap((index) => shared.targets[index] ?? []),
    // Each route has been found to take this device. Its lists may name many others.
    routes: routes.map((index) => withoutKeys(shared.routes[index] as JsonObject, ['devices', 'tenants'])),
    pipelines: pipelines.map((index) => shared.pipelines[index]),
  };
  const credentials = storesFor([entry.properties, own.targets, own.pipelines], shared);
  return { ...config, shared: { ...own, credentials, baseDir: shared.baseDir, eventLog: shared.eventLog }, spare };
}

function storesFor(written: unknown, { credentials }: SharedConfig): SharedConfig['credentials'] {
  const used = new Set<unknown>();
  mapStrings(written, (text) => {
    for (const { isSecret, selector } of referencesIn(withAnyNames(text)))
      if (isSecret) used.add(storeFor(selector, credentials));
  });
  return credentials.filter((store) => used.has(store));
}
