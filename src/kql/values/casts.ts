// How a value becomes another type. One that cannot is null.
import { LosslessNumber } from 'lossless-json';
import { Datetime, Timespan } from './times.js';
import { toText, type Type, type Value } from './value.js';

export type Numeric = bigint | number;

/** `from` is the type that the query gives the value. */
export type Casts = Record<Type, (value: Value, from?: Type) => Value>;

/** The number that a value is or spells. */
export function numberIn(value: Value): Numeric | null {
  if (typeof value === 'bigint' || typeof value === 'number') return value;
  if (typeof value === 'boolean') return value ? 1n : 0n;
  if (value instanceof LosslessNumber) return Number(value.value);
  if (value instanceof Datetime || value instanceof Timespan) return value.ticks;
  const text = typeof value === 'string' ? value.trim() : '';
  if (/^([+-]?\d{1,40}|0x[\da-f]{1,16})$/i.test(text)) return BigInt(text);
  return /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : null;
}

/** Of any size. A fraction is cut off. */
export function wholeIn(value: Value): bigint | null {
  const number = numberIn(value);
  if (typeof number !== 'number') return number;
  return Number.isFinite(number) ? BigInt(Math.trunc(number)) : null;
}

function integer(value: Value, bits: number): bigint | null {
  const whole = wholeIn(value);
  return whole !== null && BigInt.asIntN(bits, whole) === whole ? whole : null;
}

function real(value: Value): number | null {
  const number = numberIn(value);
  if (number !== null) return Number(number);
  const [, sign, word] = (typeof value === 'string' && /^([+-]?)(nan|inf|infinity)$/i.exec(value)) || [];
  return word === undefined ? null : /^n/i.test(word) ? NaN : Number(`${sign}Infinity`);
}

function bool(value: Value): boolean | null {
  if (typeof value === 'string' && /^(true|false)$/i.test(value.trim())) return /t/i.test(value);
  const number = numberIn(value);
  return number === null ? null : Number(number) !== 0;
}

function guid(value: Value): string | null {
  const parts = /^\{?([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})\}?$/i.exec(
    toText(value).trim(),
  );
  return parts && parts.slice(1).join('-').toLowerCase();
}

function datetime(value: Value): Datetime | null {
  if (typeof value === 'string') return Datetime.parse(value);
  const ticks = typeof value === 'boolean' ? null : wholeIn(value);
  return ticks === null ? null : Datetime.of(ticks);
}

export const CASTS: Casts = {
  bool,
  int: (value) => integer(value, 32),
  long: (value) => integer(value, 64),
  real,
  string: (value, from) => (from === 'bool' && value !== null ? (value ? 'True' : 'False') : toText(value)),
  guid,
  datetime,
  timespan: (value) => (typeof value === 'string' ? Timespan.parse(value) : Timespan.of(wholeIn(value))),
  dynamic: (value) => value,
};
