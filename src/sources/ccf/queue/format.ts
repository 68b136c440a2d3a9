// How a queue's messages, and the objects that they name, are written.
import { z } from 'zod';
import type { Member } from '../../../json/members.js';
import { printJson, valueAt, type Key } from '../../../json/value.js';
import { ignored } from '../blocks/fields.js';
import { FORMAT_SPELLINGS, responseBlock, type ResponseBlock } from '../blocks/response.js';

export const objectFormat = z
  .enum([...responseBlock.shape.format.unwrap().options, 'parquet'])
  .meta({ spellings: FORMAT_SPELLINGS })
  .default('json')
  .describe('How the objects are written.');

export type ObjectFormat = Omit<ResponseBlock, 'format'> & { format: z.output<typeof objectFormat> };

export const knownByContent = ignored.describe('Not needed: gzip is known by its first bytes.');

export const addOnAttributes = z.record(z.string(), z.unknown()).default({}).describe('Fields to add to each event.');

export function membersOf(attributes: Record<string, unknown>): Member[] {
  return Object.entries(attributes).map(([key, value]) => [key, printJson(value)]);
}

/** A field of a message, if it is a text that is not empty. */
export function stringAt(value: unknown, ...path: Key[]): string | undefined {
  const found = valueAt(value, path);
  return typeof found === 'string' && found !== '' ? found : undefined;
}
