// Where a device's properties hold credentials, so that a read can withhold them and a save can keep them.
import { unescape } from 'node:querystring';
import { mapStrings, type JsonObject } from '../json/value.js';
import { isSecretName } from '../model/secrets.js';

/** `place` names where the secret stands, in a way that other changes to the device leave alone. */
export type Replace = (secret: string, place: string) => string;

export interface Credentials {
  /** The properties whose whole value is a credential. */
  names(properties: JsonObject): string[];
  /** A copy of the properties, with each credential that is written inside another value replaced. */
  mapLiterals(properties: JsonObject, replace: Replace): JsonObject;
}

/** For a type whose credentials are known by the names of their keys. */
export const NAMED_CREDENTIALS: Credentials = {
  names: (properties) => Object.keys(properties).filter((key) => isSecretName(key)),
  mapLiterals: (properties, replace) =>
    mapStrings(properties, (text, path) =>
      path.length > 1 && isSecretName(path.findLast((key) => typeof key === 'string')!)
        ? replace(text, path.join('.').toLowerCase())
        : text,
    ) as JsonObject,
};

/** How an API may quote a credential: as it is written, without a scheme such as `Bearer`, or no longer URL-encoded. */
export function formsOf(literal: string): string[] {
  return [literal, literal.replace(/^[\w-]+ +/, ''), unescape(literal)];
}
