import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connectionOf } from '#pollard/model/connection';
import { importAppSettings } from '#pollard/sources/timeseries/import';
import { serve } from '../support/api.js';
import { load } from '../support/engine.js';
import { endpoint, seriesDevice, seriesEngine } from '../support/series.js';

const URL = 'https://historian.example.com';
const step = (Name, more) => ({ Name, Path: '/', Extract: { x: '$.x' }, ...more });

const MISTAKES = [
  [
    {},
    { Steps: [step('ok'), step('a', { DependsOn: ['b'] }), step('b', { Path: '/[steps.a.x]' })] },
    /Steps\[1\] is in a cycle.*: "a", "b"\./,
  ],
  [
    {},
    { Steps: [step('login'), step('b', { DependsOn: ['logn'] })] },
    /DependsOn "logn" is not known. Did you mean "login"/,
  ],
  [{}, { Steps: [step('a'), step('A')] }, /Name is also the name of another step/],
  [{}, { Steps: [step('a', { Path: '/[from]' })] }, /Steps\[0\].Path refers to \[from\]/],
  [{}, { Steps: [step('a', { RefreshOn: ['Expiry'] })] }, /needs a field expires_in/],
  [
    { Path: '/[vars.plnt]' },
    { Variables: { plant: '1' } },
    /Path refers to \[vars.plnt\].*Did you mean \[vars.plant\]/,
  ],
  [
    { BindingPath: '[site]', Body: { a: ['[site]'] } },
    {},
    /Body.a\[0\] refers to \[site\].*Did you mean \[params.site\]/,
  ],
  [{ Path: '/?filter[name]=x' }, {}, /write %5B and %5D/],
  [{ Path: '/[fanout.item]' }, {}, /refers to \[fanout.item\]/],
  [{ FanOut: 'chain.no.ids' }, {}, /FanOut refers to \[chain.no.ids\]/],
  [{ Chain: [step('a', { Path: '/[chain.b.x]' }), step('b')] }, {}, /Chain\[0\].Path refers to \[chain.b.x\]/],
  [{}, { DefaultHeaders: { a: '[steps.__auth.token]' } }, /DefaultHeaders.a refers to/],
  [{}, { BaseUrl: 'historian.example.com' }, /BaseUrl must be a URL/],
  [{}, { BaseUrl: 'http://' }, /BaseUrl must be a URL/],
  [{}, { BaseUrl: ' ' }, /BaseUrl is missing/],
  [{ PollInterval: 10 }, {}, /PollInterval "10" is not a duration/],
  [{}, { Subscription: { AllowedLatency: '24:00:00' } }, /1.00:00:00 for a day/],
  [{ PollInterval: '00:00:00' }, {}, /longer than zero/],
  [{}, { Auth: { Type: 'OAuth2ClientCredentials', ClientId: 'a' } }, /OAuth2 needs a token URL/],
  [
    {},
    { Auth: { Type: 'OAuth2ClientCredentials', ClientId: 'a', TokenUrl: 'id.example.com/t' } },
    /TokenUrl must be a URL/,
  ],
  [{}, { Auth: { Type: 'ApiKey', Value: 'abcdef' } }, /needs it, or QueryParam/],
  [{ Pagination: { Type: 'Cursor', NextCursorPath: '$.n' } }, {}, /NextCursorParam is missing/],
  [{ TimestampFormat: 'Custom' }, {}, /TimestampCustomFormat is missing/],
  [{ Columns: [{ Name: 'timestamp', Path: '$.a' }] }, {}, /Name is taken/],
  [[{ BindingPath: 'a/[x]' }, { BindingPath: 'a/[y]' }], {}, /takes the same paths as "a\/\[x\]"/],
  [{}, { Subscribe: ['tank/levl'] }, /Subscribe\[0\] fits no BindingPath/],
  [{ BindingPath: 'a/[x]' }, { Subscribe: ['a/[x]'] }, /Put a value in its place/],
  [{ Realtime: 'None' }, { Subscribe: ['tank/level'] }, /NotSupported/],
];

test('validate names each mistake once, with its line', async (t) => {
  for (const [own, properties, expected] of MISTAKES) {
    const { errors } = await load(t, seriesDevice(URL, own, properties));
    assert.equal(errors.length, 1, `${expected}: ${errors}`);
    assert.match(errors[0], /^pollard.yaml:\d+: device "works": /);
    assert.match(errors[0], expected);
  }
});

test('warns of a reference in braces, and of a scale that is ignored', async (t) => {
  const own = { Path: '/?from={from}', Columns: [{ Name: 'n', Path: '$.n', Type: 'int', Scale: 2 }] };
  const { warnings } = await load(t, seriesDevice(URL, own));
  assert.match(warnings.join('\n'), /holds \{from\}, which is sent as it is[^]*Scale and Offset are ignored/);
});

test('collects the bindings without parameters and the subscribed paths, each at its own interval', async (t) => {
  const endpoints = [
    { PollInterval: '1.00:00:01.5' },
    { BindingPath: 'pull', Realtime: 'None' },
    { BindingPath: 'site/[id]' },
  ];
  const { devices } = await load(
    t,
    seriesDevice('http://[::1]:80', endpoints, {
      subscribe: ['site/a', 'Tank/Level'],
      subscription: { pollinterval: '0:01' },
    }),
  );
  assert.deepEqual(
    devices[0].device.connectors.map(({ name, schedule }) => [name, schedule.intervalMs]),
    [
      ['tank/level', 86_401_500],
      ['site/a', 60_000],
    ],
  );
});

test('an API that is out of reach reads Connecting for a minute, and a refusal is a fault at once', () => {
  const status = (failure, more) =>
    connectionOf(
      {
        state: failure ? 'failing' : 'running',
        failure,
        failingSince: 0,
        lastSuccessAt: 1,
        lastEventAt: null,
        ...more,
      },
      more?.now ?? 59_000,
    );
  const down = { kind: 'network', retryable: true };
  assert.equal(status(null, { lastSuccessAt: null }), 'Connecting…');
  assert.equal(status(null), 'Connected');
  assert.equal(status(down), 'Connecting…');
  assert.equal(status(down, { now: 60_000 }), 'Connection Fault');
  assert.equal(status({ kind: 'network' }), 'Connection Fault');
  assert.equal(status({ kind: 'credential' }), 'Connection Fault');
  assert.equal(status({ kind: 'target', retryable: true }), 'Connected');
  assert.equal(status(down, { state: 'disabled' }), null);
});

test('imports the HTTP plugins of an appsettings.json as a valid config without its secrets', async (t) => {
  const Plugins = [
    { Id: 'opc', Type: 'OPC.UA' },
    {
      Id: 'plant-a',
      Type: 'IETF.Http',
      BaseUrl: URL,
      Auth: { Type: 'ApiKey', Header: 'X-Key', Value: 'PRIVATE-1', Token: null },
      DefaultHeaders: { Authorization: 'Bearer PRIVATE-2', 'X-Token': '[steps.login.x]' },
      Steps: [step('login', { Path: '/?a=1&api_key=PRIVATE-3', Body: { password: 'PRIVATE-4', account: 'BIG' } })],
      Endpoints: [endpoint({ BindingPath: 'site/[id]', PollInterval: '00:00:30' })],
    },
    { Id: 'b', Type: 'ietf.http', Config: { BaseUrl: URL, Auth: { Type: 'Bearer' }, Endpoints: [endpoint()] } },
  ];
  const json = JSON.stringify({ Plugins }, null, 2).replace('"BIG"', '9007199254740993,');
  const yaml = importAppSettings(`\uFEFF// saved on Windows\n${json}`.replaceAll('\n', '\r\n'));
  assert.doesNotMatch(yaml, /PRIVATE/);
  assert.match(yaml, /account: 9007199254740993\n/);
  assert.match(yaml, /Authorization: Bearer \$\{PLANT_A_AUTHORIZATION\}/);
  assert.match(yaml, /# Subscribe:\n +# {3}- site\/\[id\]/);

  const variables = [...yaml.matchAll(/^# {3}(\w+)$/gm)].map(([, name]) => name);
  assert.deepEqual(variables, [
    'PLANT_A_API_KEY',
    'PLANT_A_AUTHORIZATION',
    'PLANT_A_API_KEY_2',
    'PLANT_A_PASSWORD',
    'B_TOKEN',
  ]);
  for (const name of variables) process.env[name] = 'filled-in';
  const { errors, warnings, devices } = await load(t, yaml);
  assert.deepEqual([errors, warnings, devices.map(({ device }) => device.name)], [[], [], ['plant-a', 'b']]);
});

test('imports nothing from another kind of file', () => {
  for (const text of ['', 'a: b', '[{"kind": "RestApiPoller"}]', '{"Plugins": [{"Type": "OPC.UA"}]}'])
    assert.equal(importAppSettings(text), undefined);
});

test('takes empty Auth and Sse blocks, written-out times, and settings from the environment', async (t) => {
  const times = ['Thu, 05 Mar 2026 07:01:00 GMT', '5 March 2026 08:02 +01:00', '2026/03/05 07:03:00'];
  const api = await serve(t, () => ({ rows: times.map((time) => ({ t: time, v: 1 })) }));
  const set = {
    Plugins__40__Auth__Type: 'Bearer',
    Plugins__40__Auth__Token: 'by-position',
    PLUGINS__40__ENDPOINTS__0__PATH: '/moved',
    connectors__con_3__config__Auth__Token: 'by-name',
  };
  Object.assign(process.env, set);
  t.after(() => Object.keys(set).forEach((name) => delete process.env[name]));
  for (const entry of [{}, { id: 41 }, { id: 41, name: 'con_3' }]) {
    const { query } = await seriesEngine(t, api.url, { Sse: {}, TimestampFormat: 'Iso8601' }, { Auth: {} }, entry);
    assert.deepEqual(
      (await query()).rows.map(({ Timestamp }) => Timestamp.slice(11, 16)),
      ['07:01', '07:02', '07:03'],
    );
  }
  assert.deepEqual(
    api.calls.map(({ path, headers }) => [path, headers.authorization]),
    [
      ['/data', undefined],
      ['/moved', 'Bearer by-position'],
      ['/moved', 'Bearer by-name'],
    ],
  );
});
