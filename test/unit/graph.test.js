import assert from 'node:assert/strict';
import { test } from 'node:test';
import { numbered, reply, serve, span } from '../support/api.js';
import { engine, load, WINDOW } from '../support/engine.js';

const APP = { tenant_id: 'contoso.example', client_id: 'app', client_secret: 'very-secret' };
const device = (properties) => ({ id: 1, name: 'entra', type: 'graph', properties: { ...APP, ...properties } });

/** `answer` gets each data request, and a function that makes a link back to the same path. */
async function graph(t, properties, answer) {
  const api = await serve(t, (call) =>
    call.path === '/token'
      ? { access_token: 'graph-token', expires_in: 3600 }
      : answer(call, (query) => `${api.url}${call.path}?${query}`),
  );
  const urls = { base_url: `${api.url}/v1.0`, token_url: `${api.url}/token` };
  const polling = await engine(t, device({ ...urls, rate_limiter_num_requests: 1000, ...properties }));
  return { ...polling, api, pages: () => api.calls.filter(({ path }) => path !== '/token') };
}

async function connector(t, properties) {
  return (await engine(t, device(properties))).device.connectors[0];
}

const firstRequest = async (t, properties) => (await connector(t, properties)).source.firstRequest(WINDOW);

test('follows next links as given, past an empty page, with its headers on each', async (t) => {
  const { poll, pages, api } = await graph(
    t,
    { query: '/users', headers: { ConsistencyLevel: 'eventual' } },
    ({ query }, link) =>
      ({
        undefined: { value: numbered(0, 2), '@odata.nextLink': link('$skiptoken=a%2Bb%3d') },
        'a+b=': { value: [], '@odata.nextLink': link('$skiptoken=c') },
        c: { value: numbered(2, 3) },
      })[query.$skiptoken],
  );
  assert.deepEqual((await poll()).ids, span(0, 3));
  assert.deepEqual(
    pages().map(({ url }) => url),
    ['/v1.0/users?$top=999', '/v1.0/users?$skiptoken=a%2Bb%3d', '/v1.0/users?$skiptoken=c'],
  );
  for (const { headers } of pages())
    assert.deepEqual([headers.consistencylevel, headers.authorization], ['eventual', 'Bearer graph-token']);
  assert.deepEqual(Object.fromEntries(new URLSearchParams(api.calls[0].body)), {
    grant_type: 'client_credentials',
    client_id: 'app',
    client_secret: 'very-secret',
    scope: `${api.url}/.default`,
  });
  assert.deepEqual((await poll()).ids, span(0, 3), 'a snapshot is read whole each time');
});

test('takes a query in each form in which people paste it', async (t) => {
  const forms = {
    users: 'v1.0/users?$top=999',
    ' /users \n': 'v1.0/users?$top=999',
    '/v1.0/users': 'v1.0/users?$top=999',
    '/beta/users': 'beta/users?$top=999',
    'https://graph.microsoft.com/beta/users?$Top=5': 'beta/users?$Top=5',
    "/users?$filter=mail eq 'a#EXT#'": "v1.0/users?$filter=mail eq 'a%23EXT%23'&$top=999",
  };
  for (const [query, url] of Object.entries(forms))
    assert.equal((await firstRequest(t, { query })).url, `https://graph.microsoft.com/${url}`);
  assert.match((await firstRequest(t, { query: '/subscribedSkus', page_size: 0 })).url, /subscribedSkus$/);
});

test('is an hourly snapshot, a delta or windowed, by its query', async (t) => {
  const kindOf = async (properties) => {
    const { name, schedule } = await connector(t, properties);
    return [name, schedule.intervalMs, schedule.bounds, schedule.persistent];
  };
  assert.deepEqual(await kindOf({ query: '/groups' }), ['groups', 3_600_000, 'none', false]);
  assert.deepEqual(await kindOf({ query: '/users/delta()?$select=id' }), ['users', 10_000, 'none', true]);
  assert.deepEqual(await kindOf({ query: '/auditLogs/signIns', time_field: 'createdDateTime' }), [
    'signIns',
    10_000,
    'both',
    false,
  ]);
});

test('retries by initial_delay, max_delay and max_attempts', async (t) => {
  const retryOf = async (properties) => (await connector(t, { query: '/users', ...properties })).schedule.retry;
  assert.deepEqual(await retryOf({ timeout: null }), {
    count: 4,
    firstDelayMs: 1000,
    maxDelayMs: 3_600_000,
    factor: 2,
  });
  assert.deepEqual(await retryOf({ max_attempts: '2', initial_delay: 50, max_delay: 70 }), {
    count: 1,
    firstDelayMs: 50,
    maxDelayMs: 70,
    factor: 2,
  });
  assert.equal((await retryOf({ max_delay: null })).maxDelayMs, Number.MAX_SAFE_INTEGER);
});

test('gives up on a request after timeout, and passes on a fractional Retry-After', async (t) => {
  const { poll, pages } = await graph(t, { query: '/users', timeout: 1000 }, () =>
    pages().length === 1 ? undefined : reply(429, '', { 'retry-after': '2.128' }),
  );
  assert.match((await poll()).failure.message, /no complete answer within 1 s/);
  const { retryable, retryAfterMs } = (await poll()).failure.traits;
  assert.deepEqual([retryable, Math.round(retryAfterMs)], [true, 2128]);
});

test("adds the window to the query's own filter", async (t) => {
  const { poll, pages } = await graph(
    t,
    { query: "/auditLogs/signIns?$filter=a eq 'x' or b eq 1", time_field: 'createdDateTime' },
    () => ({ value: [] }),
  );
  await poll();
  assert.equal(
    pages()[0].query.$filter,
    "(a eq 'x' or b eq 1) and createdDateTime ge 2026-03-05T07:00:00Z and createdDateTime le 2026-03-05T07:04:59.9999999Z",
  );
});

test('goes on from the delta link, and delivers a change that looks like the last one', async (t) => {
  const { poll, pages } = await graph(t, { query: '/users/delta' }, ({ query }, link) =>
    query.$skiptoken || query.$deltatoken
      ? { value: [{ id: 1 }], '@odata.deltaLink': link(`$deltatoken=${pages().length}`) }
      : { value: [{ id: 1 }], '@odata.nextLink': link('$skiptoken=s') },
  );
  assert.deepEqual((await poll()).ids, [1, 1]);
  assert.deepEqual((await poll()).ids, [1]);
  await poll();
  assert.deepEqual(
    pages().map(({ url }) => url.split('?')[1]),
    [undefined, '$skiptoken=s', '$deltatoken=2', '$deltatoken=3'],
  );
  assert.equal(pages()[0].headers.prefer, 'odata.maxpagesize=999');
});

for (const [status, code] of [
  [410, 'Gone'],
  [400, 'syncStateNotFound'],
]) {
  test(`syncs in full on a ${status} ${code}, even if it first began at the latest`, async (t) => {
    const { poll } = await graph(t, { query: '/users/delta?$deltaToken=latest' }, ({ query }, link) => {
      if (query.$deltaToken === 'old') return reply(status, { error: { code } });
      if (query.$deltaToken === 'latest') return { value: [], '@odata.deltaLink': link('$deltaToken=old') };
      return { value: query.$deltaToken ? [] : numbered(0, 3), '@odata.deltaLink': link('$deltaToken=new') };
    });
    assert.deepEqual((await poll()).ids, []);
    assert.deepEqual((await poll()).ids, span(0, 3));
    assert.deepEqual((await poll()).ids, []);
  });
}

test('fails the poll when a full sync expires too, and starts over in the next', async (t) => {
  let isBroken = true;
  const { poll } = await graph(t, { query: '/users/delta' }, ({ query }, link) => {
    if (!query.$skiptoken) return { value: [{ id: 0 }], '@odata.nextLink': link('$skiptoken=s') };
    return isBroken ? reply(410) : { value: [{ id: 1 }], '@odata.deltaLink': link('$deltatoken=d') };
  });
  const { ids, failure } = await poll();
  assert.deepEqual([ids, failure.traits.status], [[0, 0], 410]);
  isBroken = false;
  assert.deepEqual((await poll()).ids, [0, 1]);
});

test('keeps the delta link through any other failure', async (t) => {
  const { poll, pages } = await graph(t, { query: '/users/delta' }, (_, link) =>
    pages().length === 2 ? reply(403) : { value: [], '@odata.deltaLink': link('$deltatoken=d') },
  );
  await poll();
  assert.equal((await poll()).failure.traits.status, 403);
  await poll();
  assert.equal(pages()[2].query.$deltatoken, 'd');
});

test('ships records byte for byte, and a single entity as one event', async (t) => {
  const entity = '{"@odata.context":"$metadata#policies/authorizationPolicy/$entity","size":9007199254740993}';
  const bodies = ['{"value":[{"size":9007199254740993,"a":1.10}]}', entity];
  const { poll } = await graph(t, { query: '/things' }, () => bodies.shift());
  assert.deepEqual((await poll()).lines, ['{"size":9007199254740993,"a":1.10}']);
  assert.deepEqual((await poll()).lines, [entity]);
});

test('does not take an error, another shape or a link to itself for a page', async (t) => {
  const { poll, pages } = await graph(
    t,
    { query: '/users' },
    (_, link) =>
      [{ error: { code: 'Oops' } }, { items: [] }][pages().length - 1] ?? { value: [], '@odata.nextLink': link('a') },
  );
  assert.match((await poll()).failure.message, /reports .*Oops/);
  assert.match((await poll()).failure.message, /no list at "value"/);
  assert.match((await poll()).failure.message, /links to itself/);
});

test('keeps its token from a link to another origin', async (t) => {
  const other = await serve(t, () => ({ value: [] }));
  const { poll } = await graph(t, { query: '/users' }, () => ({ value: [], '@odata.nextLink': `${other.url}/next` }));
  await poll();
  assert.equal(other.calls[0].headers.authorization, undefined);
});

test('drops its link when the tenant or query changes, and not when the secret does', async (t) => {
  const identityOf = async (properties) => (await connector(t, { query: '/users/delta', ...properties })).identity;
  const before = await identityOf({});
  assert.equal(await identityOf({ client_secret: 'rotated', page_size: 5 }), before);
  assert.notEqual(await identityOf({ tenant_id: 'other' }), before);
  assert.notEqual(await identityOf({ query: '/users/delta?$select=mail' }), before);
});

test('names each bad property', async (t) => {
  const cases = [
    [{ rate_limiter_duration: '1s' }, /rate_limiter_duration "1s" is not an ISO 8601 duration/],
    [{ rate_limiter_duration: 'PT0S' }, /above zero/],
    [{ rate_limiter_duration: 'P1M' }, /A minute is PT1M/],
    [{ base_url: 'graph.microsoft.com' }, /base_url must be a URL/],
    [{ client_secret: null }, /client_secret is missing/],
    [{ max_attempts: 0 }, /max_attempts must be more than 0/],
    [{ query: 'https://elsewhere.example/users' }, /query is not at https:\/\/graph.microsoft.com/],
    [{ query: '?$select=id' }, /query names no resource/],
    [{ time_field: 'a eq 1 or b' }, /time_field must be a property/],
    [{ query: '/users/delta', time_field: 'at' }, /time_field does not apply to a delta query/],
  ];
  for (const [properties, message] of cases) {
    const { errors } = await load(t, device(Object.assign({ query: '/users' }, properties)));
    assert.equal(errors.length, 1, errors.join('\n'));
    assert.match(errors[0], message);
  }
});

for (const [query, top] of [
  ['/users', '999'],
  ['/identityProtection/riskDetections', '500'],
  ['/users/me/joinedTeams', null],
]) {
  test(`asks ${query} for ${top ?? 'no number of'} records a page`, async (t) => {
    assert.equal(new URL((await firstRequest(t, { query })).url).searchParams.get('$top'), top);
  });
}

test('starts over when the token of a page is not found', async (t) => {
  let isExpired = true;
  const { poll } = await graph(t, { query: '/users' }, ({ query }, link) => {
    if (!query.$skiptoken) return { value: numbered(0, 1), '@odata.nextLink': link(`$skiptoken=${isExpired}`) };
    isExpired = false;
    const error = { code: 'DirectoryPageTokenNotFoundException' };
    return query.$skiptoken === 'true' ? reply(400, { error }) : { value: numbered(1, 2) };
  });
  const ids = [...(await poll()).ids, ...(await poll()).ids];
  assert.ok(ids.includes(1));
});
