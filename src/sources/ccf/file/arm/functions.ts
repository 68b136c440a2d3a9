// ARM's functions, by name in lower case. A device's values come from YAML or the environment, so types are loose:
// "5" equals 5, and one value is a list of one.
import { hash } from 'node:crypto';
import { isObject, parseJson, printJson, textOf } from '../../../../json/value.js';
import { lookUp } from '../../../../schema/spelling.js';
import { timeFormat } from '../../../../time/dotnet-format.js';

export type ArmFunction = (...args: unknown[]) => unknown;

/** Nested replacements could otherwise fill the memory. */
const MAX_TEXT_LENGTH = 1_000_000;

export function text(value: unknown): string {
  const written = Array.isArray(value) ? joined(value, ',') : textOf(value ?? '');
  checkLength(written.length);
  return written;
}

export function checkLength(length: number): void {
  if (length > MAX_TEXT_LENGTH) throw new Error(`it makes a text of over ${MAX_TEXT_LENGTH} characters`);
}

/** The length is checked before the text is made. */
function joined(values: unknown[], delimiter: string): string {
  const parts = values.map(text);
  checkLength(parts.reduce((sum, part) => sum + part.length + delimiter.length, -delimiter.length));
  return parts.join(delimiter);
}

export function truth(value: unknown): boolean {
  if (!/^(true|false|\d+)$/i.test(text(value))) throw new Error('a value must be true or false');
  return !/^(false|0)$/i.test(text(value));
}

function integer(value: unknown): number {
  if (!/^\s*[-+]?\d+\s*$/.test(text(value))) throw new Error('a value must be a whole number');
  return Number(text(value));
}

const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : [value]);
const sequence = (value: unknown): string | unknown[] => (Array.isArray(value) ? value : text(value));
const lower = (value: unknown): string => text(value).toLowerCase();
const length = (value: unknown): number => (isObject(value) ? Object.keys(value) : sequence(value)).length;

function equals(a: unknown, b: unknown): boolean {
  return typeof a === 'boolean' || typeof b === 'boolean' ? lower(a) === lower(b) : text(a) === text(b);
}

function order(a: unknown, b: unknown): number {
  return typeof a === 'number' || typeof b === 'number' ? integer(a) - integer(b) : text(a).localeCompare(text(b));
}

function contains(container: unknown, item: unknown): boolean {
  if (Array.isArray(container)) return container.some((each) => equals(each, item));
  return isObject(container) ? lookUp(container, text(item)) !== undefined : text(container).includes(text(item));
}

function format(pattern: unknown, ...values: unknown[]): string {
  let length = 0;
  return text(pattern).replace(/\{\{|\}\}|\{(\d+)(?:[,:][^{}]*)?\}/g, (token, index?: string) => {
    if (index !== undefined && Number(index) >= values.length) throw new Error(`format has no value for ${token}`);
    const part = index === undefined ? token[0]! : text(values[Number(index)]);
    checkLength((length += part.length));
    return part;
  });
}

function split(value: unknown, delimiters: unknown): string[] {
  return list(delimiters).reduce<string[]>(
    (parts, each) => parts.flatMap((part) => part.split(text(each))),
    [text(value)],
  );
}

/** Stable like Azure's, but not the same. */
function guid(...values: unknown[]): string {
  return hash('md5', printJson(values)).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

const base64ToString = (value: unknown): string => Buffer.from(text(value), 'base64').toString();

export const FUNCTIONS: Record<string, ArmFunction> = {
  concat: (...values) => (values.every(Array.isArray) ? values.flat() : joined(values, '')),
  format,
  split,
  join: (values, delimiter) => joined(list(values), text(delimiter)),
  replace: (value, from, to) => joined(text(value).split(text(from)), text(to)),
  substring: (value, start = 0, count = text(value).length) =>
    text(value).slice(integer(start), integer(start) + integer(count)),
  trim: (value) => text(value).trim(),
  tolower: lower,
  toupper: (value) => text(value).toUpperCase(),
  padleft: (value, width, char = ' ') => text(value).padStart(Math.min(integer(width), MAX_TEXT_LENGTH), text(char)),
  startswith: (value, start) => lower(value).startsWith(lower(start)),
  endswith: (value, end) => lower(value).endsWith(lower(end)),
  indexof: (value, part) => (Array.isArray(value) ? value.indexOf(part) : lower(value).indexOf(lower(part))),
  lastindexof: (value, part) =>
    Array.isArray(value) ? value.lastIndexOf(part) : lower(value).lastIndexOf(lower(part)),
  base64: (value) => Buffer.from(text(value)).toString('base64'),
  base64tostring: base64ToString,
  base64tojson: (value) => parseJson(base64ToString(value)),
  uri: (base, relative) => new URL(text(relative), text(base)).href,
  uricomponent: (value) => encodeURIComponent(text(value)),
  uricomponenttostring: (value) => decodeURIComponent(text(value)),
  uniquestring: (...values) => hash('sha256', printJson(values)).slice(0, 13),
  guid,
  // The config is read again by each worker, and must mean the same to all of them.
  newguid: () => guid(),
  utcnow: (pattern = "yyyyMMdd'T'HHmmss'Z'") => timeFormat(text(pattern)).format(Date.now()),

  equals,
  not: (value) => !truth(value),
  less: (a, b) => order(a, b) < 0,
  lessorequals: (a, b) => order(a, b) <= 0,
  greater: (a, b) => order(a, b) > 0,
  greaterorequals: (a, b) => order(a, b) >= 0,
  coalesce: (...values) => values.find((value) => value !== null) ?? null,
  true: () => true,
  false: () => false,
  null: () => null,

  contains,
  length,
  empty: (value) => length(value) === 0,
  first: (value) => sequence(value)[0] ?? null,
  last: (value) => sequence(value).at(-1) ?? null,
  take: (value, count) => sequence(value).slice(0, Math.max(integer(count), 0)),
  skip: (value, count) => sequence(value).slice(Math.max(integer(count), 0)),
  array: list,
  createarray: (...values) => values,
  createobject: (...pairs) =>
    Object.fromEntries(pairs.flatMap((key, index) => (index % 2 === 0 ? [[text(key), pairs[index + 1]]] : []))),
  union: (...values) =>
    values.every(isObject) ? (Object.assign({}, ...values) as object) : [...new Set(values.flat())],

  string: (value) => textOf(value ?? ''),
  int: integer,
  bool: truth,
  json: (value) => parseJson(text(value)),
  add: (a, b) => integer(a) + integer(b),
  sub: (a, b) => integer(a) - integer(b),
  mul: (a, b) => integer(a) * integer(b),
  div: (a, b) => Math.trunc(integer(a) / integer(b)),
  mod: (a, b) => integer(a) % integer(b),
  min: (...values) => Math.min(...values.flat().map(integer)),
  max: (...values) => Math.max(...values.flat().map(integer)),
  environment: () => ({ authentication: { loginEndpoint: 'https://login.microsoftonline.com/' } }),
};

export function select(value: unknown, key: unknown): unknown {
  const found = typeof key === 'number' ? list(value)[key] : lookUp(value, text(key));
  if (found === undefined) throw new Error(`a value has nothing at [${text(key)}]`);
  return found;
}
