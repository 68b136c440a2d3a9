// Credential stores: where `$secret{}` references lead.
import { isAbsolute, relative, resolve } from 'node:path';
import { z } from 'zod';
import { name } from '../schema/fields.js';
import { notKnown } from '../schema/spelling.js';

export const storeEntry = z.strictObject({
  id: z.number().optional().describe('Lets `$secret{id=N}` name this store, whose path is then the file.'),
  name,
  description: z.string().optional(),
  type: z.literal('local'),
  status: z.boolean().default(true),
  properties: z
    .strictObject({
      path: z
        .string()
        .default('.')
        .meta({ aliases: ['directory', 'dir', 'location'] })
        .describe('A folder with a file for each secret.'),
    })
    .prefault({}),
});

export type Store = z.output<typeof storeEntry>;

function partsOf(selector: string): Partial<Record<string, string>> {
  const pairs = selector.split(',').map((pair) => pair.split(/=(.*)/s, 2).map((part) => part.trim()));
  return Object.fromEntries(pairs) as Partial<Record<string, string>>;
}

/** The store that the inside of a `$secret{…}` names: by its id, by its name, or else the first. */
export function storeFor(selector: string, stores: Store[]): Store | undefined {
  const { store: name, id } = partsOf(selector);
  return stores.find((store) => String(store.id) === id) ?? stores.find((store) => store.name === (name ?? store.name));
}

/** The file that the inside of a `$secret{…}` names. Throws if it names none. */
export function secretFile(selector: string, stores: Store[], baseDir: string): string {
  const { store: storeName, ref, id } = partsOf(selector);
  const key = ref ?? id;
  if (!key) throw new Error('write it as $secret{store=NAME,ref=FILE} or $secret{id=NUMBER}');

  const store = storeFor(selector, stores);
  if (!store)
    throw new Error(
      `the credentials store ${notKnown(
        storeName ?? key,
        stores.map((known) => known.name),
      )}`,
    );
  if (!store.status) throw new Error(`the credentials store "${store.name}" is switched off`);

  const folder = resolve(baseDir, store.properties.path);
  const file = String(store.id) === id && ref === undefined ? folder : resolve(folder, key);
  const inside = relative(folder, file);
  if (/^\.\.($|[\\/])/.test(inside) || isAbsolute(inside)) throw new Error(`"${key}" is outside the store's folder`);
  return file;
}
