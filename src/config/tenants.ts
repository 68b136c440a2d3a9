// An entry of `devices` stands for one device, or for one for each of its tenants.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { isObject, type JsonObject, type Key } from '../json/value.js';
import { messageOf } from '../model/failure.js';
import { tenantDeviceOf } from '../model/ids.js';
import { name, requiredText } from '../schema/fields.js';
import { parse } from '../schema/parse.js';
import { errorsAmong, type Scope } from '../schema/scope.js';
import { folded, lookUp, textAt } from '../schema/spelling.js';
import { DEVICE_TYPES } from '../sources/index.js';
import { deviceEntry, quotaEntry, type DeviceEntry } from './device.js';
import type { Labels } from './labels.js';
import { isDevicesOwn, misspelled, PropertyNames } from './property-names.js';
import type { TenantRow, TenantsFiles } from './tenants-file.js';
import { pathFrom } from './yaml.js';

const MAX_TENANTS = 20_000;

const labels = z.record(z.string(), z.string()).optional();

const tenantEntry = z.strictObject({
  name: name
    .regex(/^[^@\p{Cc}]*$/u, 'must not hold an "@", a line break or another control character.')
    .refine((text) => folded(text) !== 'replay', 'is kept for replays. Choose another.'),
  description: deviceEntry.shape.description,
  status: z.boolean().default(true).describe('False parks the tenant, with its cursors.'),
  tags: z.array(z.string()).optional().describe("They are added to the device's."),
  quota: quotaEntry.partial().optional().describe("It lies over the device's."),
  renamed_from: deviceEntry.shape.renamed_from,
  volume_alert: deviceEntry.shape.volume_alert,
  labels: labels.describe("They lie over the device's."),
  properties: z.looseObject({}).default({}).describe("They lie over the device's."),
});

export const writtenDevice = deviceEntry.extend({
  id: deviceEntry.shape.id.optional(),
  labels: labels.describe('Texts that targets, routes, pipelines and references find under _ingest.labels.'),
  tenants: z.array(tenantEntry).optional().describe('Each is a device of its own, named device@tenant.'),
  tenants_file: requiredText
    .optional()
    .describe('A CSV file: a row for each tenant, a column for each property or label.'),
});

/** Each tenant is parsed on its own, so that one mistake does not hide the others. */
export const deviceWithTenants = writtenDevice.extend({ tenants: z.array(z.unknown()).optional() });

type Written = z.output<typeof deviceWithTenants>;

export interface Declared {
  entry: DeviceEntry;
  tenant?: string;
  labels?: Labels;
  /** Finds a value where the tenant gives it, and else where its device does. */
  scope: Scope;
  row?: TenantRow;
}

/** `place` is that of the entry, and has no name yet. `folder` is that of its file. */
export async function declaredBy(
  written: Written,
  folder: string,
  files: TenantsFiles,
  place: Scope,
): Promise<Declared[]> {
  const { tenants, tenants_file: file, labels: shared, id = idOf(written.name), ...rest } = written;
  const [device, scope] = [{ id, ...rest }, place.about('device', written.name)];
  if (!tenants && file === undefined) return [{ entry: device, labels: files.labels.pick([shared], scope), scope }];

  const errorsBefore = scope.errorCount;
  const names = new PropertyNames(await DEVICE_TYPES[device.type](), device.properties, folder);
  const rows = file === undefined ? [] : rowsOf(pathFrom(folder, file), names, files, scope.at('tenants_file'));
  const all = [...(tenants ?? []).map((entry) => ({ entry, row: undefined })), ...rows.map((row) => ({ ...row, row }))];
  const list = scope.at(file === undefined ? 'tenants' : 'tenants_file');
  if (all.length > MAX_TENANTS) return list.error(`has more than the limit of ${MAX_TENANTS} tenants.`) ?? [];
  if (all.length === 0 && device.status && scope.errorCount === errorsBefore)
    list.error('has no tenant. Add one, or set the status of the device to false.');

  const isFileFaulty = scope.errorCount > errorsBefore;
  const taken = new Set<string>();
  // What some tenants give for themselves is probably not meant to be shared by the others.
  const personal = [
    ...new Set(all.flatMap(({ entry }) => pathsIn(lookUp(entry, 'properties')).map((path) => JSON.stringify(path)))),
  ]
    .map((path) => JSON.parse(path) as string[])
    .filter((path) => isDevicesOwn(device.properties, path));
  return all.flatMap(({ entry, row }, index) => {
    if (scope.isFull) return [];
    const given = textAt(entry, 'name');
    const listed = place.at('tenants', index).about('device', given ? tenantDeviceOf(device.name, given) : device.name);
    const own = row ? listed.locatedBy(() => ({ file: row.file, line: row.line })) : listed;
    const problemsBefore = scope.problems.length;
    const tenant = parse(tenantEntry, entry, own);
    // Many targets have one index or folder for names that differ only in case.
    if (given && taken.has(folded(given))) own.at('name').error('is also the name of another tenant.');
    else if (tenant?.quota && !(tenant.quota.rate ?? device.quota)) own.at('quota', 'rate').error('is missing.');
    taken.add(folded(given));
    if (row) nameCells(scope, problemsBefore, row);
    if (!tenant || scope.problems.length > problemsBefore) return [];

    const lacking = personal.filter((path) => path.reduce<unknown>(lookUp, tenant.properties) === undefined);
    // An empty cell has been reported as one.
    for (const path of tenant.status && !(row && isFileFaulty) ? lacking : [])
      own.error(
        `would get the device's own "${path.join('.')}", which other tenants give for themselves. Give it one too.`,
      );
    checkSpelling(tenant.properties, names, own.at('properties').unnamed());

    const isOwn = ([key, inner]: Key[]): boolean =>
      key === 'properties'
        ? inner !== undefined && lookUp(tenant.properties, String(inner)) !== undefined
        : key === undefined || key in tenant;
    const located = own.locatedBy((path) => (isOwn(path) ? own : scope).at(...path).location);
    const picked = files.labels.pick([shared, tenant.labels], own);
    return { entry: entryOf(device, tenant), tenant: tenant.name, labels: picked, scope: located, row };
  });
}

/** The keys that lead to each value that is no map. */
function pathsIn(value: unknown): string[][] {
  return Object.entries(isObject(value) ? value : {}).flatMap(([key, item]) =>
    isObject(item) ? pathsIn(item).map((path) => [folded(key), ...path]) : [[folded(key)]],
  );
}

/** A misspelled key would leave the tenant with the device's own value for the one that was meant. */
function checkSpelling(given: JsonObject, names: PropertyNames, scope: Scope): void {
  names.learnFrom(given);
  for (const path of pathsIn(given)) {
    const [key = '', ...inner] = path;
    const siblings = (map: JsonObject): string[] => {
      const holder = path.slice(0, -1).reduce<unknown>(lookUp, map);
      return Object.keys(isObject(holder) ? holder : {}).map(folded);
    };
    let meant: string | undefined;
    if (inner.length === 0 && !names.isPartial && folded(names.find(key) ?? '') !== key)
      meant = names.meantBy(
        key,
        Object.keys(given).filter((each) => folded(each) !== key),
      );
    else if (inner.length > 0 && !siblings(names.properties).includes(inner.at(-1)!))
      meant = misspelled(
        inner.at(-1)!,
        siblings(names.properties).filter((each) => !siblings(given).includes(each)),
      );
    if (meant !== undefined && isDevicesOwn(names.properties, [...path.slice(0, -1), meant]))
      scope.at(...path).error(`is not used, so the tenant would get the device's own "${meant}". Did you mean that?`);
  }
}

function rowsOf(file: string, names: PropertyNames, files: TenantsFiles, scope: Scope): TenantRow[] {
  try {
    return files.read(file, names, scope);
  } catch (error) {
    return scope.error(`is of no use. ${messageOf(error)}`) ?? [];
  }
}

/** Adds a tenant's column, or else its row, to the errors that have been found since there were `from` problems. */
export function nameCells({ problems }: Scope, from: number, row: TenantRow): void {
  for (const problem of errorsAmong(problems.slice(from))) {
    const quoted = [...problem.message.matchAll(/\{\{(.+?)\}\}|(?<!device |connector )"([^"\s]+)"/g)].map(
      (match) => match[1] ?? match[2]!,
    );
    const column = [problem.field, ...quoted].map((field) => row.columnOf(field)).find(Boolean);
    const cell = [problem.file === row.file ? [] : `${row.file}:${row.line}`, column ?? []].flat().join(', ');
    if (cell) problem.message += ` (${cell})`;
  }
}

function entryOf(device: DeviceEntry, tenant: z.output<typeof tenantEntry>): DeviceEntry {
  const fullName = tenantDeviceOf(device.name, tenant.name);
  return {
    ...device,
    id: idOf(fullName),
    name: fullName,
    description: tenant.description ?? device.description,
    tags: tenant.tags ? [...new Set([...(device.tags ?? []), ...tenant.tags])] : device.tags,
    status: device.status && tenant.status,
    volume_alert: tenant.volume_alert ?? device.volume_alert,
    quota: tenant.quota ? ({ ...device.quota, ...tenant.quota } as DeviceEntry['quota']) : device.quota,
    renamed_from: tenant.renamed_from ?? (device.renamed_from && tenantDeviceOf(device.renamed_from, tenant.name)),
    properties: laidOver(device.properties, tenant.properties),
  };
}

/** Maps are merged key by key, in any letter case. A list or a plain value replaces the one below. */
function laidOver(below: JsonObject, above: JsonObject): JsonObject {
  const merged = new Map(Object.entries(below));
  for (const [given, value] of Object.entries(above)) {
    const key = Object.keys(below).find((each) => folded(each) === folded(given)) ?? given;
    const old = merged.get(key);
    merged.set(key, isObject(old) && isObject(value) ? laidOver(old, value) : value);
  }
  return Object.fromEntries(merged);
}

/** The HTTP API names devices by number too. This one stays the same however the file is reordered. */
function idOf(device: string): number {
  return Number.parseInt(hash('sha256', device).slice(0, 12), 16);
}
