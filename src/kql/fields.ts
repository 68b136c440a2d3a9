// How a field of an event becomes the value of a declared column.
import type { JsonNode } from '../json/node.js';
import { compact } from '../json/scan.js';
import { CASTS, numberIn } from './values/casts.js';
import { emptyOf, fromNode, isEmpty, type Type, type Value } from './values/value.js';

/** Gives `undefined` for a value that does not convert. An absent field, a null and empty text are simply empty. */
export function readField(node: JsonNode | undefined, type: Type): Value | undefined {
  if (!node || node.type === 'null') return emptyOf(type);
  if (type === 'string')
    return node.type === 'object' || node.type === 'array' ? compact(node.line).toString() : node.text;
  const value = fromNode(node);
  if (type === 'dynamic') return value;
  if (isEmpty(value)) return null;
  // A cast would cut off a fraction, or take a Unix time for ticks since the year 1.
  if ((type === 'int' || type === 'long') && !Number.isInteger(Number(numberIn(value)))) return undefined;
  if (type === 'datetime' && typeof value !== 'string') return undefined;
  return CASTS[type](value) ?? undefined;
}
