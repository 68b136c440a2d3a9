// .NET lets the environment lie over any setting, with `__` between the keys: `Plugins__0__Auth__Token`.
import { isObject, withValueAt, type JsonObject, type Key } from '../../../json/value.js';
import { folded } from '../../../schema/spelling.js';

export interface Override {
  variable: string;
  path: string[];
}

/** `position` is the device's place in the Plugins array. A variable that names the device wins over one that counts. */
export function overridesFor(name: string, position: number | undefined): Override[] {
  const prefixes = [
    ...(position === undefined ? [] : [`plugins__${position}__`]),
    `connectors__${folded(name)}__config__`,
  ];
  return prefixes.flatMap((prefix) =>
    Object.keys(process.env)
      .filter(
        (variable) => folded(variable).startsWith(prefix) && !/^plugins__\d+__(id|type|name|enabled)$/i.test(variable),
      )
      .map((variable) => ({
        variable,
        path: variable
          .slice(prefix.length)
          .replace(/^(config|settings)__/i, '')
          .split('__'),
      })),
  );
}

export function withOverrides(properties: JsonObject, overrides: Override[]): JsonObject {
  return overrides.reduce(
    (changed, { variable, path }) =>
      withValueAt(changed, asWritten(changed, path), process.env[variable]) as JsonObject,
    properties,
  );
}

/** The keys in the letter case that the config has them in. */
function asWritten(value: unknown, [key, ...rest]: string[]): Key[] {
  if (key === undefined) return [];
  if (!isObject(value) && /^\d{1,3}$/.test(key))
    return [Number(key), ...asWritten(Array.isArray(value) ? value[Number(key)] : undefined, rest)];
  const [own = key, inner] =
    Object.entries(isObject(value) ? value : {}).find(([other]) => folded(other) === folded(key)) ?? [];
  return [own, ...asWritten(inner, rest)];
}
