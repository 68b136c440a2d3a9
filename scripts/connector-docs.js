// The reference and the JSON Schema of connector files, by their paths in docs/. `npm run schema` writes them.
import { connectorSchema, kindSchemas } from './connector-schema.js';

const TYPES = { string: 'text', integer: 'number', boolean: 'true or false', object: 'map', array: 'list' };

const code = (value) => `\`${typeof value === 'string' ? value : JSON.stringify(value)}\``;

function valueOf(field) {
  const choices = field.enum ?? (field.const && [field.const]);
  if (choices) return choices.map(code).join(', ');
  if (field.oneOf) return 'map';
  return field.anyOf?.map(valueOf).join(' or ') ?? TYPES[field.type] ?? field.type ?? 'any';
}

function defaultOf(field, isRequired) {
  if (isRequired) return 'required';
  return [undefined, '""', '{}', '[]'].includes(JSON.stringify(field.default)) ? '' : code(field.default);
}

/** Keys inside a key are listed after it, unless that one has a section of its own. */
function rowsOf({ properties = {}, required = [] }, { prefix = '', sections = [], without = [] } = {}) {
  return Object.entries(properties).flatMap(([key, field]) => {
    if (without.includes(key)) return [];
    const aliases = field.aliases ? ` Also written ${field.aliases.map(code).join(', ')}.` : '';
    const name = sections.includes(key) ? `[${code(key)}](#${key})` : code(prefix + key);
    const cells = [
      name,
      valueOf(field),
      defaultOf(field, required.includes(key)),
      `${field.description ?? ''}${aliases}`,
    ];
    const inner = sections.includes(key)
      ? []
      : rowsOf(field.items ?? field, { prefix: `${prefix}${key}${field.items ? '[]' : ''}.` });
    const isTold = field.description && !(prefix && field.description.startsWith('Accepted'));
    return [...(isTold ? [`| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`] : []), ...inner];
  });
}

function table(schema, options) {
  const rows = rowsOf(schema, options);
  return rows.length === 0
    ? 'This type has no further keys.'
    : ['| Key | Value | Default | Meaning |', '|---|---|---|---|', ...rows].join('\n');
}

function reference() {
  const { RestApiPoller: poller, WebSocket: socket, ...others } = kindSchemas();
  const shared = Object.keys(others.Push.properties).filter((key) => !['request', 'response'].includes(key));
  const blocks = ['request', 'paging', 'response'];
  const ownOfSocket = Object.entries(socket.properties.request.properties).filter(
    ([key, field]) => field.description !== poller.properties.request.properties[key]?.description,
  );
  return [
    '# Connector file reference',
    'This page lists every key that Pollard reads in the `properties` of a connector. [Writing a connector](../how-to/writing-connectors.md) has examples, and [CCF connectors](ccf.md) explains how connectors run. `npm run schema` generates this page and [the JSON Schema](../connector.schema.json) from the code, so do not edit them by hand.',
    '## RestApiPoller',
    table(poller, { sections: ['auth', ...blocks] }),
    ...blocks.flatMap((key) => [`### ${key}`, table(poller.properties[key])]),
    '### auth',
    '`type` (or `AuthType`) is one of the following.',
    ...poller.properties.auth.oneOf.flatMap((auth) => [`#### ${auth.properties.type.const}`, table(auth)]),
    '## WebSocket',
    'A WebSocket connector has `auth`, `request`, `response` and `addOnAttributes`, as above. These keys of `request` apply only to WebSockets:',
    table({ ...socket.properties.request, properties: Object.fromEntries(ownOfSocket) }),
    ...['AmazonWebServicesS3', 'StorageAccountBlobContainer', 'GCP'].flatMap((kind) => [
      `## ${kind}`,
      table(others[kind], { without: shared }),
    ]),
    '## Push',
    'Pollard reads only `dcrConfig.streamName` and the switches of a Push connector. [Webhooks and Push](../how-to/webhooks.md#push-connectors) has the properties of its device.',
  ].join('\n\n');
}

export function connectorDocs() {
  return {
    'reference/connector-reference.md': `${reference()}\n`,
    'connector.schema.json': `${JSON.stringify(connectorSchema(), null, 2)}\n`,
  };
}
