import { LosslessNumber } from 'lossless-json';
import { CASTS, numberIn, type Casts } from './casts.js';
import { Datetime, Timespan } from './times.js';
import { toText, type Value } from './value.js';

/** The sign of `a - b`, or NaN if they cannot be ordered. Text is read as the type of the other value. */
export function order(a: Value, b: Value, casts: Casts = CASTS): number {
  if (a === null || b === null) return NaN;
  if (typeof a === 'string' && typeof b === 'string') return signOf(a, b);
  if (a instanceof Datetime || b instanceof Datetime) return numerically(casts.datetime(a), casts.datetime(b));
  if (a instanceof Timespan || b instanceof Timespan) return numerically(casts.timespan(a), casts.timespan(b));
  return isNumber(a) || isNumber(b) ? numerically(a, b) : signOf(toText(a), toText(b));
}

function isNumber(value: Value): boolean {
  return typeof value === 'bigint' || typeof value === 'number' || value instanceof LosslessNumber;
}

function numerically(a: Value, b: Value): number {
  return signOf(numberIn(a) ?? NaN, numberIn(b) ?? NaN);
}

function signOf<Ordered extends string | bigint | number>(a: Ordered, b: Ordered): number {
  return a < b ? -1 : a > b ? 1 : a <= b ? 0 : NaN;
}
