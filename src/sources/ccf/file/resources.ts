// Finds the pollers among a file's resources, and names them.
import { fingerprint } from '../../../json/digest.js';
import { isObject, mapStrings, mapValues, textOf, type JsonObject } from '../../../json/value.js';
import { Scope } from '../../../schema/scope.js';
import { folded, lookUp, withoutKeys } from '../../../schema/spelling.js';
import { withDeploymentInputs } from './arm/deployment.js';
import { FUNCTIONS } from './arm/functions.js';
import { isExpression } from './arm/parse.js';
import type { Document } from './document.js';
import { placeholderNames, type Placeholders } from './placeholders.js';
import { evaluate, resolve } from './resolve.js';
import { resourcesIn, typeOf } from './templates.js';

export const KINDS = [
  'RestApiPoller',
  'AmazonWebServicesS3',
  'WebSocket',
  'Push',
  'GCP',
  'StorageAccountBlobContainer',
] as const;
export type Kind = (typeof KINDS)[number];

/** Blocks that a file keeps of the poller that it was copied from, or that name Sentinel's own identity. */
const UNREAD: Partial<Record<Kind, string[]>> = {
  AmazonWebServicesS3: ['auth', 'request', 'paging', 'response'],
  Push: ['auth', 'request', 'paging', 'response', 'addonattributes'],
  GCP: ['auth', 'paging', 'response'],
  StorageAccountBlobContainer: ['auth', 'paging'],
};

/** Hashes keep names apart in a workspace. Here they would only make them hard to read. */
const NAME_FUNCTIONS = { ...FUNCTIONS, uniquestring: () => '', guid: () => '', newguid: () => '' };

export interface Poller {
  kind: Kind;
  name: string;
  /** Where its name holds a placeholder: names it whatever the value is. */
  template?: string;
  /** Its `properties`, still with their placeholders. */
  properties: JsonObject;
  /** The resource's own switches. */
  switches: { condition?: unknown; disabled?: unknown };
  scope: Scope;
}

export function pollersIn(document: Document, placeholders: Placeholders): Poller[] {
  const resources = resourcesIn(document, placeholders);
  const pollers: Poller[] = [];
  const otherKinds = new Set<string>();
  for (const [index, { value: resource, scope }] of resources.entries()) {
    const properties = lookUp(resource, 'properties');
    const writtenKind = textOf(lookUp(resource, 'kind') ?? '');
    const kind = writtenKind === '' ? 'RestApiPoller' : KINDS.find((known) => folded(known) === folded(writtenKind));
    const request = lookUp(properties, 'request');
    if (!kind) {
      if (['', 'dataconnectors'].includes(typeOf(resource))) otherKinds.add(writtenKind);
      if (request || lookUp(properties, 'dcrConfig'))
        scope.warn(`is of the kind "${writtenKind}", which Pollard cannot run, and is skipped.`);
    } else if (isObject(properties) && (request || writtenKind !== '')) {
      const written = writtenName(resource, placeholders);
      let name = freeName(written, request, pollers);
      if (name === undefined) {
        name = `${written || 'connector'}-${index + 1}`;
        const warning = `has no name of its own, so its cursor is kept by its position, as "${name}". Moving it in the array would lose that.`;
        if (resources.length > 1) scope.warn(warning);
      }
      const switches = { condition: lookUp(resource, 'condition'), disabled: lookUp(resource, 'disabled') };
      const template = templateOf(resource, pollers);
      pollers.push({
        kind,
        name,
        template,
        properties: mapStrings(readPart(kind, properties), withDeploymentInputs) as JsonObject,
        switches,
        scope: scope.at('properties').about('connector', name),
      });
    }
  }
  if (pollers.length === 0) {
    const found = otherKinds.size > 0 ? ` It holds only: ${[...otherKinds].join(', ')}.` : '';
    document.scope.error(`has nothing to poll: no resource of the kinds ${KINDS.join(', ')}.${found}`);
  }
  return pollers;
}

function readPart(kind: Kind, properties: JsonObject): JsonObject {
  const read = withoutKeys(properties, UNREAD[kind] ?? []);
  if (kind !== 'StorageAccountBlobContainer') return read;
  return mapValues(read, (block, name) => {
    if (folded(name) !== 'request' || !isObject(block)) return block;
    // These only tell Sentinel where to set up Event Grid.
    return Object.fromEntries(Object.entries(block).filter(([key]) => !folded(key).startsWith('storageaccount')));
  });
}

function writtenName(resource: unknown, placeholders: Placeholders): string {
  const written = textOf(lookUp(resource, 'name') ?? '');
  const readable = written.replace(/uniqueString\('([^']*)'\)/gi, "'-$1'");
  const filled = isExpression(written)
    ? evaluate(readable, placeholders, Scope.root(), { functions: NAME_FUNCTIONS }) ||
      lookUp(lookUp(resource, 'properties'), 'dataType')
    : placeholders.fill(written.split('/').at(-1)!, Scope.root());
  return textOf(filled ?? '')
    .split('/')
    .at(-1)!
    .replace(/[_-]?\{\{.*?\}\}/g, '')
    .replace(/^[\s_-]+|[\s_-]+$/g, '');
}

/** Pollers whose names are written alike are told apart by their order. */
function templateOf(resource: unknown, earlier: Poller[]): string | undefined {
  const written = textOf(lookUp(resource, 'name') ?? '');
  if (placeholderNames(written).length === 0) return undefined;
  const mark = fingerprint(written);
  return `${mark}.${earlier.filter(({ template }) => template?.startsWith(mark)).length}`;
}

/** A name that is taken gets the end of the poller's endpoint added. */
function freeName(name: string, request: unknown, earlier: Poller[]): string | undefined {
  const segments =
    textOf(lookUp(request, 'apiEndpoint') ?? '')
      .split('?')[0]!
      .match(/(?<=[^/]\/)[\w-]+/g) ?? [];
  const candidates = name === '' ? [] : [name, [name, ...segments.slice(-2)].join('-')];
  return candidates.find((candidate) => earlier.every((other) => other.name !== candidate));
}

export function isDisabled({ properties, switches, scope }: Poller, placeholders: Placeholders): boolean {
  const says = (value: unknown, key: string): string => folded(textOf(resolve(value, placeholders, scope.at(key))));
  return (
    says(lookUp(properties, 'disabled') ?? switches.disabled, 'disabled') === 'true' ||
    says(lookUp(properties, 'isActive'), 'isActive') === 'false' ||
    says(switches.condition, 'condition') === 'false'
  );
}
