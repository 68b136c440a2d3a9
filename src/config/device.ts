// One device, from what the file says to connectors that can be read and targets that can be written.
import { z } from 'zod';
import { Layout, type DeliverySections } from '../delivery/layout.js';
import type { Routing, StreamConfig } from '../delivery/routing.js';
import { validateTargets } from '../delivery/target-validation.js';
import { withPemFiles } from '../http/tls.js';
import { mapStrings, textOf, type JsonObject } from '../json/value.js';
import { Failure } from '../model/failure.js';
import { replayDeviceOf, tenantDeviceOf } from '../model/ids.js';
import { replayObstacle } from '../model/replay/replay.js';
import { mapUrlPasswords, Secrets } from '../model/secrets.js';
import { name } from '../schema/fields.js';
import { errorsAmong, Scope } from '../schema/scope.js';
import { lookUp } from '../schema/spelling.js';
import { DEVICE_TYPES, type DeviceTypeName } from '../sources/index.js';
import type { ReplayOrder } from '../sources/replay.js';
import type { Connector, DeviceConnectors, DeviceType } from '../sources/source.js';
import type { LogLimits } from '../store/trim.js';
import type { Keyring } from './keyring.js';
import type { Labels } from './labels.js';
import { lateResolver, refuseLateReferences } from './late-references.js';
import { References } from './references.js';
import type { Store } from './stores.js';
import { withStoreValues, type CopiedValues, type StoreValues } from './stores/values.js';

const MAX_CONNECTORS = 1000;

export const quotaEntry = z.strictObject({
  rate: z.number().min(0.00001).describe('Requests a second, for all its connectors, replays and workers together.'),
  group: name.optional().describe('Those that name the same group share one quota.'),
});

export const deviceEntry = z.strictObject({
  id: z.number().int().describe('A number that no other device has. By default, one is made from the name.'),
  name: name
    .refine((text) => !text.endsWith(replayDeviceOf('')), 'has an ending that is kept for replays.')
    .describe('Its cursors are kept under this name.'),
  description: z.string().optional(),
  type: z.enum(Object.keys(DEVICE_TYPES) as DeviceTypeName[]),
  tags: z.array(z.string()).optional(),
  pipelines: z.array(z.unknown()).default([]),
  status: z.boolean().default(true).describe('False parks the device, with its cursors.'),
  quota: quotaEntry.optional(),
  renamed_from: name.optional().describe('Its earlier name, whose cursors, coverage and dedupe keys it takes over.'),
  volume_alert: z.boolean().optional().describe('False: far fewer events than usual are no failure.'),
  properties: z.looseObject({}).default({}),
});

export type DeviceEntry = z.output<typeof deviceEntry>;

/** What all the devices of a file share. */
export interface SharedConfig extends DeliverySections {
  credentials: Store[];
  /** Absent where the file sets none. */
  eventLog?: LogLimits;
  /** The folder of the config file. */
  baseDir: string;
}

/** All that a worker needs to run one device. It is stored, encrypted, in workflows. */
export interface DeviceConfig {
  version: 1;
  entry: DeviceEntry;
  /** The customer that it is for. The entry's name is then `device@tenant`. */
  tenant?: string;
  /** Those that the file reads. They are no part of the entry, since a save must not choose them. */
  labels?: Labels;
  /** Only what this device uses, so that an edit for another leaves it alone. */
  shared: SharedConfig;
  /** The live device that was found to go with a replay device. */
  subject?: string;
  /** From `pollard replay`: the device is to be replayed, beside its live self. */
  replay?: ReplayOrder;
  /** Properties whose secret a save has kept. They are never shown, wherever the save has put their placeholders. */
  withheld?: string[];
  /** The file's pipelines and stores, for a save that begins to use one. They are no part of its revision. */
  spare?: Pick<SharedConfig, 'pipelines' | 'credentials'>;
}

/** The name of its workflows. */
export function nameOf({ entry, replay }: DeviceConfig): string {
  return replay ? replayDeviceOf(entry.name) : entry.name;
}

export function revisionOf(config: DeviceConfig, keyring: Keyring): string {
  return keyring.digest({ ...config, spare: undefined });
}

export interface Site {
  dataDir: string;
  /** Whether a tenant already runs just so. It then need not be compiled, which takes most of the time. */
  isRunning?(loaded: LoadedDevice): boolean;
  /** The config is only being checked here, and will run on other machines. */
  isRemote?: boolean;
  /** A secret file that is missing is only a warning: the devices that need it fail alone, until it is there. */
  awaitsSecrets?: boolean;
  isOnWorker?: boolean;
  /** No credentials store is asked over the network, so references to those stay as they are. */
  isOffline?: boolean;
  values?: StoreValues;
}

/** The shared sections, ready for use. */
export interface CompiledShared {
  baseDir: string;
  secrets: Secrets;
  references: References;
  layout: Layout;
  isOnWorker?: boolean;
}

export interface Device extends DeviceConnectors {
  name: string;
  /** Of a replay, the live device, and else its own name. */
  liveName: string;
  tenant?: string;
  labels?: Labels;
  /** A tenant's own, or else its device's. Without a group, it is counted under `liveName`. */
  quota?: DeviceEntry['quota'];
  /** Of a replay: the connectors that cannot take part. */
  skipped: Connector[];
  routing: Routing;
  secrets: Secrets;
}

export function streamConfigOf(
  { name, tenant, labels, connectors, routing, secrets }: Device,
  connector: string,
): StreamConfig {
  const { streamName, eventTime } = connectors.find((each) => each.name === connector) ?? {};
  return { device: name, tenant, labels, connector, streamName, eventTime, routing, secrets };
}

export function compileShared(shared: SharedConfig, { dataDir, ...site }: Site, scope: Scope): CompiledShared {
  const { baseDir } = shared;
  const secrets = new Secrets();
  const references = new References({
    stores: shared.credentials,
    baseDir,
    secrets,
    values: site.values,
    isRemote: site.isRemote,
    awaitsSecrets: site.awaitsSecrets,
  });
  const targets = references.resolve(shared.targets, scope.at('targets')).value as unknown[];
  refuseLateReferences(shared.pipelines, scope.at('pipelines'));
  const pipelines = references.resolve(shared.pipelines, scope.at('pipelines')).value as unknown[];
  return {
    baseDir,
    secrets,
    references,
    isOnWorker: site.isOnWorker,
    layout: new Layout({ ...shared, targets, pipelines }, { baseDir, dataDir }, scope, lateResolver(references)),
  };
}

/** `scope` is the device's own. Nothing is returned if it has an error, or is switched off. */
export async function compileDevice(
  { entry, tenant, labels, replay: ordered, subject: found }: DeviceConfig,
  compiledShared: CompiledShared,
  scope: Scope,
): Promise<Device | undefined> {
  if (!entry.status) return undefined;
  const { baseDir, secrets, references, layout } = compiledShared;
  const type: DeviceType = await DEVICE_TYPES[entry.type]();
  const here = scope.at('properties').unnamed();
  const errorsBefore = scope.errorCount;
  const { value, unresolved } = references.resolve(entry.properties, here, type.wholeReferences);
  const replayOf = lookUp(value, 'replay_of') ?? undefined;
  const liveName = replayOf === undefined ? (found ?? entry.name) : liveNameOf(textOf(replayOf), tenant);
  const own = await type.compile({
    name: entry.name,
    id: tenant === undefined ? entry.id : undefined,
    liveName,
    isOnWorker: compiledShared.isOnWorker,
    isReplay: ordered !== undefined,
    properties: withPemFiles(value as JsonObject, baseDir, here),
    unresolved,
    baseDir,
    secrets,
    scope: here,
  });
  // Only now, since the name of a connector's endpoint leaves out the secrets that are known, and must not change.
  mapStrings(value, (text) => mapUrlPasswords(text, (password) => (secrets.add(password), password)));
  // One that cannot be compiled before a reference resolves must still take its targets along to the workers.
  const compiled: DeviceConnectors | undefined = own ?? (unresolved.size > 0 ? { connectors: [], disabled: [] } : own);
  const routing = layout.routingFor(
    { name: entry.name, liveName, tenant, labels, pipelines: entry.pipelines, rules: compiled?.rules },
    scope,
  );
  if (compiled && compiled.connectors.length > MAX_CONNECTORS)
    scope.error(`has more than ${MAX_CONNECTORS} connectors. Split it into several devices.`);
  validateTargets(compiled?.connectors ?? [], routing, scope);
  if (!compiled || scope.errorCount > errorsBefore) return undefined;

  const replay = ordered ?? compiled.replay;
  const skipped = compiled.connectors.filter(({ name: connector, schedule }) => {
    const obstacle = replay && replayObstacle(schedule);
    if (obstacle) scope.about('connector', connector).warn(`is skipped, because ${obstacle}.`);
    return obstacle;
  });
  const connectors = compiled.connectors.filter((connector) => !skipped.includes(connector));
  const { quota } = entry;
  return {
    ...compiled,
    name: entry.name,
    liveName,
    tenant,
    labels,
    quota,
    connectors,
    skipped,
    replay,
    routing,
    secrets,
  };
}

/** Each tenant of a replay device goes with the live tenant of its name. */
function liveNameOf(replayOf: string, tenant?: string): string {
  return tenant === undefined || replayOf.includes('@') ? replayOf : tenantDeviceOf(replayOf, tenant);
}

/** On a worker. Throws a `Failure` that lists the errors. */
export async function compileAlone(
  config: DeviceConfig,
  dataDir: string,
  copied?: CopiedValues,
): Promise<{ references: References; device?: Device }> {
  const { scope, compiledShared, device } = await withStoreValues(async (values) => {
    const scope = Scope.root();
    const compiledShared = compileShared(config.shared, { dataDir, isOnWorker: true, values }, scope);
    const device = await compileDevice(config, compiledShared, scope.about('device', nameOf(config)));
    return { scope, compiledShared, device };
  }, copied);
  requireSound(scope, compiledShared.secrets);
  return { references: compiledShared.references, device };
}

export function requireSound({ problems }: Scope, secrets: Secrets): void {
  const errors = errorsAmong(problems).map(({ message }) => message);
  if (errors.length > 0)
    throw new Failure(secrets.scrub(errors.join(' ')), {
      kind: 'config',
      summary: 'the config does not work on this worker',
    });
}

export interface LoadedDevice {
  config: DeviceConfig;
  /** Absent when it is switched off, has errors, or was left uncompiled. */
  device?: Device;
  isUncompiled?: boolean;
  /** A hash of its properties with their references resolved, which a variable or a secret can change. */
  resolvedHash?: string;
}
