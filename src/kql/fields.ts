// How a field of an event becomes the value of a declared column.
import { bytesOf } from '../json/byte-text.js';
import { compact } from '../json/scan.js';
import type { JsonView } from '../json/view.js';
import { CASTS, numberIn } from './values/casts.js';
import { emptyOf, fromView, isEmpty, type Type, type Value } from './values/value.js';

/** Gives `undefined` for a value that does not convert. An absent field, a null and empty text are simply empty. */
export function readField(view: JsonView | undefined, type: Type): Value | undefined {
  if (!view || view.type === 'null') return emptyOf(type);
  if (type === 'string')
    return view.type === 'object' || view.type === 'array' ? compact(bytesOf(view.json)).toString() : view.text;
  const value = fromView(view);
  if (type === 'dynamic') return value;
  if (isEmpty(value)) return null;
  // A cast would cut off a fraction, or take a Unix time for ticks since the year 1.
  if ((type === 'int' || type === 'long') && !Number.isInteger(Number(numberIn(value)))) return undefined;
  if (type === 'datetime' && typeof value !== 'string') return undefined;
  return CASTS[type](value) ?? undefined;
}
