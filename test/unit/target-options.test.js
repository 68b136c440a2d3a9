// What all targets share: event times, templates, certificates, compression and checks.
import assert from 'node:assert/strict';
import { createServer } from 'node:https';
import test from 'node:test';
import { gunzipSync } from 'node:zlib';
import { checkTargets } from '#pollard/cli/target-checks';
import { eventTimeOf } from '#pollard/transform/event-time';
import { redacted } from '#pollard/config/redaction';
import { refuseNewPemFiles } from '#pollard/http/tls';
import { fieldOf, scalarAt } from '#pollard/json/field';
import { JsonPath } from '#pollard/json/path';
import { Scope } from '#pollard/schema/scope';
import { compileTarget } from '#pollard/targets/own-secrets';
import { numbered, reply, serve } from '../support/api.js';
import { serveBytes } from '../support/buckets.js';
import { privateAuthority } from '../support/certificates.js';
import { ccfDevice, poller } from '../support/configs.js';
import { courier, fileTarget, forTables, tablesOf } from '../support/delivery.js';
import { engine, load } from '../support/engine.js';

const TIME = Date.parse('2026-03-05T07:08:09Z');
const to = (type, properties) => ({ targets: [{ name: 'out', type, properties }] });
const envelopesOf = ({ calls }) => calls.flatMap(({ body }) => body.trim().split('\n')).map((line) => JSON.parse(line));
const splunkAt = ({ url }, more, token = 'hec-token') =>
  to('splunk', { endpoints: [{ endpoint: url, token }], ...more });

test('reads a time in any usual form, and else falls back on the usual fields', () => {
  const timeOf = (event) => eventTimeOf(...Array(2).fill(Buffer.from(JSON.stringify(event))), new JsonPath('$.at'));
  const forms = [
    '2026-03-05T09:08:09+02:00',
    '2026-03-05 07:08:09',
    TIME / 1000,
    `${TIME}`,
    TIME * 1000,
    `${TIME}000000`,
  ];
  for (const at of forms) assert.equal(timeOf({ at }), TIME, `${at}`);
  for (const at of [null, 0, '', 'soon', '0001-01-01T00:00:00Z', {}, 1e300]) {
    assert.equal(timeOf({ at, '@timestamp': 1, TimeGenerated: TIME }), TIME, JSON.stringify(at));
    assert.equal(timeOf({ at }), undefined);
  }
});

test('finds a field without parsing, whatever stands before it', () => {
  const decoys = [{ at: 1 }, [{ at: 1 }, 'at'], 'at', '"at":1}', '\\', '{[', {}, [], null, 'Zoë'];
  for (const [before, indent] of decoys.flatMap((decoy) => [
    [decoy, 0],
    [decoy, 2],
  ])) {
    for (const at of [1.5, 'a"b\\', '', {}]) {
      const json = Buffer.from(JSON.stringify({ before, in: { before, at }, after: { at: 2 } }, null, indent));
      const find = (...keys) => scalarAt(json.toString('latin1'), fieldOf(keys));
      assert.deepEqual(
        [find('in', 'at'), find('at')],
        [typeof at === 'object' ? undefined : JSON.stringify(at), undefined],
        `${json}`,
      );
    }
  }
});

test('an event keeps its time when a pipeline removes the field, and one without gets the end of its window', async (t) => {
  const splunk = await serve(t, () => ({ code: 0 }));
  const pipelines = [{ name: 'tidy', processors: [{ remove: { field: 'at', ignore_missing: true } }] }];
  const config = { properties: { event_time: '$.at' }, entry: { pipelines: ['tidy'] }, pipelines };
  await (await courier(t, { ...splunkAt(splunk), ...config })).deliver([{ id: 0, at: TIME + 120 }, { id: 1 }]);
  assert.deepEqual(envelopesOf(splunk), [
    { event: { id: 0 }, time: 1772694489.12 },
    { event: { id: 1 }, time: 1772694300 },
  ]);
});

test('a dead letter is sent again with its table and its time', async (t) => {
  const splunk = await serve(t, () => (splunk.calls.length === 1 ? reply(400, { code: 6 }) : { code: 0 }));
  const { deliver, deadLetters, resend } = await courier(t, {
    ...splunkAt(splunk, { sourcetype: '{{_ingest.table}}' }),
    properties: { ...tablesOf('Okta_CL'), event_time: '$.at' },
  });
  await deliver([{ id: 0, to: 'Okta_CL', at: `${TIME}` }]);
  assert.equal((await deadLetters())[0].table, 'Okta_CL');
  await resend();
  assert.deepEqual(envelopesOf(splunk)[1], { sourcetype: 'Okta_CL', event: { id: 0 }, time: TIME / 1000 });
});

test('a name stays text in an index, a URL and a header', async (t) => {
  const server = await serve(t, () => ({ code: 0 }));
  const tenant = 'Zoë "/../?a=1';
  const splunk = splunkAt(server, {
    index: 'logs_{{ _ingest.tenant }}',
    host: '{{_ingest.tenant}}',
    source: '{{_ingest.table}}',
  });
  await (await courier(t, { ...splunk, tenant })).deliver(numbered(0, 1));
  const [{ index, host, source }] = envelopesOf(server);
  assert.match(index, /^logs_zo_+a_1-\w{8}$/);
  assert.deepEqual([host, source], [tenant, undefined]);

  const http = to('http', { url: `${server.url}/in/{{_ingest.tenant}}`, headers: { 'x-org': '{{_ingest.tenant}}' } });
  await (await courier(t, { ...http, tenant })).deliver(numbered(0, 1));
  const { url, headers } = server.calls[1];
  assert.deepEqual([url, headers['x-org']], [`/in/${encodeURIComponent(tenant)}`, 'Zo%C3%AB "/../?a=1']);
});

test('each table is sent with a token of its own, and one that has none waits', async (t) => {
  const splunk = await serve(t, () => ({ code: 0 }));
  const config = {
    ...splunkAt(splunk, {}, '$secret{store=files,ref={{_ingest.connector}}-{{_ingest.table}}}'),
    credentials: [{ name: 'files', type: 'local', properties: { path: 'tokens' } }],
  };
  const { deliver } = await courier(t, {
    ...config,
    properties: tablesOf('A', 'B', 'C'),
    files: { 'tokens/audit-A': 'token-a\n', 'tokens/audit-B': 'token-b' },
  });
  await deliver(forTables('A', 'B', 'A'));
  assert.deepEqual(
    splunk.calls.map(({ headers, body }) => [headers.authorization, body.match(/"id":\d/g).join()]),
    [
      ['Splunk token-a', '"id":0,"id":2'],
      ['Splunk token-b', '"id":1'],
    ],
  );
  assert.match((await deliver(forTables('C'))).failure.message, /Target "out" .*ref=audit-C/);
  const { devices } = await load(t, { devices: [ccfDevice(poller(splunk.url))], ...config });
  assert.equal(devices[0].config.shared.credentials.length, 1);
});

test("the archive behind a connector's own secret stays open while it is read, and closes with its target", async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const close = t.mock.fn();
  const type = { compile: () => ({ id: 'bucket', open: () => ({ archive: async () => () => [], close }) }) };
  const properties = { key: '$secret{ref={{_ingest.connector}}}' };
  const connection = compileTarget(type, properties, { name: 'out' }, Scope.root(), async () => 'key').open();
  await connection.archive({ device: 'saas', connector: 'audit' });
  t.mock.timers.tick(3_600_000);
  await new Promise(setImmediate);
  assert.equal(close.mock.callCount(), 0);
  await connection.close();
  assert.equal(close.mock.callCount(), 1);
});

test('http logs in with client credentials, renews a refused token, and compresses only the events', async (t) => {
  const [bodies, logins] = [[], []];
  const url = await serveBytes(t, ({ url: path, headers }, body, response) => {
    if (path === '/token') return response.end(JSON.stringify({ access_token: `token-${logins.push(`${body}`)}` }));
    if (headers.authorization !== 'Bearer token-2') return response.writeHead(401).end();
    bodies.push([headers['content-encoding'], `${gunzipSync(body)}`]);
    return response.end();
  });
  const oauth2 = { token_url: `${url}/token`, client_id: 'app', client_secret: 'secret', scope: 'logs' };
  await (await courier(t, to('http', { url, oauth2, use_compression: true }))).deliver(numbered(0, 1));
  assert.deepEqual(bodies, [['gzip', '{"id":0}\n']]);
  assert.match(logins[0], /grant_type=client_credentials/);
});

test('a target and a device trust a private authority, and show a client certificate', async (t) => {
  const { ca, server, client } = privateAuthority(t);
  const https = (listener) => createServer({ ...server, ca, requestCert: true }, listener);
  const { url } = await serve(t, () => ({ events: numbered(0, 1) }), https);
  const files = { 'ca.pem': `\uFEFF${ca.replaceAll('\n', '\r\n')}`, 'client.pem': client.cert };
  const tls = { ca: 'ca.pem', cert_file: 'client.pem', key: client.key.replaceAll('\n', ' ') };
  const failureWith = async (own) =>
    (await (await courier(t, { ...to('http', { url, tls: own }), files })).deliver([1])).failure;
  assert.equal(await failureWith(tls), undefined);
  assert.match((await failureWith({})).message, /not trusted.*tls\.ca/);
  assert.ok(await failureWith({ ca }));
  assert.deepEqual((await (await engine(t, ccfDevice(poller(url), { tls: { ca, ...client } }))).poll()).ids, [0]);

  for (const [own, why] of [
    [{ ca: 'absent.pem' }, /tls\.ca is neither PEM text nor a file/],
    [{ cert: client.cert }, /tls\.key is missing/],
    [{ cert: client.cert, key: server.key }, /tls\.key is not the key of the certificate/],
  ]) {
    const { errors } = await load(t, { devices: [ccfDevice(poller(url))], ...to('http', { url, tls: own }) });
    assert.match(errors.join(), why);
  }
});

test('checks each target once, with no event, and says which fail', async (t) => {
  const { url, calls } = await serve(t, ({ path, headers: { authorization } }) => {
    if (path === '/hook') return reply(405);
    if (path === '/') return reply(403, { error: { type: 'security_exception' } });
    return authorization === 'Splunk good-token'
      ? reply(400, { code: 5 })
      : reply(403, { text: authorization, code: 4 });
  });
  const endpoints = ['good-token', 'stale-token'].map((token) => ({ endpoint: url, token }));
  const targets = [
    { name: 'splunk', type: 'splunk', properties: { endpoints: [endpoints[0]] } },
    { name: 'spare', type: 'splunk', properties: { endpoints } },
    { name: 'hook', type: 'http', properties: { url: `${url}/hook` } },
    { name: 'search', type: 'elastic', properties: { endpoints: [{ endpoint: url }], index: 'audit' } },
    fileTarget('out'),
    fileTarget('pollard.yaml'),
  ];
  const { device } = await engine(t, { devices: [ccfDevice(poller(url))], targets });
  const rows = [];
  for await (const row of checkTargets([device, device])) rows.push(row);
  assert.deepEqual(
    rows.map(({ target, ok }) => `${target} ${ok}`),
    ['splunk true', 'spare false', 'hook true', 'search true', 'out true', 'pollard.yaml false'],
  );
  assert.match(rows[1].message, /403.*Splunk \*\*\*/);
  assert.ok(calls.every(({ body }) => body === ''));
});

test('a private key is never shown, and a save over HTTP can name no new file', async () => {
  const tls = { ca: 'ca.pem', key: '-----BEGIN PRIVATE KEY-----', passphrase: 'open sesame' };
  for (const type of ['ccf', 'timeseries', 'graph'])
    assert.deepEqual((await redacted({ entry: { type, properties: { tls } } })).properties.tls, {
      ca: 'ca.pem',
      key: '***',
      passphrase: '***',
    });
  const scope = Scope.root();
  refuseNewPemFiles({ tls }, { TLS: { ...tls, key: '***', cert_file: 'other.pem' } }, scope);
  assert.deepEqual(
    scope.problems.map(({ field }) => field),
    ['TLS.cert_file'],
  );
});
