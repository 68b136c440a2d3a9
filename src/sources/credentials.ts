// Where a device's properties hold credentials, so that a read can withhold them and a save can keep them.
import { unescape } from 'node:querystring';
import { mapScalars, textOf, type JsonObject, type Scalar } from '../json/value.js';
import { isSecretName } from '../model/secrets.js';

/** A credential as it is written. A number stays a number, since a JSON body sends it as one. */
export type Literal = Scalar;

/** `place` names where the secret stands, in a way that other changes to the device leave alone. */
export type Replace = (secret: Literal, place: string) => Literal;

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
    mapScalars(properties, (value, path) =>
      path.length > 1 &&
      isNamedSecret(
        path.findLast((key) => typeof key === 'string')!,
        value,
      )
        ? replace(value, path.join('.').toLowerCase())
        : value,
    ) as JsonObject,
};

/** A number needs a name that ends like a secret's, since `tokenTtl` and `maxTokens` are common. */
export function isNamedSecret(name: string, value: Literal): boolean {
  return isSecretName(name) && (typeof value === 'string' || /(key|token|secret|pass[a-z]*|pwd)$/i.test(name));
}

/** How an API may quote a credential: as it is written, without a scheme such as `Bearer`, or no longer URL-encoded. */
export function formsOf(literal: Literal): string[] {
  const text = textOf(literal);
  return [text, text.replace(/^[\w-]+ +/, ''), unescape(text)];
}
