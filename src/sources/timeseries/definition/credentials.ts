// Which places in a device's properties hold credentials.
import { mapScalars, textOf, type JsonObject, type Key } from '../../../json/value.js';
import { isSecretName } from '../../../model/secrets.js';
import { folded } from '../../../schema/spelling.js';
import { isNamedSecret, type Credentials, type Literal } from '../../credentials.js';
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
  replace: (secret: Literal, name: string, path: Key[]) => Literal,
): unknown {
  return mapScalars(properties, (written, path) => {
    const change = (secret: Literal, key: string): Literal => replace(secret, key, path);
    const keys = path.map((key) => folded(String(key)));
    const name = String(path.at(-1));
    if (keys[0] === 'tls') return isSecretName(name) ? change(written, name) : written;
    if (keys[0] === 'auth') return AUTH_FIELDS.includes(folded(name)) ? change(written, name) : written;

    const isLiteral = (key: string, value: Literal): boolean =>
      isNamedSecret(key, value) && referencesIn(value).length === 0;
    if (keys.some((key) => FREE_MAPS.includes(key))) {
      if (!isLiteral(name, written)) return written;
      const [scheme] = SCHEME.exec(textOf(written)) ?? [];
      return scheme ? scheme + textOf(change(textOf(written).slice(scheme.length), name)) : change(written, name);
    }
    if (typeof written !== 'string') return written;
    return written.replace(/(?<=[?&]([\w-]+)=)[^&#]+/g, (value, key: string) =>
      isLiteral(key, value) ? textOf(change(value, key)) : value,
    );
  });
}
