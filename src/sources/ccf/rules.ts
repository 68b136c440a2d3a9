// `dcr_file`: finds the data flows of each connector's stream in a file of data collection rules, and checks them.
import { resolve as resolvePath } from 'node:path';
import { z } from 'zod';
import type { Rule } from '../../transform/rule.js';
import { textOf } from '../../json/value.js';
import type { Column } from '../../kql/query.js';
import { compileTransform } from '../../kql/transform.js';
import { TYPE_NAMES } from '../../kql/values/value.js';
import { messageOf } from '../../model/failure.js';
import { optionalText } from '../../schema/fields.js';
import { Scope } from '../../schema/scope.js';
import { folded, lookUp, notKnown, textAt } from '../../schema/spelling.js';
import type { DeviceInput } from '../source.js';
import { streamOf } from './connector.js';
import { isExpression } from './file/arm/parse.js';
import { readDocument, type Document } from './file/document.js';
import type { Placeholders } from './file/placeholders.js';
import { quietly, resolve } from './file/resolve.js';
import type { Poller } from './file/resources.js';
import { resourcesIn } from './file/templates.js';

export const ruleSettings = z.object({
  dcr: z.unknown().optional().describe('The data collection rule as text. It shapes events into the rows of tables.'),
  dcr_file: z.string().optional().describe("The rule's file, or a solution's mainTemplate.json, in place of dcr."),
  geoip_file: optionalText.describe("A file in MaxMind's format, for the rule's geo_location()."),
});

/** One rule's share of a stream. */
interface Stream {
  name: string;
  flows: Document[];
  /** The rule's `properties`. */
  rule: Document;
}

/** One for each stream that `pollers` send to. Only those streams are checked. */
export function readRules(device: DeviceInput, pollers: Poller[], placeholders: Placeholders): Rule[] {
  const written = lookUp(device.properties, 'dcr') ?? undefined;
  const scope = device.scope.at('dcr').unnamed().about('property', 'dcr_file');
  const document = written === undefined ? undefined : readDocument(textOf(written), placeholders, scope);
  const streams = document ? streamsIn(document, placeholders) : [];
  if (document && streams.length === 0) {
    document.scope.error('holds no data collection rule: no resource with dataFlows that name a stream.');
    return [];
  }

  const senders = new Map<Stream, Poller[]>();
  const unshaped: Rule[] = [];
  const known = [...new Set(streams.map(({ name }) => name))];
  for (const poller of pollers) {
    const name = streamOf(poller.properties, placeholders);
    const taken = name === undefined ? (known.length === 1 ? known[0] : undefined) : streamAmong(known, name);
    // A connector sends to one rule. Where a solution has several that take its stream, the first counts.
    const stream = streams.find((each) => each.name === taken);
    if (stream) senders.set(stream, [...(senders.get(stream) ?? []), poller]);
    else if (name !== undefined && isBuiltIn(name)) unshaped.push(tableOnly(poller, name, placeholders));
    else document?.scope.error(noStream(poller.name, name, known));
  }
  const geoPath = textAt(device.properties, 'geoip_file');
  const geoFile = geoPath === '' ? undefined : resolvePath(device.baseDir, geoPath);
  const shaped = Array.from(senders, ([stream, own]) => ({
    connectors: own.map(({ name }) => name),
    added: own.flatMap(({ properties }) => Object.keys(lookUp(properties, 'addOnAttributes') ?? {})),
    ...checked(stream, placeholders, geoFile),
  }));
  return [...shaped, ...unshaped];
}

/** The names of the streams that each rule of the device takes. `readRules` reports what is wrong with the rules. */
export function streamsByRule({ properties }: DeviceInput, placeholders: Placeholders): string[][] {
  const written = lookUp(properties, 'dcr') ?? undefined;
  const document = written === undefined ? undefined : readDocument(textOf(written), placeholders, Scope.root());
  const streams = document ? streamsIn(document, placeholders) : [];
  return [...new Set(streams.map(({ rule }) => rule))].map((rule) =>
    streams.filter((stream) => stream.rule === rule).map(({ name }) => name),
  );
}

/** The mapping of such a stream to its table's columns lies inside Azure, and in no file. */
export function isBuiltIn(stream: string): boolean {
  return /^SENTINEL_/i.test(stream);
}

/** The one of a rule's streams that a connector means. It writes `Microsoft-AWSVPCFlow` as `AWS_VPC_FLOW`, or with `SENTINEL_`. */
export function streamAmong(streams: string[], stream: string): string | undefined {
  const bare = (name: string): string => folded(name).replace(/^microsoft-|^sentinel_|_|logs$/g, '');
  return (
    streams.find((each) => folded(each) === folded(stream)) ??
    streams.find((each) => /^Microsoft-/i.test(each) && bare(each) === bare(stream))
  );
}

/** Leaves events as they are, and names their table. */
function tableOnly({ name, properties }: Poller, stream: string, placeholders: Placeholders): Rule {
  const tables = ['destinationTable', 'dataType'].map((key) => quietly(lookUp(properties, key), placeholders));
  return {
    connectors: [name],
    flows: [{ table: tables.find((each) => /^\w+$/.test(each)) ?? stream, query: 'source' }],
  };
}

function noStream(connector: string, stream: string | undefined, known: string[]): string {
  if (stream !== undefined)
    return `has no flow for the connector "${connector}": its stream ${notKnown(stream, known)}`;
  const choice = `Give it a dcrConfig.streamName, which is one of: ${known.join(', ')}.`;
  return `has several streams, and the connector "${connector}" names none. ${choice}`;
}

function part({ value, scope }: Document, key: string): Document {
  return { value: lookUp(value, key), scope: scope.at(key) };
}

function itemsOf({ value, scope }: Document): Document[] {
  return [value ?? []].flat().map((item: unknown, index) => ({ value: item, scope: scope.at(index) }));
}

function filled({ value, scope }: Document, placeholders: Placeholders): string {
  return textOf(resolve(value ?? '', placeholders, scope) ?? '').trim();
}

function streamsIn(document: Document, placeholders: Placeholders): Stream[] {
  return resourcesIn(document, placeholders).flatMap((resource) => {
    // Azure's CLI prints a rule without the `properties` around it.
    const { value, scope } = lookUp(resource.value, 'dataFlows') ? resource : part(resource, 'properties');
    const rule = { value, scope: scope.unnamed() };
    const flows = itemsOf(part(rule, 'dataFlows'));
    if (flows.length === 0) return [];
    for (const [name, each] of Object.entries(lookUp(resource.value, 'variables') ?? {}))
      placeholders.setDefault(name, each);
    const streams = new Map<string, Stream>();
    for (const flow of flows) {
      const names = itemsOf(part(flow, 'streams')).map((item) => quietly(item.value, placeholders));
      for (const name of new Set(names)) {
        if (!streams.has(folded(name))) streams.set(folded(name), { name, flows: [], rule });
        streams.get(folded(name))!.flows.push(flow);
      }
    }
    return [...streams.values()];
  });
}

function checked(stream: Stream, placeholders: Placeholders, geoFile?: string): Omit<Rule, 'connectors'> {
  const columns = columnsOf(stream, placeholders);
  const flows = stream.flows.map((flow) => {
    const output = filled(part(flow, 'outputStream'), placeholders) || stream.name;
    const transform = part(flow, 'transformKql');
    const query = queryIn(transform, placeholders) || 'source';
    if (lookUp(flow.value, 'transform'))
      flow.scope.at('transform').error('names a list of processors, which is not supported. Use transformKql.');
    try {
      for (const warning of compileTransform({ query, columns, geoFile }).warnings)
        transform.scope.warn(`at ${warning}`);
    } catch (error) {
      transform.scope.error(`is KQL that cannot be run: ${messageOf(error)}`);
    }
    return { table: output.replace(/^(Custom|Microsoft)-(?=.)/i, ''), query };
  });
  return { columns, flows, geoFile };
}

/** Double braces may also be the query's own, as in a string that holds JSON. */
function queryIn(transform: Document, placeholders: Placeholders): string {
  const text = textOf(transform.value ?? '');
  return isExpression(text) ? filled(transform, placeholders) : placeholders.fill(text, Scope.root()).trim();
}

function columnsOf({ name: stream, rule }: Stream, placeholders: Placeholders): Column[] | undefined {
  const declarations = part(rule, 'streamDeclarations');
  const key = Object.keys(declarations.value ?? {}).find(
    (each) => folded(quietly(each, placeholders)) === folded(stream),
  );
  if (key === undefined) {
    // Azure knows the columns of its own streams.
    if (/^Custom-/i.test(stream)) declarations.scope.warn(`lacks the stream "${stream}", so every field is a column.`);
    return undefined;
  }
  const list = part(part(declarations, key), 'columns');
  const columns = itemsOf(
    typeof list.value === 'string' ? { ...list, value: resolve(list.value, placeholders, list.scope) } : list,
  );
  if (columns.length === 0) list.scope.error('is empty, so nothing of an event would be left.');
  return columns.flatMap((column) => {
    const name = textOf(lookUp(column.value, 'name') ?? '');
    const written = textOf(lookUp(column.value, 'type') ?? '');
    const type = TYPE_NAMES.get(folded(written));
    if (name === '') return column.scope.at('name').error('is missing.') ?? [];
    if (!type) column.scope.at('type').error(notKnown(written, [...TYPE_NAMES.keys()]));
    return { name, type: type ?? 'dynamic' };
  });
}
