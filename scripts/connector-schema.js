// A connector file as JSON Schema, made from the very schemas that read it. The reference is made from this in turn.
import { z } from 'zod';
import { mapValues } from '#pollard/json/value';
import { blobBlock } from '#pollard/sources/ccf/blob/connector';
import { stepBlock } from '#pollard/sources/ccf/blocks/step';
import { pubSubBlock } from '#pollard/sources/ccf/pubsub/connector';
import { s3Block } from '#pollard/sources/ccf/s3/block';
import { socketBlock } from '#pollard/sources/ccf/socket/block';

const FOR_SENTINEL = z.unknown().optional().describe('Only Sentinel reads it.');
const SWITCH = z.boolean().optional();

/** What every kind has. These are read before the rest. */
const common = {
  isActive: SWITCH.describe('False switches the connector off.'),
  disabled: SWITCH.describe('True switches it off.'),
  dcrConfig: z
    .looseObject({ streamName: z.string().optional().describe('Its stream in the data collection rule.') })
    .optional(),
  connectorDefinitionName: FOR_SENTINEL,
  dataType: FOR_SENTINEL,
  checkConnectivityRequest: FOR_SENTINEL,
};

const { shape } = stepBlock;
const poller = stepBlock.extend({
  auth: shape.auth.describe("How to sign in. By default, the device's `ccf_auth`, or the step's before it."),
  request: shape.request.describe('The request for the first page.'),
  paging: shape.paging.describe('How to get the later pages.'),
  response: shape.response.describe('How to read an answer.'),
  addOnAttributes: shape.addOnAttributes.describe('Fields to add to each event.'),
  shouldJoinNestedData: shape.shouldJoinNestedData.describe("Keep the parent's record, and add this step's to it."),
  joinedDataStepName: shape.joinedDataStepName.describe("The key under which it is added. By default, the step's id."),
  stepInfo: shape.stepInfo.describe(
    'The steps to call for each record: `stepId` names one, and `stepPlaceholdersParsingKql` makes its `$columns$`.',
  ),
  stepCollectorConfigs: shape.stepCollectorConfigs.describe('The steps by id. Each has the keys of this table.'),
  extra: shape.extra.describe(
    'With `nestedTransformName`, a record that finds nothing to join is left out. `transformName` runs only in Sentinel.',
  ),
});

const unread = (...keys) => Object.fromEntries(keys.map((key) => [key, FOR_SENTINEL]));

const BLOCKS = {
  RestApiPoller: poller,
  AmazonWebServicesS3: s3Block,
  WebSocket: socketBlock.in,
  Push: z.object(unread('auth', 'request', 'response')),
  GCP: pubSubBlock.extend(unread('auth')),
  StorageAccountBlobContainer: blobBlock.extend({ ...unread('auth'), request: blobBlock.shape.request.loose() }),
};

/** The keys of each kind's `properties`, in their usual spelling. */
export function kindSchemas() {
  return mapValues(BLOCKS, (block) => {
    const { $schema: _, ...schema } = z.toJSONSchema(block.extend(common), { io: 'input', unrepresentable: 'any' });
    return schema;
  });
}

export function connectorSchema() {
  const kinds = kindSchemas();
  const resource = {
    type: 'object',
    properties: {
      name: { type: 'string', description: 'Its last segment names the connector.' },
      kind: { type: 'string', examples: Object.keys(kinds) },
    },
    allOf: Object.entries(kinds).map(([kind, schema]) => ({
      if: { properties: { kind: { pattern: anyOf([kind]) } }, required: ['kind'] },
      // oxlint-disable-next-line unicorn/no-thenable
      then: { properties: { properties: asWritten(schema) } },
    })),
  };
  const one = { $ref: '#/$defs/resource' };
  return {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    title: 'A connector file, as Pollard reads it',
    anyOf: [one, { type: 'array', items: one }],
    $defs: { resource },
  };
}

const PLACEHOLDER = String.raw`\{\{|^\s*\[`;

/** Takes what Pollard takes: any letter case, other names for a key, numbers as text, and placeholders for any value. */
function asWritten(node) {
  const { type, properties, items, description } = node;
  const choices = node.enum ?? (node.const === undefined ? undefined : [node.const]);
  const told = { description, default: node.default };
  const orText = (own, ...patterns) => ({
    ...told,
    anyOf: [own, { type: 'string', pattern: [...patterns, PLACEHOLDER].join('|') }],
  });
  const options = node.oneOf ?? node.anyOf;
  if (options) return { ...told, anyOf: options.map(asWritten) };
  if (choices) return orText({ enum: choices }, anyOf([...choices, ...Object.keys(node.spellings ?? {}), '']));
  if (type === 'boolean') return orText({ type }, anyOf(['true', 'false', '']));
  if (type === 'number' || type === 'integer') return orText({ type }, String.raw`^[-\d.\s]*$`);
  if (items) return { ...told, anyOf: [{ type, items: asWritten(items) }, asWritten(items)] };
  if (!properties) return { ...told, type: type && [type, ...(type === 'object' ? ['string'] : ['number']), 'null'] };

  const namesOf = (key) => [key, ...(properties[key].aliases ?? [])];
  const present = (key) => ({
    anyOf: [{ required: [key] }, { not: { propertyNames: { not: { pattern: anyOf(namesOf(key)) } } } }],
  });
  return {
    ...told,
    type,
    properties: mapValues(properties, asWritten),
    ...(node.additionalProperties === undefined && {
      propertyNames: { pattern: anyOf(Object.keys(properties).flatMap(namesOf)) },
    }),
    ...(node.required && { allOf: node.required.map(present) }),
  };
}

/** Patterns in JSON Schema have no flag to ignore case. */
function anyOf(words) {
  const caseless = (word) => word.replace(/[a-z]/gi, (letter) => `[${letter.toUpperCase()}${letter.toLowerCase()}]`);
  return String.raw`^\s*(${words.map(caseless).join('|')})\s*$`;
}
