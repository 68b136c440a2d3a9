// The HTTP, Sentinel and Splunk targets, against servers that enforce the limits that their makers document.
import assert from 'node:assert/strict';
import test from 'node:test';
import { idsOf, numbered, reply, serve, span } from '../support/api.js';
import { ccfDevice, poller } from '../support/configs.js';
import { courier, fileTarget } from '../support/delivery.js';
import { load } from '../support/engine.js';

const linesOf = (body) =>
  body
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const padded = (count, bytes) => span(0, count).map((id) => ({ id, text: 'é'.repeat(bytes / 2) }));
const to = (type, properties) => ({ targets: [{ name: 'out', type, properties }] });

test('http posts NDJSON with its headers, or a JSON array, and keeps digits', async (t) => {
  const hook = await serve(t, () => ({}));
  const events = ['{"id":12345678901234567890}', '{"id":1.50}'];
  await (await courier(t, to('http', { url: hook.url, headers: { 'X-Key': 'abcd' } }))).deliver(events);
  await (await courier(t, to('http', { url: hook.url, format: 'json' }))).deliver(events);
  assert.deepEqual(
    hook.calls.map(({ body, headers }) => [body, headers['content-type'], headers['x-key']]),
    [
      [`${events.join('\n')}\n`, 'application/x-ndjson', 'abcd'],
      [`[${events.join(',')}]`, 'application/json', undefined],
    ],
  );
});

test('a retry sends only the requests that were not accepted, and only to the target that failed', async (t) => {
  const accepted = [];
  const hook = await serve(t, ({ body }) => {
    if (hook.calls.length === 3) return reply(429, '', { 'retry-after': '7' });
    return accepted.push(...linesOf(body));
  });
  const targets = [fileTarget('out'), { name: 'hook', type: 'http', properties: { url: hook.url, batch_size: 2 } }];
  const { folder, deliver, drain } = await courier(t, { targets });
  assert.equal((await deliver(numbered(0, 9))).failure.traits.retryAfterMs, 7000);
  await drain();
  assert.deepEqual(idsOf(accepted), span(0, 9));
  assert.deepEqual(idsOf(folder.events('out')), span(0, 9));
});

test('a refused credential leaves the events waiting, makes no dead letter, and is not shown', async (t) => {
  const hook = await serve(t, ({ headers }) => reply(401, `bad ${headers.authorization}`));
  const { deliver, deadLetters, targets } = await courier(
    t,
    to('http', { url: hook.url, headers: { Authorization: 'Bearer top-secret' } }),
  );
  const { failure } = await deliver(numbered(0, 2));
  assert.match(failure.message, /Target "out" did not accept the events: .*401.*bad Bearer \*\*\*/);
  assert.deepEqual([(await targets()).out.queued, await deadLetters()], [2, []]);
});

test('a credential in a header is not shown when the receiver repeats it without its scheme', async (t) => {
  const hook = await serve(t, ({ headers }) => reply(401, `unknown key ${headers.authorization.split(' ')[1]}`));
  const headers = { Authorization: 'Api-Key top-secret' };
  for (const type of ['http', 'otlp']) {
    const { failure } = await (await courier(t, to(type, { url: hook.url, headers }))).deliver(numbered(0, 1));
    assert.match(failure.message, /unknown key \*\*\*/);
  }
});

test('the one event that a target rejects becomes a dead letter with its reason, and the rest arrive once', async (t) => {
  const accepted = [];
  const hook = await serve(t, ({ body }) =>
    body.includes('"id":6') ? reply(400, 'six is not welcome') : accepted.push(...linesOf(body)),
  );
  const { deliver, deadLetters } = await courier(t, to('http', { url: hook.url }));
  assert.equal((await deliver(numbered(0, 10))).deadLetters, 1);
  assert.deepEqual(idsOf(accepted), [0, 1, 2, 3, 4, 5, 7, 8, 9]);
  const [{ event, reason, target }, ...others] = await deadLetters();
  assert.deepEqual([event, target, others], [{ id: 6 }, 'out', []]);
  assert.match(reason, /six is not welcome/);
});

test('a redirect to a login page is not taken for acceptance', async (t) => {
  const hook = await serve(t, ({ path }) => (path === '/login' ? 'Sign in' : reply(302, '', { location: '/login' })));
  const { failure } = await (await courier(t, to('http', { url: hook.url }))).deliver(numbered(0, 1));
  assert.match(failure.message, /redirected/);
});

async function azureMonitor(t) {
  const records = [];
  let tokens = 0;
  const { url, calls } = await serve(t, ({ path, body, headers, query }) => {
    if (path === '/tenant/oauth2/v2.0/token') {
      const form = new URLSearchParams(body);
      const isKnown = form.get('client_secret') === 'secret' && form.get('scope').includes('monitor.azure.com');
      return isKnown ? { access_token: `token-${++tokens}`, expires_in: 3600 } : reply(401);
    }
    // The first token is revoked early.
    if (!/^Bearer token-[2-9]/.test(headers.authorization)) return reply(401);
    if (path !== '/dataCollectionRules/dcr-1/streams/Custom-Audit_CL' || query['api-version'] !== '2023-01-01')
      return reply(400, { error: { code: 'InvalidStream' } });
    if (Buffer.byteLength(body) > 1_000_000) return reply(413);
    records.push(...JSON.parse(body));
    return reply(204);
  });
  const properties = { tenant_id: 'tenant', client_id: 'app', client_secret: 'secret', rule_id: 'dcr-1' };
  return { records, calls, properties: { ...properties, authority: url, endpoint: url, stream: 'Custom-Audit_CL' } };
}

test('sentinel keeps each call within 1 MB, renews a refused token, and sets aside what can never fit', async (t) => {
  const { records, calls, properties } = await azureMonitor(t);
  const { deliver, deadLetters } = await courier(t, to('sentinel', properties));
  await deliver([...padded(300, 10_000), { id: 'huge', text: 'x'.repeat(1_000_000) }, '"not a record"']);
  assert.deepEqual(idsOf(records), span(0, 300));
  assert.ok(calls.every(({ body }) => Buffer.byteLength(body) <= 1_000_000));
  assert.deepEqual(
    (await deadLetters()).map(({ event }) => event.id ?? event),
    ['huge', 'not a record'],
  );
});

test('sentinel leaves the events waiting when the stream is wrong', async (t) => {
  const { properties } = await azureMonitor(t);
  const { deliver, deadLetters } = await courier(t, to('sentinel', { ...properties, stream: 'Custom-Typo' }));
  assert.match((await deliver(numbered(0, 3))).failure.message, /InvalidStream/);
  assert.deepEqual(await deadLetters(), []);
});

async function collector(t, { acksAfter } = {}) {
  const envelopes = [];
  let asked = 0;
  const { url, calls } = await serve(t, ({ path, body, headers }) => {
    if (headers.authorization !== 'Splunk hec-token') return reply(403, { text: 'Invalid token', code: 4 });
    if (acksAfter && !headers['x-splunk-request-channel']) return reply(400, { code: 10 });
    if (path === '/services/collector/ack') return { acks: { [JSON.parse(body).acks[0]]: ++asked >= acksAfter } };
    if (Buffer.byteLength(body) > 1_000_000) return reply(413);
    const batch = linesOf(body);
    if (batch[0].index === 'missing') return reply(400, { text: 'Incorrect index', code: 7 });
    const bad = batch.findIndex(({ event }) => event.isBad);
    envelopes.push(...(bad < 0 ? batch : batch.slice(0, bad)));
    if (bad >= 0) return reply(400, { text: 'Invalid data format', code: 6, 'invalid-event-number': bad });
    return { text: 'Success', code: 0, ...(acksAfter && { ackId: 0 }) };
  });
  return { envelopes, calls, endpoints: [{ endpoint: url, token: 'hec-token' }] };
}

test('splunk wraps each event, keeps within the size limit, and sets aside a bad event', async (t) => {
  const { envelopes, calls, endpoints } = await collector(t);
  const { deliver, deadLetters } = await courier(t, to('splunk', { endpoints, index: 'audit', sourcetype: '_json' }));
  await deliver([{ isBad: true }, ...padded(250, 10_000), '""']);
  assert.deepEqual(idsOf(envelopes.map(({ event }) => event)), span(0, 250));
  assert.deepEqual([envelopes[0].index, envelopes[0].sourcetype], ['audit', '_json']);
  assert.ok(calls.every(({ body }) => Buffer.byteLength(body) <= 1_000_000));
  assert.equal((await deadLetters()).length, 2);
});

test('splunk leaves the events waiting for a wrong index, and tries the next endpoint after a failure', async (t) => {
  const { envelopes, endpoints } = await collector(t);
  const wrongIndex = await courier(t, to('splunk', { endpoints, index: 'missing' }));
  assert.match((await wrongIndex.deliver(numbered(0, 2))).failure.message, /Incorrect index/);

  const busy = await serve(t, () => reply(503, { code: 9 }));
  const { deliver, drain } = await courier(
    t,
    to('splunk', { endpoints: [{ endpoint: busy.url, token: 't' }, ...endpoints] }),
  );
  assert.ok((await deliver(numbered(0, 2))).failure.traits.retryable);
  await drain();
  assert.equal(envelopes.length, 2);
});

test('with use_ack, splunk has the events only once they are indexed', async (t) => {
  const prompt = await collector(t, { acksAfter: 2 });
  const indexed = await courier(t, to('splunk', { endpoints: prompt.endpoints, use_ack: true }));
  assert.equal((await indexed.deliver(numbered(0, 2))).failure, undefined);
  assert.equal(prompt.calls.length, 3);

  const never = await collector(t, { acksAfter: Infinity });
  const lost = await courier(t, to('splunk', { endpoints: never.endpoints, use_ack: true, ack_timeout: 0.2 }));
  assert.match((await lost.deliver(numbered(0, 2))).failure.message, /did not acknowledge/);
});

test('elastic resends with the same ids after a throttled item, and gives twins different ones', async (t) => {
  const sent = [];
  const cluster = await serve(t, ({ body }) => {
    const ids = linesOf(body).flatMap(({ create }) => create?._id ?? []);
    sent.push(ids);
    return { items: ids.map((_, index) => ({ create: { status: sent.length === 1 && index === 1 ? 429 : 201 } })) };
  });
  const { deliver, drain } = await courier(
    t,
    to('elastic', { endpoints: [{ endpoint: cluster.url }], index: 'audit' }),
  );
  const twins = [{ a: 1 }, { a: 1 }, { a: 1 }];
  assert.ok((await deliver(twins)).failure.traits.retryable);
  await drain();
  assert.equal(new Set(sent[0]).size, 3);
  assert.deepEqual(sent[1], sent[0].slice(1));
});

test("splunk asks for an ack with the cookie of the load balancer, and keeps the endpoint's query", async (t) => {
  const { url, calls } = await serve(t, ({ path, headers }) =>
    path.endsWith('/ack')
      ? { acks: { 7: headers.cookie === 'AWSALB=indexer-2' } }
      : reply(200, { code: 0, ackId: 7 }, { 'set-cookie': 'AWSALB=indexer-2; Path=/' }),
  );
  const endpoints = [{ endpoint: `${url}?auto_extract_timestamp=true`, token: 'hec-token' }];
  const { deliver } = await courier(t, to('splunk', { endpoints, use_ack: true, ack_timeout: 20 }));
  assert.equal((await deliver(numbered(0, 1))).failure, undefined);
  assert.deepEqual(
    [calls[0].url, calls[0].body, calls.length],
    ['/services/collector/event?auto_extract_timestamp=true', '{"event":{"id":0}}\n', 2],
  );
});

test('splunk gets the events before an invalid one once, since it has kept them', async (t) => {
  const { envelopes, endpoints } = await collector(t);
  const { deliver, targets } = await courier(t, to('splunk', { endpoints }));
  await deliver(span(0, 7).map((id) => ({ id, isBad: [2, 3, 6].includes(id) })));
  assert.deepEqual(idsOf(envelopes.map(({ event }) => event)), [0, 1, 4, 5]);
  const { delivered, deadLetters } = (await targets()).out;
  assert.deepEqual([delivered, deadLetters], [4, 3]);
});

test("sentinel sends to the connector's own stream, and refuses a connector that has none", async (t) => {
  const { records, properties } = await azureMonitor(t);
  const dcrConfig = { streamName: 'Custom-Audit_CL' };
  const several = [{ name: 'Custom-Other_CL' }, { name: 'Custom-Audit_CL', rule_id: 'dcr-1' }];
  for (const own of [{ stream: undefined }, { stream: several, rule_id: 'dcr-2' }]) {
    const { deliver, device } = await courier(t, { ...to('sentinel', { ...properties, ...own }), dcrConfig });
    assert.equal(device.routing.targets[0].isRaw, true);
    await deliver(numbered(0, 1));
  }
  assert.equal(records.length, 2);
  const { errors } = await load(t, {
    devices: [ccfDevice(poller(properties.endpoint))],
    ...to('sentinel', { ...properties, stream: undefined }),
  });
  assert.match(errors.join(), /connector "audit": cannot go to the target "out": .*no dcrConfig.streamName/);
});

test('sentinel leaves the events waiting for a 400 that may be its own fault, and warns of a field that Azure cuts', async (t) => {
  let isRepaired = false;
  const { url } = await serve(t, ({ path }) => {
    if (path.endsWith('/token')) return { access_token: 'token' };
    return isRepaired ? reply(204) : reply(400, { error: { code: 'SomethingNew' } });
  });
  const properties = { tenant_id: 't', client_id: 'c', client_secret: 'secret', rule_id: 'r', stream: 's' };
  const { deliver, deadLetters, warnings } = await courier(
    t,
    to('sentinel', { ...properties, authority: url, endpoint: url }),
  );
  assert.match((await deliver(numbered(0, 2))).failure.message, /taken none.*SomethingNew/);
  isRepaired = true;
  await deliver(padded(1, 65_536));
  assert.deepEqual([await deadLetters(), warnings], [[], []]);
  await deliver(padded(1, 65_538));
  assert.match(warnings[0], /64 KB/);

  const endpoint = 'https://dce.usgovvirginia-1.ingest.monitor.azure.us';
  const loaded = await load(t, { devices: [ccfDevice(poller(url))], ...to('sentinel', { ...properties, endpoint }) });
  assert.match(loaded.warnings.join(), /scope is that of the public cloud.*monitor\.azure\.us/);
});

test('elastic adds @timestamp for a data stream only, and does not take the failure store for delivery', async (t) => {
  const documents = [];
  const cluster = await serve(t, ({ body }) => {
    const [{ create }, document] = linesOf(body);
    const isRefused = document.isBad || (create._index === 'stream' && !document['@timestamp']);
    if (!isRefused) documents.push(document);
    return { items: [{ create: { status: 201, failure_store: isRefused ? 'used' : undefined } }] };
  });
  const at = (index) => courier(t, to('elastic', { endpoints: [{ endpoint: cluster.url }], index }));
  for (const index of ['plain', 'logs-okta-default', 'stream']) await (await at(index)).deliver(['{ }']);
  assert.deepEqual(documents, [{}, ...Array(2).fill({ '@timestamp': '2026-03-05T07:05:00.000Z' })]);
  assert.equal((await (await at('stream')).deliver([{ isBad: true }])).deadLetters, 1);
});
