import assert from 'node:assert/strict';
import { test } from 'node:test';
import { redacted, withStoredSecrets } from '#pollard/config/redaction';
import { masked } from '#pollard/http/preview';
import { parseJson, printJson } from '#pollard/json/value';
import { Secrets } from '#pollard/model/secrets';
import { Scope } from '#pollard/schema/scope';
import { ccf } from '#pollard/sources/ccf/index';
import { ccfDevice, poller } from '../support/configs.js';
import { load } from '../support/engine.js';
import { seriesDevice } from '../support/series.js';

const URL = 'https://{{domain}}/logs';
const stored = (entry) => ({ version: 1, entry, shared: {} });
const withAuth = (auth, properties, entry) => stored(ccfDevice(poller(URL, { auth }), properties, entry));
const KEYED = { type: 'APIKey', ApiKey: '{{x}}' };

async function save(config, change, cleared = []) {
  const { redactedProperties: _, ...view } = await redacted(config);
  const scope = Scope.root();
  const properties = { ...view.properties, ...(typeof change === 'function' ? change(view.properties) : change) };
  const saved = await withStoredSecrets(config, { ...view, properties }, cleared, scope);
  return { saved, properties: saved.entry.properties, errors: scope.problems.map(({ message }) => message) };
}

const POSITIONS = {
  'a Basic password': { type: 'Basic', UserName: '{{user}}', password: '{{x}}' },
  'a JwtToken password pair': { type: 'JwtToken', Password: { key: 'pass', value: '{{x}}' } },
  'a flat passwordValue': { type: 'JwtToken', passwordValue: '{{x}}' },
  'an ApiKey in another letter case': { type: 'APIKey', APIKEY: 'Key {{x}}' },
  'a ClientSecret': { type: 'OAuth2', ClientId: '{{user}}', ClientSecret: '{{x}}' },
  'an AuthorizationCode': { type: 'OAuth2', AuthorizationCode: '{{x}}' },
  'a UserToken': { type: 'JwtToken', UserToken: '{{x}}' },
  "an auth block's header": { type: 'Session', headers: { 'X-A': '{{x}}' } },
  'a token endpoint header': { type: 'OAuth2', TokenEndpointHeaders: { 'X-A': '{{x}}' } },
  'a JWT endpoint header': { type: 'JwtToken', JwtTokenEndpointHeaders: { 'X-A': '{{x}}' } },
};

for (const [position, auth] of Object.entries(POSITIONS)) {
  test(`a read withholds ${position}, and shows a host and a user name`, async () => {
    const values = { x: 1234, domain: 'example.test', user: 'me' };
    for (const entry of [
      ccfDevice(poller(URL, { auth }), values),
      ccfDevice([poller(URL, { auth })], values, { type: 'ccfreplay' }),
      ccfDevice(poller(URL), { ...values, ccf_auth: JSON.stringify(auth) }),
    ]) {
      const { properties, redactedProperties } = await redacted(stored(entry));
      assert.deepEqual(redactedProperties, ['x']);
      assert.deepEqual([properties.x, properties.domain, properties.user], [undefined, 'example.test', 'me']);
    }
  });
}

test('a reference is published, and a blank is not called redacted', async () => {
  for (const x of ['${TOKEN}', '$secret{store=local,ref=token}', '']) {
    const view = await redacted(withAuth(KEYED, { x }));
    assert.deepEqual([view.properties.x, view.redactedProperties], [x, []]);
  }
});

test('a save keeps a secret that is blank or left out, replaces a new one, and removes a cleared one', async () => {
  const config = withAuth(KEYED, { x: 'old' });
  assert.equal((await save(config, {})).properties.x, 'old');
  assert.equal((await save(config, { x: '  ' })).properties.x, 'old');
  assert.equal((await save(config, { x: 'new' })).properties.x, 'new');
  assert.equal('x' in (await save(config, {}, ['x'])).properties, false);
});

test('a kept secret stays withheld when a save moves its placeholder to a readable place', async () => {
  const { saved } = await save(withAuth(KEYED, { x: 'old' }), {
    ccf_config: JSON.stringify(poller('https://h/{{x}}')),
  });
  assert.ok(!JSON.stringify(await redacted(saved)).includes('old'));
});

test('a literal credential in the connector file is masked, and follows its connector through a save', async () => {
  const pollers = ['a', 'b'].map((name) =>
    poller(URL, {
      name,
      auth: { type: 'APIKey', ApiKey: `hush-${name}` },
      request: {
        headers: { Accept: 'text/csv', Cookie: `hush-cookie-${name}` },
        queryParameters: { api_key: `hush-query-${name}`, projectKey: 'OPS' },
      },
    }),
  );
  const config = stored(ccfDevice(pollers));
  assert.doesNotMatch((await redacted(config)).properties.ccf_config, /hush/);
  assert.match((await redacted(config)).properties.ccf_config, /text\/csv.*OPS/s);

  const rewritten = (change) => (view) => ({ ccf_config: JSON.stringify(change(JSON.parse(view.ccf_config))) });
  const reversed = await save(
    config,
    rewritten((list) => list.toReversed()),
  );
  assert.deepEqual(JSON.parse(reversed.properties.ccf_config), pollers.toReversed());
  const renamed = await save(
    config,
    rewritten(([first]) => [{ ...first, name: 'c' }]),
  );
  assert.match(renamed.errors[0], /no credential is stored/);
});

test('the credentials of the other device types are withheld too', async () => {
  const graph = stored({
    type: 'graph',
    properties: { client_id: 'id', client_secret: 'hush', token_url: 'https://t' },
  });
  assert.deepEqual((await redacted(graph)).properties, { client_id: 'id', token_url: 'https://t' });

  const coded = stored({ type: 'custom', properties: { settings: { region: 'eu', apiKeys: ['hush'] } } });
  assert.deepEqual((await redacted(coded)).properties.settings, { region: 'eu', apiKeys: ['***'] });
  assert.deepEqual((await save(coded, {})).properties, coded.entry.properties);

  const properties = { BaseUrl: 'https://h/?apikey=hush', Auth: { Type: 'Bearer', Token: 'hush' } };
  const series = stored({ type: 'timeseries', properties });
  assert.doesNotMatch(JSON.stringify(await redacted(series)), /hush/);
  assert.deepEqual((await save(series, {})).properties, properties);
});

const argument = (key) => (key === '{{x}}' ? "parameters('x')" : `'${key}'`);
const templated = (queryParametersTemplate) =>
  poller(URL, { request: { httpMethod: 'POST', queryParametersTemplate } });

const KEYS_IN_REQUESTS = {
  'a query parameter': (key) => poller(URL, { request: { queryParameters: { api_key: key, projectKey: '{{user}}' } } }),
  "the endpoint's query": (key) => poller(`${URL}?projectKey={{user}}&api_key=${key}&since={_QueryWindowStartTime}`),
  "a token request's field": (key) =>
    poller(URL, {
      auth: {
        type: 'OAuth2',
        TokenEndpoint: 'https://example.test/token',
        ClientId: '{{user}}',
        TokenEndpointQueryParameters: { client_secret: key },
      },
    }),
  'a header': (key) => poller(URL, { request: { headers: { Authorization: `Bearer ${key}` } } }),
  'a user name without a password': (key) => poller(URL, { auth: { type: 'Basic', UserName: key } }),
  'a user name whose password is a blank property': (key) =>
    poller(URL, { auth: { type: 'Basic', username: key, Password: '{{blank}}' } }),
  'a JSON template': (key) => templated(`{'sort': {'key': '{{user}}'}, 'key': '${key}', "page": 1}`),
  "a JSON template's inner object": (key) => templated(`{"login": {"user": "{{user}}", "apiKey": "${key}"}}`),
  'a form template': (key) => templated(`token=${key}&user={{user}}`),
  'a template that is an object': (key) => templated({ sort: { key: '{{user}}' }, login: { api_key: key } }),
  'a template from concat()': (key) => templated(`[[concat('{''token'': ''', ${argument(key)}, '''}')]`),
  "the next page's URL": (key) =>
    poller(URL, { paging: { pagingType: 'NextPageUrl', nextPageUrl: `${URL}?api_key=${key}` } }),
  "format()'s pattern": (key) => poller(`[[format('https://{0}/logs?api_key=${key}', parameters('domain'))]`),
  "format()'s argument": (key) =>
    poller(`[[format('https://{1}/logs?key={0}&u={2}', ${argument(key)}, parameters('domain'), parameters('user'))]`),
  "concat()'s text": (key) => poller(`[[concat('https://', parameters('domain'), '/logs?api_key=${key}')]`),
  "concat()'s argument": (key) =>
    poller(`[[concat('https://{{domain}}/?token=', uriComponent(${argument(key)}), '&u=', parameters('user'))]`),
  'a branch of if()': (key) =>
    poller(`[[concat('${URL}', if(empty(parameters('user')), '?all=1', '?api_key=${key}'))]`),
};

function compiled({ properties }) {
  const secrets = new Secrets();
  const device = { name: 'a', liveName: 'a', properties, unresolved: new Set(), secrets, scope: Scope.root() };
  return { ...ccf.compile(device), secrets };
}

for (const [place, pollerWith] of Object.entries(KEYS_IN_REQUESTS)) {
  const devices = [
    ccfDevice(pollerWith('{{x}}'), { domain: 'example.test', user: 'myself', blank: '', x: 'hush-hush' }),
    ccfDevice(pollerWith('hush-hush'), { domain: 'example.test', user: 'myself', blank: '' }),
  ];

  test(`a read withholds a key in ${place}, and a save keeps it`, async () => {
    for (const config of devices.map(stored)) {
      const view = await redacted(config);
      assert.doesNotMatch(JSON.stringify(view), /hush/);
      assert.deepEqual([view.properties.domain, view.properties.user], ['example.test', 'myself']);
      const written = config.entry.properties.ccf_config;
      assert.equal(view.properties.ccf_config, written.replace(/(Bearer )?hush-hush/, '***'));
      const { properties, errors } = await save(config, {});
      assert.deepEqual([properties, errors], [config.entry.properties, []]);
    }
  });

  test(`messages mask a key in ${place}`, () => {
    for (const device of devices)
      assert.equal(compiled(device).secrets.scrub('hush-hush of myself, example.test'), '*** of myself, example.test');
  });
}

test('a variable is no secret, in whatever parameter it stands', async () => {
  for (const variable of ['{_NextPageToken}', '{_APIKey}', '$token$']) {
    for (const [place, pollerWith] of Object.entries(KEYS_IN_REQUESTS)) {
      if (/user name|pattern/.test(place)) continue;
      const device = ccfDevice(pollerWith(variable), { domain: 'example.test', user: 'myself' });
      assert.deepEqual((await redacted(stored(device))).properties, device.properties);
      assert.equal(compiled(device).secrets.scrub(variable), variable);
    }
  }
});

test('a save keeps each key with its parameter, and a key as a user name that gains a password', async () => {
  const edited = (from, to) => (view) => ({ ccf_config: view.ccf_config.replace(from, to) });
  const two = stored(ccfDevice(poller(`${URL}?api_key=hush-a&client_secret=hush-b`)));
  assert.match((await save(two, edited('api_key=***&', ''))).properties.ccf_config, /\?client_secret=hush-b"/);
  const user = withAuth({ type: 'Basic', UserName: 'hush', Password: '' });
  assert.match((await save(user, edited('"Password": ""', '"Password": "X"'))).properties.ccf_config, /"hush"/);
});

test('a key that is masked changes none of the fingerprints that running workflows have stored', () => {
  const requests = { '{{x}}': '02434b263b3e70f5b59f', logs: 'aabd8bdd98a07187e9a2' };
  for (const [key, expected] of Object.entries(requests)) {
    const device = ccfDevice(poller(`${URL}?key=${key}`), { domain: 'example.test', x: 'logs' });
    const [{ identity, endpoint, request }] = compiled(device).connectors;
    assert.deepEqual([identity, endpoint, request], ['542b2cee54af45544988', '36ac017a9abcb6755fc0', expected]);
  }
});

test("a read withholds the key of one connector's client certificate, and a save keeps it", async () => {
  const ccf_overrides = { logs: { tls: { cert: 'open', key: 'hush-key', passphrase: 'hush-phrase' } } };
  const config = stored(ccfDevice(poller(URL), { ccf_overrides }));
  const view = await redacted(config);
  assert.deepEqual(view.properties.ccf_overrides.logs.tls, { cert: 'open', key: '***', passphrase: '***' });
  assert.deepEqual((await save(config, {})).properties.ccf_overrides, ccf_overrides);
});

test('a read hides the password of a URL in any property, and a save keeps it', async () => {
  const entries = [
    ccfDevice(poller('https://me:hush@example.test/logs')),
    ccfDevice(poller('https://{{user}}:{{x}}@{{domain}}/logs'), { user: 'me', x: 'hush', domain: 'example.test' }),
    ccfDevice(poller("[concat('https://me:',parameters('x'),'@example.test/logs')]"), { x: 'hush' }),
    ccfDevice(poller('{{site}}/logs'), { site: "https://me:hush@h'ush:hush@example.test:8443" }),
    ccfDevice(JSON.stringify(poller('https://hush:@example.test/logs')).replaceAll('/', '\\/')),
    { type: 'graph', properties: { base_url: 'https://hush@example.test' } },
    { type: 'timeseries', properties: { BaseUrl: 'https://me:hush@example.test/?apikey=hush' } },
    { type: 'custom', properties: { settings: { via: ['socks5://me:hush-a@example.test', 'redis://:hush-b@db'] } } },
  ];
  for (const entry of entries) {
    const shown = JSON.stringify(await redacted(stored(entry)));
    assert.doesNotMatch(shown, /ush/);
    assert.match(shown, /example\.test/);
    const { properties, errors } = await save(stored(entry), {});
    assert.deepEqual([properties, errors], [entry.properties, []]);
  }
});

test("a read shows a URL's references and placeholders, and an @ after its host", async () => {
  const urls = ['me:${PW}@h', 'me:{{pw}}@h', 'me:[vars.pw]@h', 'h:8443/users/me@h', 'h?user=me@h'];
  const properties = { settings: { urls: urls.map((url) => `https://${url}`), repository: 'ssh://git@h' } };
  assert.deepEqual((await redacted(stored({ type: 'custom', properties }))).properties, properties);
});

test("a URL's password follows a save to a new path, and not to a new host", async () => {
  const config = stored(ccfDevice(poller('{{site}}'), { site: 'https://me:hush@a.test/v1' }));
  assert.equal((await save(config, { site: 'https://me:***@a.test/v2' })).properties.site, 'https://me:hush@a.test/v2');
  const { properties, errors } = await save(config, { site: 'https://me:***@b.test/v1' });
  assert.equal(properties.site, 'https://me:***@b.test/v1');
  assert.match(errors[0], /at site \(me:@b\.test\), where no credential is stored/);
});

test('messages and the request that is shown mask the password of a URL', async (t) => {
  const devices = [
    ccfDevice(poller('https://me:hush@example.test/logs')),
    ccfDevice(poller('https://me:{{x}}@example.test/logs'), { x: 'hush' }),
    ccfDevice(poller('{{site}}/logs'), { site: 'https://me:hush@example.test' }),
  ];
  for (const entry of devices) {
    const [{ device }] = (await load(t, { devices: [entry] })).devices;
    assert.equal(device.secrets.scrub('hush of me:{{x}}'), '*** of me:{{x}}');
  }
  const shown = (url) => masked({ method: 'GET', url, headers: {} }, new Secrets()).url;
  assert.equal(shown('https://me:p@w@example.test/a@b'), 'https://me:***@example.test/a@b');
  assert.equal(shown('https://key@example.test'), 'https://***@example.test');
});

test('a read hides a credential that is a number, and a save keeps it a number', async () => {
  const written = JSON.stringify(templated({ api_key: 0, limit: 1000 })).replace(':0', ':12345678901234567890');
  const auth = { type: 'Basic', UserName: 'me', Password: 12345678 };
  const entries = [
    ccfDevice(written),
    ccfDevice(poller(URL), { ccf_config: parseJson(written) }),
    ccfDevice(poller(URL), { ccf_auth: auth, tls: { passphrase: 12345678 } }),
    ccfDevice(poller(URL), { ccf_overrides: { audit: { auth } }, azure: { client_secret: 12345678 } }),
    { type: 'timeseries', properties: { Auth: auth, Variables: { apiKey: 12345678 } } },
    { type: 'custom', properties: { settings: { apiKey: 12345678 } } },
  ];
  for (const entry of entries) {
    assert.doesNotMatch(printJson(await redacted(stored(entry))), /1234/);
    const { properties, errors } = await save(stored(entry), {});
    assert.deepEqual([properties, errors], [entry.properties, []]);
  }
});

test('a read shows a number that only says something about a credential', async () => {
  const numbers = { tokenTtl: 3600, maxTokens: 1000, appId: 4711 };
  for (const entry of [
    { type: 'custom', properties: { settings: numbers } },
    { type: 'timeseries', properties: { Variables: numbers } },
  ])
    assert.deepEqual((await redacted(stored(entry))).properties, entry.properties);
});

test('messages mask a key that is a number', async (t) => {
  const written = JSON.stringify(
    poller('https://example.test', { request: { queryParameters: { api_key: 0, limit: 1000 } } }),
  );
  const devices = [
    ccfDevice(written.replace(':0', ':12345678')),
    ccfDevice(written.replace(':0', ':{{x}}'), { x: 12345678 }),
    seriesDevice('https://example.test', {}, { DefaultQueryParams: { api_key: 12345678, limit: 1000 } }),
  ];
  for (const entry of devices) {
    const [{ device }] = (await load(t, { devices: [entry] })).devices;
    assert.equal(device.secrets.scrub('12345678, 1000'), '***, 1000');
  }
});

test('a key follows its connector through a save of a template, or of a file that is written as YAML', async () => {
  const pollers = ['a', 'b'].map((name) => poller(URL, { name, auth: { type: 'APIKey', ApiKey: `hush-${name}` } }));
  const list = await save(stored(ccfDevice('', { ccf_config: pollers })), (view) => ({
    ccf_config: view.ccf_config.toReversed(),
  }));
  assert.deepEqual(list.properties.ccf_config, pollers.toReversed());
  const template = await save(stored(ccfDevice({ resources: pollers })), (view) => ({
    ccf_config: JSON.stringify({ resources: JSON.parse(view.ccf_config).resources.slice(1) }),
  }));
  assert.deepEqual(JSON.parse(template.properties.ccf_config).resources, pollers.slice(1));
});
