// Invented solutions with the traits of published ones. Each is imported, filled in, and polled against a mock.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { parse } from 'yaml';
import { describeUnconverted, ruleFor, tablesOf } from '#pollard/transform/rule';
import { fromByteText } from '#pollard/json/byte-text';
import { JsonView } from '#pollard/json/view';
import { sourceRow } from '#pollard/kql/transform';
import { catalogOf } from '#pollard/sources/ccf/import/catalog';
import { printConfig } from '#pollard/sources/ccf/import/config';
import { importSolution } from '#pollard/sources/ccf/import/index';
import { numbered, reply, serve, span } from '../support/api.js';
import { ccfDevice, poller, SINCE_UNTIL } from '../support/configs.js';
import { engine, load } from '../support/engine.js';
import { queueOf } from '../support/queue.js';

const filesOf = (...resources) =>
  resources.map((value, index) => ({ path: `acme/${index}.json`, text: JSON.stringify(value) }));

const ruleOf = (stream, columns, transformKql) => ({
  type: 'Microsoft.Insights/dataCollectionRules',
  properties: {
    streamDeclarations: columns && { [stream]: { columns: columns.map((name) => ({ name, type: 'dynamic' })) } },
    dataFlows: [{ streams: [stream], transformKql }],
  },
});

const dropdown = (name, keys, defaultValue) => {
  const parameters = { name, label: name, defaultValue, options: keys.map((key) => ({ key, text: key })) };
  const instructionSteps = [{ instructions: [{ type: 'Dropdown', parameters }] }];
  return {
    type: 'Microsoft.SecurityInsights/dataConnectorDefinitions',
    properties: { connectorUiConfig: { instructionSteps } },
  };
};

const queue = (streamName, more) => ({
  name: 'logs',
  kind: 'AmazonWebServicesS3',
  properties: { sqsUrls: ['{{queueUrl}}'], dcrConfig: { streamName }, ...more },
});

/** Runs what `import` writes for the resources, with `values` in its blanks. */
async function imported(t, resources, values) {
  const files = filesOf(...resources);
  const { devices, problems } = importSolution(files);
  const text = printConfig(devices, []);
  const config = parse(text);
  const { properties } = config.devices[0];
  const written = { ...properties };
  for (const name of Object.keys(values)) assert.ok(name in properties, `${name} is no blank in ${text}`);
  Object.assign(properties, values);
  const running = await engine(t, config, Object.fromEntries(files.map((file) => [file.path, file.text])));
  const [{ name }] = running.device.connectors;
  const unconverted = {};
  const onUnconverted = ({ name: column, type }) => (unconverted[`${column} (${type})`] = 1);
  const rowsOf = (lines) =>
    tablesOf(ruleFor(name, running.device.routing.flow.rules)).flatMap((flows) =>
      lines.flatMap((line) =>
        flows
          .rowsOf(sourceRow(JsonView.parse(line)), { onUnconverted })
          .map((row) => [flows.table, JSON.parse(fromByteText(row))]),
      ),
    );
  return { ...running, text, written, rowsOf, unconverted, told: problems.map(({ message }) => message).join('\n') };
}

async function assertWhole(poll, total) {
  const { ids, failure, doubt } = await poll();
  assert.deepEqual([failure, doubt, ids], [undefined, undefined, span(0, total)]);
}

/** The ids below 7, three to a page. */
function pageAt(from = 0) {
  const to = Math.min(Number(from) + 3, 7);
  return { events: numbered(Number(from), to), next: to < 7 ? String(to) : null };
}

test('a has-next flag that is a link, beside a token', async (t) => {
  const api = await serve(t, ({ query }) => {
    const { events, next } = pageAt(query.after);
    return { events, more: { after: next, link: next && `${api.url}/log?after=${next}` } };
  });
  const paging = {
    pagingType: 'NextPageToken',
    nextPageParaName: 'after',
    nextPageTokenJsonPath: '$.more.after',
    hasNextFlagJsonPath: '$.more.link',
  };
  const { poll, written } = await imported(t, [poller('{{site}}/log', { request: SINCE_UNTIL, paging })], {
    site: api.url,
  });
  await assertWhole(poll, 7);
  assert.deepEqual(
    [written.dedupe, written.poll_interval, written.ingestion_delay, 'lookback' in written],
    [true, 300, 120, false],
  );
});

test("a window from a drop-down, and a next page's URL where a token is expected", async (t) => {
  const api = await serve(t, ({ query }) => {
    const { events, next } = pageAt(query.cursor);
    return { events, next: next && `${api.url}/log?cursor=${next}` };
  });
  const file = poller('{{site}}/log', {
    request: { ...SINCE_UNTIL, queryWindowInMin: "[[first(parameters('minutes'))]" },
    paging: {
      pagingType: 'NextPageUrl',
      nextPageUrl: '{{site}}/log',
      nextPageParaName: 'next',
      nextPageTokenJsonPath: '$.next',
      hasNextFlagJsonPath: '$.next',
    },
  });
  const resources = [file, dropdown('minutes', ['20', '45'], '45')];
  const { poll, written } = await imported(t, resources, { site: api.url });
  assert.deepEqual([written.minutes, written.poll_interval], ['45', 45 * 60]);
  await assertWhole(poll, 7);
  for (const minutes of [20, '20', ['20']]) {
    const { device } = await imported(t, resources, { site: api.url, minutes });
    assert.equal(device.connectors[0].schedule.windowMs, 20 * 60_000);
  }
});

test('a parameter that its template declares as a list is searched by whole items', async (t) => {
  const feed = (name) => ({
    ...poller('http://127.0.0.1/', { name }),
    condition: `[contains(parameters('feeds'), '${name}')]`,
  });
  const template = { parameters: { feeds: { type: 'array' } }, resources: ['log', 'login', 'alert'].map(feed) };
  const { device } = await engine(t, ccfDevice(template, { feeds: 'login, alert' }));
  assert.deepEqual(device.disabled, ['log']);
});

test('a statement whose answer is the event, runs a while, and links to its other parts', async (t) => {
  const api = await serve(t, ({ query }) => {
    const handle = { handle: `h${api.calls.length}`, statusUrl: '/statements/h' };
    if (api.calls.length === 1) return reply(202, { ...handle, message: 'It is still running.' });
    const part = Number(query.part ?? 0);
    const link = part < 2 && { link: `</statements/h?part=${part + 1}>; rel="next"` };
    return reply(200, { ...(part === 0 && handle), data: [[2 * part], [2 * part + 1]] }, link);
  });
  const file = poller("[[concat(parameters('site'), '/statements')]", {
    request: {
      httpMethod: 'POST',
      queryParametersTemplate: "{'from': '{_QueryWindowStartTime}', 'to': '{_QueryWindowEndTime}'}",
    },
    response: { eventsJsonPaths: ['$'] },
    paging: { pagingType: 'LinkHeader', linkHeaderTokenJsonPath: "[[concat(parameters('site'), '$.statusUrl')]" },
  });
  const { poll } = await imported(t, [file], { site: api.url });
  const first = await poll();
  const events = first.failure ? [...first.events, ...(await poll()).events] : first.events;
  assert.deepEqual(events.flatMap(({ data }) => data).flat(), span(0, 6));
});

test('a login header that is written as a formula, and a token in the body of a POST', async (t) => {
  const api = await serve(t, ({ path, headers, body }) => {
    if (path === '/log')
      return headers.authorization === 'Bearer issued' ? pageAt(JSON.parse(body).anchor) : reply(401);
    return headers.authorization === `Basic ${btoa('app:invented')}` ? { access_token: 'issued' } : reply(401);
  });
  const auth = {
    type: 'OAuth2',
    ClientId: '{{id}}',
    ClientSecret: '{{secret}}',
    TokenEndpoint: '{{site}}/token',
    TokenEndpointHeaders: { AUTHORIZATION: 'Basic {{encode(id:secret)}}' },
    IsClientSecretInHeader: true,
  };
  const file = poller('{{site}}/log', {
    auth,
    request: {
      httpMethod: 'POST',
      isPostPayloadJson: true,
      queryParametersTemplate: '{"from":"{_QueryWindowStartTime}"}',
    },
    paging: { pagingType: 'NextPageToken', nextPageParaName: 'anchor', nextPageTokenJsonPath: '$.next' },
  });
  const { poll, told } = await imported(t, [file], { site: api.url, id: 'app', secret: 'invented' });
  assert.match(told, /\{\{encode\(id:secret\)\}\}.*computed header is sent/);
  await assertWhole(poll, 7);
});

test('double braces that would be sent as they are are refused, unless a value holds them', async (t) => {
  const errorsWith = async (filter, values) =>
    (await load(t, ccfDevice(poller('http://127.0.0.1/', { request: { queryParameters: { filter } } }), values)))
      .errors;
  assert.match((await errorsWith('org:{{lower(org)}}')).join(), /queryParameters\.filter holds \{\{lower\(org\)\}\}/);
  assert.deepEqual(await errorsWith('{{text}}', { text: '{{lower(org)}}' }), []);
  assert.deepEqual(await errorsWith("[[format('{{ a b }} {0}', 1)]"), []);
});

test('a daily feed that takes one date is read in windows of a day', async (t) => {
  const api = await serve(t, ({ body }) => `{"id":0,"day":"${JSON.parse(body).day}"}\n{"id":1}\n`);
  const request = {
    httpMethod: 'POST',
    queryWindowInMin: 1440,
    queryTimeFormat: 'yyyy-MM-dd',
    queryParametersTemplate: "{ 'day': '{_QueryWindowStartTime}' }",
  };
  const file = poller('{{site}}/feed', { request, response: { eventsJsonPaths: ['$'] } });
  const { poll } = await imported(t, [file], { site: api.url });
  await assertWhole(poll, 2);
});

test("the subscription's tenant is a blank, and a header leads to further pages of links", async (t) => {
  const api = await serve(t, ({ path, query }) => {
    if (path.startsWith('/blob/')) return [{ id: Number(path.slice('/blob/'.length)) }];
    if (path !== '/contoso/content') return reply(404);
    const { events, next } = pageAt(query.page);
    const links = events.map(({ id }) => ({ uri: `${api.url}/blob/${id}` }));
    return reply(200, links, next && { NextUri: `${api.url}${path}?page=${next}` });
  });
  const response = { eventsJsonPaths: ['$[*]'] };
  const query = 'source | project uri = tostring(parse_json(data).uri)';
  const file = poller("[[concat(parameters('site'), '/', subscription().tenantId, '/content')]", {
    request: SINCE_UNTIL,
    response,
    paging: { pagingType: 'NextPageUrl', nextPageParaName: 'NextUri', nextPageTokenJsonPath: '$.NextUri' },
    stepInfo: { stepType: 'Nested', nextSteps: [{ stepId: 'blob', stepPlaceholdersParsingKql: query }] },
    stepCollectorConfigs: { blob: { request: { apiEndpoint: '$uri$', maxParallelism: 1 }, response } },
  });
  const { poll, text } = await imported(t, [file], { site: api.url, tenantId: 'contoso' });
  assert.match(text, /# The id of your Microsoft Entra tenant\.\n +tenantId:\n/);
  await assertWhole(poll, 7);
});

test('two secrets whose names differ by one letter are two secrets', async (t) => {
  const api = await serve(t, ({ headers, query }) =>
    headers['x-user'] === 'one' && headers['x-role-key'] === 'two' ? pageAt(query['page[after]']) : reply(403),
  );
  const file = poller('{{site}}/log', {
    auth: { type: 'APIKey', ApiKey: '{{mainkey}}', ApiKeyName: 'X-User' },
    request: { ...SINCE_UNTIL, headers: { 'X-Role-Key': '{{mailkey}}' } },
    paging: { pagingType: 'NextPageToken', nextPageParaName: 'page[after]', nextPageTokenJsonPath: '$.next' },
  });
  const { poll, told, written } = await imported(t, [file], { site: api.url, mainkey: 'one', mailkey: 'two' });
  assert.equal(told, '');
  assert.match(`${written.mainkey} ${written.mailkey}`, /^\$\{\w+_MAINKEY\} \$\{\w+_MAILKEY\}$/);
  await assertWhole(poll, 7);
});

const FLOWS = queue('Custom-Flows', {
  addOnAttributes: { site: 'oslo' },
  dataFormat: {
    Format: "[[parameters('kind')[0]]",
    IsCompressed: "[[not(equals(parameters('kind')[0], 'Avro'))]",
  },
});
const FLOW_RULE = ruleOf('Custom-Flows', ['site', 'src', 'tcp-flags'], "source | project src, Flags = ['tcp-flags']");

test('a choice that cannot run is told of and not offered, with a form or without', () => {
  for (const resources of [[FLOWS], [FLOWS, dropdown('kind', ['Avro', 'Csv'], 'Avro')]]) {
    const [{ verdict, reasons }] = catalogOf(filesOf(...resources));
    assert.equal(verdict, 'runs with warnings');
    assert.match(reasons[0], /The choice "Avro" for "kind" cannot be run/);
    assert.doesNotMatch(printConfig(importSolution(filesOf(...resources)).devices, []), /Avro/);
  }
});

test("flow logs are split at their spaces, and a row with none of the stream's columns is told of", async (t) => {
  const read = async (text) => {
    const { values } = await queueOf(t, {}, () =>
      reply(200, gzipSync(text), { 'content-type': 'application/octet-stream' }),
    );
    const { poll, rowsOf, unconverted } = await imported(t, [FLOWS, FLOW_RULE], { ...values, kind: 'Csv' });
    return { rows: rowsOf((await poll()).lines), warning: describeUnconverted(unconverted) };
  };
  for (const text of ['version src tcp-flags\n5 10.0.0.1 2\n', 'version,src,tcp-flags\r\n5,10.0.0.1,2\r\n'])
    assert.deepEqual(await read(text), { rows: [['Flows', { src: '10.0.0.1', Flags: '2' }]], warning: '' });
  assert.match((await read('version;src;tcp-flags\n5;10.0.0.1;2\n')).warning, /^1 event had none of the columns/);
});

test('a built-in stream names its table and is not shaped, with its rule or without', async (t) => {
  const dataFormat = { Format: 'csv', CsvDelimiter: ' ', HasCsvHeader: false };
  const file = queue('SENTINEL_ACME_ACCESS_LOGS', { destinationTable: 'AcmeAccess', dataFormat });
  for (const resources of [[file], [file, ruleOf('Microsoft-AcmeAccess')]]) {
    const { values } = await queueOf(t, {}, () => 'ann "GET /a b"\n');
    const { poll, rowsOf, told } = await imported(t, resources, values);
    assert.match(told, /only Azure can shape/);
    assert.deepEqual(rowsOf((await poll()).lines), [['AcmeAccess', { col0: 'ann', col1: 'GET /a b' }]]);
  }
});

test('variables that multiply each other are refused', async (t) => {
  const nested = (level) =>
    `[length(concat(${Array(200)
      .fill(`variables('v${level + 1}')`)
      .join()}))]`;
  const variables = { ...Object.fromEntries(span(0, 6).map((level) => [`v${level}`, nested(level)])), v6: 'a' };
  const resources = [poller("[concat('http://127.0.0.1/', variables('v0'))]")];
  assert.match((await load(t, ccfDevice({ variables, resources }))).errors.join(), /too much work/);
});
