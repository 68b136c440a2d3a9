// A device as it may be shown, and the way back from there to a whole one.
import { mapStrings, textOf, type JsonObject } from '../json/value.js';
import { mapUrlPasswords, MASK } from '../model/secrets.js';
import type { Scope } from '../schema/scope.js';
import { folded, lookUp, withoutKeys } from '../schema/spelling.js';
import { NAMED_CREDENTIALS, type Credentials, type Literal, type Replace } from '../sources/credentials.js';
import { DEVICE_TYPES } from '../sources/index.js';
import type { DeviceType } from '../sources/source.js';
import { newAddresses } from './addresses.js';
import type { DeviceConfig, DeviceEntry } from './device.js';
import { isReference } from './reference-syntax.js';

export interface DeviceView extends DeviceEntry {
  redactedProperties: string[];
}

const isBlank = (value: unknown): boolean => [value ?? ''].flat().every((item) => textOf(item).trim() === '');

/** A reference is published as it is, since it is not the secret. */
function isSecret(value: unknown): boolean {
  return [value].flat().some((item) => !isBlank(item) && !isReference(textOf(item).replace(/^\w+ +/, '')));
}

async function credentialsOf({ type }: DeviceEntry): Promise<Credentials> {
  const { credentials = NAMED_CREDENTIALS }: DeviceType = await DEVICE_TYPES[type]();
  return credentials;
}

/** Replaces the credentials that the device's type knows of, and the password of a URL wherever that stands. */
async function mapLiterals(entry: DeviceEntry, replace: Replace): Promise<JsonObject> {
  return mapStrings((await credentialsOf(entry)).mapLiterals(entry.properties, replace), (text, [key]) =>
    mapUrlPasswords(text, (password, owner) => textOf(replace(password, `${folded(String(key))} (${owner})`))),
  ) as JsonObject;
}

async function credentialNames({ entry, withheld = [] }: DeviceConfig): Promise<string[]> {
  const names = (await credentialsOf(entry)).names(entry.properties);
  return Object.keys(entry.properties).filter((key) => names.includes(key) || withheld.includes(key));
}

export async function redacted(config: DeviceConfig): Promise<DeviceView> {
  const { entry } = config;
  const redactedProperties = (await credentialNames(config)).filter((key) => isSecret(entry.properties[key]));
  const masked = await mapLiterals(entry, (secret) => (isSecret(secret) ? MASK : secret));
  const properties = Object.fromEntries(Object.entries(masked).filter(([key]) => !redactedProperties.includes(key)));
  return { ...entry, properties, redactedProperties };
}

/**
 * `saved`, with the stored credentials that it leaves blank, leaves out or still shows masked. Those never follow it
 * to a new address. `scope` is its own.
 */
export async function withStoredSecrets(
  stored: DeviceConfig,
  saved: DeviceEntry,
  cleared: string[],
  scope: Scope,
): Promise<DeviceConfig> {
  const isCleared = (key: string): boolean => cleared.some((name) => folded(name) === folded(key));
  const kept = (await credentialNames(stored)).filter(
    (key) => !isCleared(key) && isBlank(lookUp(saved.properties, key)),
  );
  const carried = kept.filter((key) => !isBlank(stored.entry.properties[key]));
  const restored = await withStoredLiterals(stored.entry, saved, scope, (place) => carried.push(place));
  const given = Object.entries(withoutKeys(restored, [...cleared, ...kept]));
  const properties = Object.fromEntries([...given, ...kept.map((key) => [key, stored.entry.properties[key]] as const)]);
  const moved = newAddresses(stored.entry.properties, properties);
  if (moved.length > 0 && carried.length > 0)
    scope.error(
      `A save that changes ${moved.join(', ')} must give its credentials anew. Give or clear: ${carried.join(', ')}.`,
    );
  return { ...stored, entry: { ...saved, properties }, withheld: kept };
}

async function withStoredLiterals(
  stored: DeviceEntry,
  saved: DeviceEntry,
  scope: Scope,
  onRestored: (place: string) => void,
): Promise<JsonObject> {
  const literals = new Map<string, Literal[]>();
  await mapLiterals(stored, (secret, place) => {
    literals.set(place, [...(literals.get(place) ?? []), secret]);
    return secret;
  });
  return mapLiterals(saved, (secret, place) => {
    const before = literals.get(place)?.shift();
    if (!isBlank(before) && (isBlank(secret) || secret === MASK)) onRestored(place);
    if (isBlank(secret)) return before ?? secret;
    if (secret !== MASK) return secret;
    return before ?? scope.error(`has ${MASK} at ${place}, where no credential is stored. Give its value.`) ?? secret;
  });
}
