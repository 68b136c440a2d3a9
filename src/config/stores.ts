// Credential stores: where `$secret{}` references lead.
import { isAbsolute, relative, resolve } from 'node:path';
import { z } from 'zod';
import { name } from '../schema/fields.js';
import { notKnown } from '../schema/spelling.js';
import { awsSecretsManager } from './stores/aws.js';
import { azureKeyVault } from './stores/azure.js';
import { hashicorpVault } from './stores/hashicorp.js';

/** The stores that are reached over the network. */
export const REMOTE_TYPES = {
  hashicorpvault: hashicorpVault,
  azurevault: azureKeyVault,
  awssecretsmanager: awsSecretsManager,
};

const naming = {
  id: z.number().optional().describe('Lets `$secret{id=N}` name this store. The path of a local one is then the file.'),
  name,
  description: z.string().optional(),
};
const status = z.boolean().default(true);

const localProperties = z.strictObject({
  path: z
    .string()
    .default('.')
    .meta({ aliases: ['directory', 'dir', 'location'] })
    .describe('A folder with a file for each secret.'),
});

export const storeEntry = z.discriminatedUnion('type', [
  z.strictObject({ ...naming, type: z.literal('local'), status, properties: localProperties.prefault({}) }),
  z.strictObject({ ...naming, type: z.literal('hashicorpvault'), status, properties: hashicorpVault.properties }),
  z.strictObject({ ...naming, type: z.literal('azurevault'), status, properties: azureKeyVault.properties }),
  z.strictObject({ ...naming, type: z.literal('awssecretsmanager'), status, properties: awsSecretsManager.properties }),
]);

export type Store = z.output<typeof storeEntry>;
export type RemoteStore = Exclude<Store, { type: 'local' }>;

export interface RemoteSecret {
  store: RemoteStore;
  /** The secret, and after a `#` one of its fields. */
  ref: string;
}

/** Where a secret is kept. */
export type Place = RemoteSecret | { store: Store; ref: string; file: string };

function partsOf(selector: string): Partial<Record<string, string>> {
  const pairs = selector.split(',').map((pair) => pair.split(/=(.*)/s, 2).map((part) => part.trim()));
  return Object.fromEntries(pairs) as Partial<Record<string, string>>;
}

/** The store that the inside of a `$secret{…}` names: by its id, by its name, or else the first. */
export function storeFor(selector: string, stores: Store[]): Store | undefined {
  const { store: name, id } = partsOf(selector);
  return stores.find((store) => String(store.id) === id) ?? stores.find((store) => store.name === (name ?? store.name));
}

/** What the inside of a `$secret{…}` names. Throws if it names nothing. */
export function placeOf(selector: string, stores: Store[], baseDir: string): Place {
  const { store: storeName, ref, id } = partsOf(selector);
  const key = ref ?? id;
  if (!key) throw new Error('write it as $secret{store=NAME,ref=SECRET} or $secret{id=NUMBER}');

  const store = storeFor(selector, stores);
  if (!store)
    throw new Error(
      `the credentials store ${notKnown(
        storeName ?? key,
        stores.map((known) => known.name),
      )}`,
    );
  if (!store.status) throw new Error(`the credentials store "${store.name}" is switched off`);
  if (store.type !== 'local') return { store, ref: checkedRef(key) };

  const folder = resolve(baseDir, store.properties.path);
  const file = String(store.id) === id && ref === undefined ? folder : resolve(folder, key);
  if (!isInside(folder, file)) throw new Error(`"${key}" is outside the store's folder`);
  return { store, ref: relative(folder, file), file };
}

export function isInside(folder: string, file: string): boolean {
  const inside = relative(folder, file);
  return !/^\.\.($|[\\/])/.test(inside) && !isAbsolute(inside);
}

function checkedRef(ref: string): string {
  if (!/^\/*[^#/][^#]*(#.+)?$/s.test(ref)) throw new Error('its ref must be a secret, or secret#field');
  if (/(^|\/)\.\.?(\/|#|$)/.test(ref)) throw new Error('its ref must not hold "." or ".." as a part of its path');
  return ref;
}
