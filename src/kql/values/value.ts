// KQL's values, and how they are read from JSON and written to it.
import { LosslessNumber } from 'lossless-json';
import { quoted, toByteText, type ByteText } from '../../json/byte-text.js';
import { JsonError } from '../../json/scan.js';
import { exactNumber } from '../../json/value.js';
import { JsonView } from '../../json/view.js';
import { Datetime, Timespan } from './times.js';

export type Type = 'bool' | 'int' | 'long' | 'real' | 'string' | 'guid' | 'datetime' | 'timespan' | 'dynamic';

export type Bag = Map<string, Value>;

/** An int or a long is a `bigint`, and a real a `number`. A dynamic value keeps digits that a real would change. */
export type Value = null | boolean | bigint | number | LosslessNumber | string | Datetime | Timespan | Value[] | Bag;

const MAX_TEXT = 32 * 1024 * 1024;
const MAX_ELEMENTS = 1_048_576;

export const TYPE_NAMES = new Map<string, Type>([
  ['bool', 'bool'],
  ['boolean', 'bool'],
  ['int', 'int'],
  ['long', 'long'],
  ['real', 'real'],
  ['double', 'real'],
  ['decimal', 'real'],
  ['string', 'string'],
  ['guid', 'guid'],
  ['datetime', 'datetime'],
  ['date', 'datetime'],
  ['timespan', 'timespan'],
  ['time', 'timespan'],
  ['dynamic', 'dynamic'],
]);

export function isNumeric(type: Type): boolean {
  return type === 'int' || type === 'long' || type === 'real';
}

/** A string is never null. */
export function emptyOf(type: Type): Value {
  return type === 'string' ? '' : null;
}

export function isEmpty(value: Value): value is null | '' {
  return value === null || value === '';
}

/** Each stage of a query can double a value, so a short query could fill any memory. */
export function bounded<Result extends Value>(value: Result): Result {
  if (typeof value === 'string') requireTextLength(value.length);
  else if (Array.isArray(value) && value.length > MAX_ELEMENTS)
    throw new RangeError(`an array grows past the limit of ${MAX_ELEMENTS} elements`);
  return value;
}

export function requireTextLength(length: number): void {
  if (length > MAX_TEXT) throw new RangeError(`a text grows past the limit of ${MAX_TEXT} characters`);
}

export function fromView(view: JsonView | undefined): Value {
  switch (view?.type) {
    case 'string':
      return view.text;
    case 'number':
      return /^-?\d{1,40}$/.test(view.json) ? BigInt(view.json) : exactNumber(view.json);
    case 'boolean':
      return view.json === 'true';
    case 'array':
      return view.children().map(fromView);
    case 'object':
      return new Map(view.entries().map(([key, child]) => [key, fromView(child)]));
    default:
      return null;
  }
}

/** Text that is no JSON stays text. */
export function fromJsonText(text: string): Value {
  try {
    return text === '' ? null : fromView(JsonView.parse(text));
  } catch (error) {
    if (error instanceof JsonError) return text;
    throw error;
  }
}

export function toJson(value: Value): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'number') return Number.isFinite(value) ? String(value) : `"${value}"`;
  if (value instanceof Datetime) return `"${value.toIso()}"`;
  if (value instanceof Timespan) return `"${value.toString()}"`;
  if (Array.isArray(value)) return `[${joined(value, ',', toJson)}]`;
  if (value instanceof Map) return `{${joined(value, ',', ([key, item]) => `${JSON.stringify(key)}:${toJson(item)}`)}}`;
  return value instanceof LosslessNumber ? value.value : String(value);
}

export function toJsonBytes(value: Value): ByteText {
  if (typeof value === 'string') return quoted(value);
  return Array.isArray(value) || value instanceof Map ? toByteText(toJson(value)) : toJson(value);
}

export function joined<Item>(items: Iterable<Item>, separator: string, print: (item: Item) => string): string {
  let text: string | undefined;
  for (const item of items) text = bounded(text === undefined ? print(item) : text + separator + print(item));
  return text ?? '';
}

export function toText(value: Value): string {
  if (typeof value === 'string') return value;
  return Array.isArray(value) || value instanceof Map ? toJson(value) : (value?.toString() ?? '');
}

/** Like `memberOf`, of a value that is still JSON text. */
export function viewOfMember(container: JsonView | undefined, key: Value): JsonView | undefined {
  if (container?.type === 'object') return container.get(toText(key));
  const isIndex = typeof key === 'bigint' || typeof key === 'number';
  return isIndex ? container?.children().at(Number(key)) : undefined;
}

/** A negative index counts from the end. What is not there is null. */
export function memberOf(container: Value, key: Value): Value {
  if (container instanceof Map) return container.get(toText(key)) ?? null;
  const isIndex = typeof key === 'bigint' || typeof key === 'number';
  return Array.isArray(container) && isIndex ? (container.at(Number(key)) ?? null) : null;
}
