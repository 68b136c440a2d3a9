// The config file's JSON Schema, for editors. It is made from the very schemas that validate the file.
import { z } from 'zod';
import { routeEntry, targetEntry } from '#pollard/delivery/entries';
import { pipelineEntry } from '#pollard/transform/pipelines/pipelines';
import { PROCESSORS } from '#pollard/transform/pipelines/processors/index';
import { TARGET_TYPES } from '#pollard/targets/index';
import { DATASOURCE_TYPES } from '#pollard/jobs/datasources/index';
import { jobEntry, stepEntry, taskEntry } from '#pollard/jobs/schema';
import { mapValues } from '#pollard/json/value';
import { DEVICE_TYPES } from '#pollard/sources/index';
import { alertEntry } from '#pollard/config/alerts';
import { eventLog, include } from '#pollard/config/sections';
import { storeEntry } from '#pollard/config/stores';
import { writtenDevice } from '#pollard/config/tenants';

const REFERENCE = { type: 'string', pattern: '^\\$(env|secret)?\\{' };

function schemaOf(type) {
  const { $schema: _, ...schema } = z.toJSONSchema(type, {
    io: 'input',
    unrepresentable: 'any',
    override({ jsonSchema: node }) {
      const aliases = Object.entries(node.properties ?? {}).flatMap(([key, field]) => (field.aliases ? key : []));
      node.required &&= node.required.filter((key) => !aliases.includes(key));
      // A reference can stand for a number or a boolean.
      if (!['number', 'integer', 'boolean'].includes(String(node.type))) return;
      node.anyOf = [{ type: node.type }, REFERENCE];
      delete node.type;
    },
  });
  return schema;
}

/** A list of entries whose `properties` depend on their `type`. */
function typedList(entry, types, only = {}) {
  const allOf = Object.entries(types).map(([name, { properties }]) => ({
    if: { properties: { type: { const: name } }, ...only },
    // oxlint-disable-next-line unicorn/no-thenable
    then: { properties: { properties: schemaOf(properties) } },
  }));
  return { type: 'array', items: { ...schemaOf(entry), allOf } };
}

export async function configSchema() {
  const types = await Promise.all(Object.entries(DEVICE_TYPES).map(async ([name, load]) => [name, await load()]));
  const processor = {
    type: ['object', 'string'],
    properties: mapValues(PROCESSORS, ({ options }) => schemaOf(options)),
    additionalProperties: false,
  };
  const pipeline = { allOf: [schemaOf(pipelineEntry), { properties: { processors: { items: processor } } }] };
  const datasources = await Promise.all(
    Object.entries(DATASOURCE_TYPES).map(async ([name, load]) => ({
      allOf: [{ properties: { type: { const: name } } }, schemaOf((await load()).fields)],
    })),
  );
  const inPlace = taskEntry.options.map((task) => z.strictObject({ ...task.shape, ...stepEntry.shape }));
  const step = z.union([stepEntry.required({ task: true }), ...inPlace]);
  // The tenants may give the properties that their device lacks.
  const hasTenants = { anyOf: [{ required: ['tenants'] }, { required: ['tenants_file'] }] };
  const devices = { $ref: '#/$defs/devices' };
  const properties = {
    include: schemaOf(z.union([z.string(), include])),
    devices,
    targets: typedList(targetEntry, TARGET_TYPES),
    routes: schemaOf(z.array(routeEntry)),
    pipelines: { type: 'array', items: pipeline },
    credentials: schemaOf(z.array(storeEntry)),
    event_log: schemaOf(eventLog),
    alerts: schemaOf(z.array(alertEntry)),
    datasources: { type: 'array', items: { anyOf: datasources } },
    tasks: schemaOf(z.array(taskEntry)),
    jobs: schemaOf(z.array(jobEntry.extend({ tasks: z.array(step) }))),
  };
  return {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    title: 'A Pollard config file',
    anyOf: [{ type: 'object', properties, additionalProperties: false }, devices],
    $defs: { devices: typedList(writtenDevice, Object.fromEntries(types), { not: hasTenants }) },
  };
}
