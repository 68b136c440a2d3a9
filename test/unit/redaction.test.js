import assert from 'node:assert/strict';
import { test } from 'node:test';
import { redacted, withStoredSecrets } from '#pollard/config/redaction';
import { Secrets } from '#pollard/model/secrets';
import { Scope } from '#pollard/schema/scope';
import { ccf } from '#pollard/sources/ccf/index';
import { ccfDevice, poller } from '../support/configs.js';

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

  const properties = { BaseUrl: 'https://h/?apikey=hush', Auth: { Type: 'Bearer', Token: 'hush' } };
  const series = stored({ type: 'timeseries', properties });
  assert.doesNotMatch(JSON.stringify(await redacted(series)), /hush/);
  assert.deepEqual((await save(series, {})).properties, properties);
});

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
};

for (const [place, pollerWith] of Object.entries(KEYS_IN_REQUESTS)) {
  test(`a read withholds a key in ${place}, and a save keeps it`, async () => {
    for (const key of ['{{x}}', 'hush-hush']) {
      const values = { domain: 'example.test', user: 'me', ...(key === '{{x}}' && { x: 'hush-hush' }) };
      const config = stored(ccfDevice(pollerWith(key), values));
      const view = await redacted(config);
      assert.doesNotMatch(JSON.stringify(view), /hush/);
      assert.deepEqual([view.properties.domain, view.properties.user], ['example.test', 'me']);
      const { properties, errors } = await save(config, {});
      assert.deepEqual([properties, errors], [config.entry.properties, []]);
    }
  });

  test(`messages mask a property that fills ${place}`, () => {
    const secrets = new Secrets();
    const { properties } = ccfDevice(pollerWith('{{x}}'), { domain: 'example.test', user: 'myself', x: 'hush-hush' });
    ccf.compile({ name: 'a', liveName: 'a', properties, unresolved: new Set(), secrets, scope: Scope.root() });
    assert.equal(secrets.scrub('hush-hush of myself'), '*** of myself');
  });
}

test("a read withholds the key of one connector's client certificate, and a save keeps it", async () => {
  const ccf_overrides = { logs: { tls: { cert: 'open', key: 'hush-key', passphrase: 'hush-phrase' } } };
  const config = stored(ccfDevice(poller(URL), { ccf_overrides }));
  const view = await redacted(config);
  assert.deepEqual(view.properties.ccf_overrides.logs.tls, { cert: 'open', key: '***', passphrase: '***' });
  assert.deepEqual((await save(config, {})).properties.ccf_overrides, ccf_overrides);
});
