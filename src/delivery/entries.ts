// The entries of the config file's `targets` and `routes`.
import { z } from 'zod';
import { name, requiredText } from '../schema/fields.js';
import { condition } from '../transform/pipelines/condition.js';
import { TARGET_TYPES } from '../targets/index.js';

/** Names, each bare or as `{name: x}`. */
export const references = z.array(
  z.union([requiredText, z.strictObject({ name: requiredText }).transform((each) => each.name)]),
);

const common = {
  name,
  description: z.string().optional(),
  status: z.boolean().default(true).describe('False switches it off.'),
  pipelines: references.default([]).describe('Pipelines to run, in order.'),
};

export const targetEntry = z.strictObject({
  ...common,
  type: z.enum(Object.keys(TARGET_TYPES) as (keyof typeof TARGET_TYPES)[]),
  raw: z.boolean().default(false).describe('Get events that have skipped the data collection rule.'),
  properties: z.unknown().optional(),
});

export const routeEntry = z.strictObject({
  ...common,
  devices: references.default([]).describe('Device names, in which * stands for any text. By default, all.'),
  tenants: references.default([]).describe('Tenant names, in which * stands for any text. By default, any or none.'),
  if: condition.optional(),
  targets: references.default([]),
});
