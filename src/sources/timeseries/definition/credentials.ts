// Which places in a device's properties hold credentials.
import { mapStrings, type JsonObject, type Key } from '../../../json/value.js';
import { isSecretName } from '../../../model/secrets.js';
import { folded } from '../../../schema/spelling.js';
import type { Credentials } from '../../credentials.js';
import { referencesIn } from './template.js';

const AUTH_FIELDS = ['token', 'password', 'value', 'clientsecret', 'refreshtoken'];
const FREE_MAPS = ['variables', 'defaultheaders', 'defaultqueryparams', 'headers', 'body'];
const SCHEME = /^(Bearer|Basic|Token) +/i;

export const seriesCredentials: Credentials = {
  names: () => [],
  mapLiterals: (properties, replace) =>
    mapCredentials(properties, (secret, name, path) =>
      replace(secret, [...path, name].join('.').toLowerCase()),
    ) as JsonObject,
};

/** A copy of the properties with each credential replaced. `name` is the key under which it stands. */
export function mapCredentials(
  properties: unknown,
  replace: (secret: string, name: string, path: Key[]) => string,
): unknown {
  return mapStrings(properties, (text, path) => {
    const change = (secret: string, key: string): string => replace(secret, key, path);
    const keys = path.map((key) => folded(String(key)));
    const name = String(path.at(-1));
    if (keys[0] === 'tls') return isSecretName(name) ? change(text, name) : text;
    if (keys[0] === 'auth') return AUTH_FIELDS.includes(folded(name)) ? change(text, name) : text;

    const isLiteral = (key: string, value: string): boolean => isSecretName(key) && referencesIn(value).length === 0;
    if (keys.some((key) => FREE_MAPS.includes(key))) {
      const scheme = SCHEME.exec(text)?.[0] ?? '';
      return isLiteral(name, text) ? scheme + change(text.slice(scheme.length), name) : text;
    }
    return text.replace(/(?<=[?&]([\w-]+)=)[^&#]+/g, (value, key: string) =>
      isLiteral(key, value) ? change(value, key) : value,
    );
  });
}
