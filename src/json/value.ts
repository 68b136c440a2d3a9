// JSON as plain values whose numbers keep their digits: for configs and request bodies, where speed does not matter.
import { isLosslessNumber, LosslessNumber, parse, stringify } from 'lossless-json';

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !isLosslessNumber(value);
}

/** A plain number where that prints the same digits. */
export function exactNumber(digits: string): number | LosslessNumber {
  return String(Number(digits)) === digits ? Number(digits) : new LosslessNumber(digits);
}

export function parseJson(text: string): unknown {
  return parse(text, null, { parseNumber: exactNumber, onDuplicateKey: ({ newValue }) => newValue });
}

/** The object or array that a text holds, if it holds one. */
export function parseContainer(text: string): JsonObject | unknown[] | undefined {
  try {
    const value = parseJson(text);
    return isObject(value) || Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function printJson(value: unknown): string {
  return stringify(value) ?? 'null';
}

/** A string as it is, and anything else as JSON. */
export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : printJson(value);
}

/** The text that stands for `value` between the quotes of a JSON string. */
export function escapeJson(value: string): string {
  return JSON.stringify(value).slice(1, -1);
}

export function mapValues<From, To>(
  object: Record<string, From>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

export type Key = string | number;

export type Scalar = string | number | LosslessNumber;

/** A copy of `value` in which each string and number is replaced. */
export function mapScalars(
  value: unknown,
  change: (scalar: Scalar, path: Key[]) => unknown,
  path: Key[] = [],
): unknown {
  if (typeof value === 'string' || typeof value === 'number' || isLosslessNumber(value)) return change(value, path);
  if (Array.isArray(value)) return value.map((item, index) => mapScalars(item, change, [...path, index]));
  return isObject(value) ? mapValues(value, (item, key) => mapScalars(item, change, [...path, key])) : value;
}

/** The same for strings alone. */
export function mapStrings(value: unknown, change: (text: string, path: Key[]) => unknown, path: Key[] = []): unknown {
  return mapScalars(value, (scalar, at) => (typeof scalar === 'string' ? change(scalar, at) : scalar), path);
}

export function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, withSortedKeys(value[key])]),
  );
}

/** A copy of `container` with `value` at `path`. Objects and arrays that are missing on the way are made. */
export function withValueAt(container: unknown, [key, ...rest]: Key[], value: unknown): unknown {
  if (key === undefined) return value;
  if (typeof key === 'string') {
    const object = isObject(container) ? container : {};
    return { ...object, [key]: withValueAt(object[key], rest, value) };
  }
  const array: unknown[] = Array.isArray(container) ? [...(container as unknown[])] : [];
  const index = key < 0 ? Math.max(array.length + key, 0) : key;
  array[index] = withValueAt(array[index], rest, value);
  return array;
}

export function valueAt(container: unknown, path: Key[]): unknown {
  return path.reduce<unknown>((value, key) => {
    if (Array.isArray(value)) return typeof key === 'number' ? (value as unknown[]).at(key) : undefined;
    return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }, container);
}
