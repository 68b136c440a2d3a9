// The `tasks` and `jobs` of a config file.
import { z } from 'zod';
import { cronPattern, timezone } from '../schema/cron.js';
import { name, requiredText } from '../schema/fields.js';
import { labels } from './datasources/datasource.js';

const MAX_TASKS = 100;

const taskName = requiredText.max(200);

const heading = { name: taskName.optional(), ...labels };

const type = <Name extends string>(literal: Name): z.ZodLiteral<Name> =>
  z.literal(literal).meta({ aliases: ['tasktype'] });

const variable = z
  .string()
  .trim()
  .regex(/^\p{L}[\p{L}\p{N}_-]*$/u, 'must begin with a letter, and hold only letters, digits, "_" and "-".')
  .refine((text) => !(text in {}), 'is a reserved word. Choose another name.');

const endpointtype = z.enum(['item', 'user', 'option', 'event', 'role']).default('item');

const reader = z.strictObject({
  type: type('reader'),
  ...heading,
  datasource: name,
  datasourcetype: z.enum(['rest', 'sql', 'ldap', 'file']).optional(),
  query: z.string().default('').describe('A path, a SELECT statement or an LDAP filter.'),
  outvariable: variable,
  loop: z.boolean().optional().describe('Read once for each record of loopvariable, whose fields fill #tokens#.'),
  loopvariable: variable.optional(),
  loopsleep: z.number().min(0).max(3_600_000).default(0).describe('Milliseconds between the reads of a loop.'),
});

const transform = z.strictObject({
  type: type('transform'),
  ...heading,
  endpointtype: endpointtype.describe('Accepted, and not needed: the index task decides.'),
  invariable: variable,
  mapping: z.unknown().describe('The object to make of each record, with #tokens# for its fields.'),
  outvariable: variable,
});

const index = z.strictObject({
  type: type('index'),
  ...heading,
  endpointtype,
  target: name.optional().describe('By default, the only target, or else the only elastic one.'),
  indexmethod: z.enum(['POST', 'PUT', 'PATCH']).default('PUT').describe('POST replaces, PUT upserts, PATCH updates.'),
  invariable: variable,
  alwaysupdate: z.boolean().default(false).describe('Send unchanged objects too.'),
});

const script = z.strictObject({
  type: type('script'),
  ...heading,
  scriptsource: z.enum(['inline', 'file']).default('inline'),
  script: z.string().min(1).describe('The code, or the path of its file.'),
  language: z
    .enum(['powershell', 'node'])
    .meta({ spellings: { pwsh: 'powershell', javascript: 'node', js: 'node' } })
    .optional()
    .describe('By default PowerShell, unless the file is a .js or .mjs.'),
  invariable: z.array(variable).optional().describe('The variables that it gets. By default, all.'),
  outvariable: z.array(variable).optional().describe('The variables that it hands back. By default, those it got.'),
  timeout: z.number().positive().max(86_400).default(300).describe('Seconds.'),
});

const purge = z.strictObject({
  type: type('purge'),
  ...heading,
  endpointtype,
  target: name.optional().describe('By default, the only elastic target.'),
  query: requiredText.describe('`query=` and a URL-encoded query string, or the query string as it is.'),
});

export const taskEntry = z.discriminatedUnion('type', [reader, transform, index, script, purge]);

export type Task = z.output<typeof taskEntry>;

export type TaskOf<Type extends Task['type']> = Extract<Task, { type: Type }>;

/** A task's place in a job. The other keys are the task itself, or what differs from the one that `task` names. */
export const stepEntry = z.looseObject({
  order: z.number().int(),
  required: z.boolean().default(true).describe('Whether its failure ends the run.'),
  task: taskName.optional(),
});

export const jobEntry = z.strictObject({
  key: name,
  name: z.string().optional(),
  ...labels,
  role: z.array(requiredText).default([]).describe('An API token needs one of these to run the job.'),
  cron: cronPattern.optional(),
  timezone: timezone.default('UTC'),
  tasks: z.array(z.unknown()).min(1).max(MAX_TASKS),
});
