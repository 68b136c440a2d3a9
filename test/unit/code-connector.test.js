import assert from 'node:assert/strict';
import { test } from 'node:test';
import { idsOf, numbered, reply, serve, span } from '../support/api.js';
import { engine, load, WINDOW } from '../support/engine.js';

const HOOKS = {
  tables: `{ items: { uri: 'items' }, search: { uri: '/items/search', method: 'post' } }`,
  buildArgs: `(table, spec, offset = 0) => ({ query: { offset, filter: spec.filter, since: spec.window?.from } })`,
  extractRecords: `(response) => response.items`,
  hasNextPage: `(response, fetched) => fetched < response.total`,
  nextPageState: `(response, offset = 0) => offset + response.items.length`,
};

/** One hook on each line, from line 2 on. */
function moduleWith(hooks = {}) {
  const entries = Object.entries({ ...HOOKS, ...hooks }).filter(([, code]) => code !== undefined);
  return `export default {\n${entries.map(([name, code]) => `${name}: ${code},\n`).join('')}};`;
}

function device(properties) {
  const usual = { module: 'shop.mjs', url: 'https://shop.example/v1', table: 'items' };
  return { id: 1, name: 'shop', type: 'custom', properties: { ...usual, ...properties } };
}

const listing =
  (total) =>
  ({ query }) => ({ items: numbered(+query.offset, Math.min(+query.offset + 10, total)), total });

async function shop(t, { hooks, answer = listing(25), ...properties } = {}) {
  const api = await serve(t, answer);
  const polling = await engine(t, device({ url: `${api.url}/v1`, ...properties }), { 'shop.mjs': moduleWith(hooks) });
  async function query(asked) {
    const rows = [];
    for await (const batch of polling.device.query({ path: 'items', ...asked }, polling.context))
      rows.push(...batch.map((row) => JSON.parse(row)));
    return rows;
  }
  return { ...polling, ...api, query };
}

const problemsOf = (t, properties, hooks) => load(t, device(properties), { 'shop.mjs': moduleWith(hooks) });

test('pages by the hooks, and reads everything again in the next poll', async (t) => {
  const {
    poll,
    calls,
    device: { connectors },
  } = await shop(t, { auth: 'Key abcdef' });
  assert.deepEqual((await poll()).ids, span(0, 25));
  assert.deepEqual(
    calls.map(({ url }) => url),
    ['/v1/items?offset=0', '/v1/items?offset=10', '/v1/items?offset=20'],
  );
  assert.equal(calls[0].headers.authorization, 'Key abcdef');
  assert.deepEqual((await poll()).ids, span(0, 25));
  assert.equal(connectors[0].schedule.intervalMs, 3_600_000);
  assert.equal((await connectors[0].source.firstRequest(WINDOW)).headers.authorization, 'Key ***');
});

test('resumes at the failed page, and still knows how many it has fetched', async (t) => {
  const { poll, calls } = await shop(t, { answer: (call) => (calls.length === 3 ? reply(500) : listing(25)(call)) });
  assert.deepEqual((await poll()).ids, span(0, 20));
  assert.deepEqual((await poll()).ids, span(20, 25));
  assert.equal(calls.length, 4);
});

test('loads TypeScript, ES and CommonJS modules, which find the package wherever they lie', async (t) => {
  const hooks = moduleWith().replace('export default', '').slice(0, -1);
  const modules = {
    'a.ts': `\uFEFFimport { defineConnector, type Table } from 'pollard';\r\nenum E { A }\r\nexport default defineConnector<any, number>(${hooks});`,
    'b.mjs': `import { defineConnector } from 'pollard';\nexport default defineConnector(${hooks});`,
    'c.js': moduleWith(),
    'd.cjs': `module.exports = ${hooks};`,
  };
  const { url } = await serve(t, listing(12));
  for (const module of Object.keys(modules)) {
    const { poll } = await engine(t, device({ module, url }), modules);
    assert.deepEqual((await poll()).ids, span(0, 12), module);
  }
});

test('sends what buildArgs returns, with text kept as text', async (t) => {
  const buildArgs = `(table, { settings, order }) => ({
    query: { q: settings.q, order, ids: [1, 2], at: new Date(0), none: undefined },
    headers: { 'X-Table': table, 'X-Count': 5 },
    body: { q: settings.q },
  })`;
  const { poll, calls } = await shop(t, {
    table: 'search',
    order: 'id',
    settings: { q: 'a&b="c"#' },
    hooks: { buildArgs },
    answer: () => ({ items: [] }),
  });
  await poll();
  const [{ method, url, headers, body }] = calls;
  assert.equal(
    `${method} ${url}`,
    'POST /v1/items/search?q=a%26b%3D%22c%22%23&order=id&ids=1&ids=2&at=1970-01-01T00%3A00%3A00.000Z',
  );
  assert.deepEqual(
    [headers['x-table'], headers['x-count'], headers['content-type']],
    ['search', '5', 'application/json'],
  );
  assert.deepEqual(JSON.parse(body), { q: 'a&b="c"#' });
});

test('follows a link that is the page state, without credentials if it leads elsewhere', async (t) => {
  const other = await serve(t, () => ({ items: numbered(2, 3) }));
  const { poll, calls } = await shop(t, {
    auth: 'Bearer abcdef',
    hooks: {
      buildArgs: '(table, spec, url) => ({ url })',
      hasNextPage: '(r) => r.next',
      nextPageState: '(r) => r.next',
    },
    answer: ({ query }) =>
      query.p ? { items: numbered(1, 2), next: `${other.url}/3` } : { items: numbered(0, 1), next: '/v1/items?p=2' },
  });
  assert.deepEqual((await poll()).ids, span(0, 3));
  assert.deepEqual(
    [calls[1].headers.authorization, other.calls[0].headers.authorization],
    ['Bearer abcdef', undefined],
  );
});

test('keeps the bytes of an unchanged record, and long ids in changed ones and in the page state', async (t) => {
  const first =
    '{"items":[{"id":9007199254740993,"2":1.10,"1":"\\u00e9"},{"id":9007199254740995,"mark":true}],"total":3}';
  const { poll, calls } = await shop(t, {
    hooks: {
      extractRecords: '({ items }) => items.map((item) => (item.mark ? Object.assign(item, { mark: "seen" }) : item))',
      nextPageState: '({ items }) => ({ after: items.at(-1).id })',
      buildArgs: '(table, spec, state) => ({ query: state })',
    },
    answer: ({ query }) => (query.after ? { items: [] } : first),
  });
  assert.deepEqual((await poll()).lines, [
    '{"id":9007199254740993,"2":1.10,"1":"\\u00e9"}',
    '{"id":9007199254740995,"mark":"seen"}',
  ]);
  assert.equal(calls[1].query.after, '9007199254740995');
});

test('WATERMARK gives each window to buildArgs, and names it in the filter', async (t) => {
  const {
    poll,
    calls,
    device: { connectors },
  } = await shop(t, { strategy: 'watermark', time_field: 'at', filter: 'a || b' });
  await poll();
  assert.equal(calls[2].query.since, '2026-03-05T07:00:00.000Z');
  assert.equal(
    calls[2].query.filter,
    "(a || b) && at >= '2026-03-05T07:00:00.000Z' && at < '2026-03-05T07:05:00.000Z'",
  );
  assert.deepEqual([connectors[0].schedule.bounds, connectors[0].schedule.persistent], ['both', false]);
});

test('warns of a WATERMARK connector that asks the same for every window', async (t) => {
  const properties = { strategy: 'WATERMARK', ingestion_delay: 5 };
  assert.deepEqual((await problemsOf(t, properties)).warnings, []);
  const { warnings } = await problemsOf(t, properties, { buildArgs: '() => ({})' });
  assert.match(warnings[0], /buildArgs asks for the same "items" in every window/);
});

test('CUSTOM goes on from the state after the last page', async (t) => {
  let total = 12;
  const { poll, calls } = await shop(t, {
    strategy: 'CUSTOM',
    hooks: { hasNextPage: '(r) => r.items.length === 10' },
    answer: (call) => listing(total)(call),
  });
  assert.deepEqual((await poll()).ids, span(0, 12));
  assert.deepEqual((await poll()).ids, []);
  total = 15;
  assert.deepEqual((await poll()).ids, span(12, 15));
  assert.deepEqual(
    calls.map(({ query }) => query.offset),
    ['0', '10', '12', '12'],
  );
});

test('CUSTOM asks for the last page again if it has no successor, and delivers only what is new', async (t) => {
  let total = 12;
  const { poll } = await shop(t, {
    strategy: 'CUSTOM',
    hooks: {
      hasNextPage: '(r) => r.items.length === 10',
      nextPageState: '(r, offset = 0) => (r.items.length === 10 ? offset + 10 : null)',
    },
    answer: (call) => listing(total)(call),
  });
  await poll();
  total = 15;
  assert.deepEqual((await poll()).ids, span(12, 15));
});

test('retries an idempotent request on 429 and 503, and any request on retryHttpCodes', async (t) => {
  async function retriedOf(properties) {
    let status;
    const { poll } = await shop(t, {
      ...properties,
      answer: (_, response) => (status === 'reset' ? void response.destroy() : reply(status)),
    });
    const retried = [];
    for (status of [400, 429, 500, 503, 'reset']) if ((await poll()).failure.traits.retryable) retried.push(status);
    return retried;
  }
  assert.deepEqual(await retriedOf({}), [429, 503, 'reset']);
  assert.deepEqual(await retriedOf({ table: 'search' }), []);
  assert.deepEqual(await retriedOf({ retryHttpCodes: [500] }), [429, 500, 503, 'reset']);
  assert.deepEqual(await retriedOf({ table: 'search', retryHttpCodes: '500, 503' }), [500, 503]);
});

test("finds a table by name, then by uri, and by the device's name if none is given", async (t) => {
  const tables = `{ shop: { uri: 'a' }, a: { uri: 'b' }, list: { uri: 'c' }, find: { uri: '/c', method: 'POST' } }`;
  const namesOf = async (table) =>
    (await problemsOf(t, { table }, { tables })).devices[0].device.connectors.map(({ name }) => name);
  assert.deepEqual([await namesOf('a'), await namesOf('/b'), await namesOf(null)], [['a'], ['a'], ['shop']]);
  assert.deepEqual(await namesOf(['list', 'a', 'b']), ['list', 'a']);
  assert.match(
    (await problemsOf(t, { table: 'c' }, { tables })).errors[0],
    /"c" matches more than one table: list \(GET c\), find \(POST \/c\)\. Name one/,
  );
  assert.match(
    (await problemsOf(t, { table: 'z' })).errors[0],
    /table "z" is neither .* has: items \(GET items\), search/,
  );
  assert.match(
    (await problemsOf(t, { table: null })).errors[0],
    /table is not set, and the device's name "shop" is neither/,
  );
});

test('names what is wrong with a module or a property', async (t) => {
  const cases = [
    [{}, { hasNextPage: undefined }, /^pollard.yaml:\d+: device "shop": module has no hook hasNextPage\. Add it/],
    [{}, { extractRecords: undefined, extractRecord: '() => []' }, /Rename "extractRecord"/],
    [{}, { ping: 'true' }, /module.ping must be a function/],
    [{}, { tables: '{}' }, /module.tables must not be empty/],
    [{}, { tables: `{ items: { uri: 'a', method: 'GOT' } }` }, /module.tables.items.method "GOT" is not known/],
    [{}, { tables: '{ oops' }, /module cannot be loaded: .*shop.mjs:\d/],
    [{}, { tables: 'missing' }, /cannot be loaded: missing is not defined \(at shop.mjs:2\)/],
    [{ module: 'nowhere.ts' }, {}, /module names nowhere.ts, and there is no such file/],
    [{ url: 'shop.example' }, {}, /url must be a URL/],
    [{ strategy: 'WATERMARK', limit: 5 }, {}, /limit would make WATERMARK skip/],
    [{ time_field: 'at' }, {}, /time_field needs `strategy: WATERMARK`/],
    [
      { oauth2Config: { tokenUrl: 'https://id.example', clientId: 'c', privateKey: 'x' } },
      {},
      /privateKey must be an RSA private key/,
    ],
  ];
  for (const [properties, hooks, message] of cases) {
    const { errors } = await problemsOf(t, properties, hooks);
    assert.equal(errors.length, 1, errors.join('\n'));
    assert.match(errors[0], message);
  }
  assert.match((await load(t, device(), { 'shop.mjs': 'export const a = 1;' })).errors[0], /exports no connector/);
  assert.equal((await problemsOf(t, { url: null }, { buildArgs: undefined })).errors.length, 2);
});

test('a hook that throws or misbehaves fails the poll, and is named', async (t) => {
  const cases = [
    [
      { extractRecords: '(r) => r.data.items' },
      /^The hook extractRecords of shop.mjs threw TypeError: .* \(at shop.mjs:4\)$/,
    ],
    [{ extractRecords: '(r) => r.data' }, /extractRecords .* must return an array/],
    [{ hasNextPage: 'async () => { throw new Error() }' }, /hasNextPage .* must not be async/],
    [{ buildArgs: '() => 0' }, /buildArgs .* must be an object/],
    [{ buildArgs: '() => [0, 1]' }, /buildArgs .* lists 2 values. Name each/],
    [{ buildArgs: '() => ({ querry: {} })' }, /buildArgs .* Did you mean "query"/],
    [{ buildArgs: '() => ({ headers: { a: "b\\r\\nc: d" } })' }, /buildArgs .* headers.a holds a line break/],
    [{ buildArgs: '() => ({ query: { offset: 0 } })' }, /ignoring the paging parameter/],
    [{ nextPageState: '() => undefined' }, /nextPageState .* returned nothing/],
    [{ nextPageState: '(r, offset) => offset + 10' }, /nextPageState .* NaN/],
    [{ hasNextPage: '() => true' }, /nextPageState .* same state after an empty page/],
    [
      { invokeApi: '() => ({ items: [], total: 1 })', nextPageState: '(r, n = 0) => n + 1' },
      /1,000 empty pages in a row/,
    ],
    [{ invokeApi: 'async () => { throw "no" }' }, /invokeApi of shop.mjs threw no$/],
    [{ invokeApi: '(request, { send }) => send(request)' }, /invokeApi .* must return the page's content/],
  ];
  for (const [hooks, message] of cases) {
    const { failure } = await (await shop(t, { hooks })).poll();
    assert.match(failure.message, message);
    assert.ok(!failure.traits.retryable);
  }
});

test('names the right line of a TypeScript module', async (t) => {
  const source = `interface Unused {\n  a: string;\n}\n${moduleWith({ buildArgs: '(table: string) => { throw new Error(table) }' })}`;
  const { poll } = await engine(t, device({ module: 'shop.ts' }), { 'shop.ts': source });
  assert.match((await poll()).failure.message, /threw Error: items \(at shop.ts:6\)/);
});

test('invokeApi can read headers and other formats, and its requests fail as any other', async (t) => {
  const invokeApi = `async (request, { send }) => {
    const response = await send(request);
    return { items: response.text().split(',').map((id) => ({ id: +id })), total: +response.headers['x-total'] };
  }`;
  const { poll, calls } = await shop(t, {
    auth: 'Bearer abcdef',
    hooks: { invokeApi },
    answer: ({ query }) =>
      calls.length === 2
        ? reply(503, 'abcdef is busy')
        : reply(200, query.offset === '0' ? '0,1' : '2', { 'x-total': 3 }),
  });
  const { ids, failure } = await poll();
  assert.deepEqual([ids, failure.traits.retryable], [[0, 1], true]);
  assert.match(failure.message, /503 Service Unavailable: \*\*\* is busy/);
  assert.deepEqual((await poll()).ids, [2]);
  assert.deepEqual([calls[2].url, calls[2].headers.authorization], ['/v1/items?offset=2', 'Bearer abcdef']);
});

test('a stop ends the wait for a hook that never settles', async (t) => {
  const { poll, context } = await shop(t, { hooks: { invokeApi: '() => new Promise(() => {})' } });
  context.signal = AbortSignal.abort();
  assert.match((await poll()).failure.message, /invokeApi .* did not finish on a stop/);
});

test('pings before reading, until the API has once been reachable', async (t) => {
  const { poll, calls } = await shop(t, {
    hooks: { ping: `async ({ send }) => (await send({ url: 'health' })).json()` },
    answer: (call) =>
      call.path === '/v1/health' ? { reachable: calls.length > 1, message: 'closed' } : listing(1)(call),
  });
  assert.match((await poll()).failure.message, /ping .* cannot be reached: closed/);
  await poll();
  await poll();
  assert.deepEqual(
    calls.map(({ path }) => path.slice(4)),
    ['health', 'health', 'items', 'items'],
  );
});

test('a query reads any table live, with a filter, and no page past its limit', async (t) => {
  const { query, calls } = await shop(t, { strategy: 'WATERMARK', filter: 'configured' });
  assert.deepEqual(idsOf(await query({ path: 'items/search', filter: 'asked', limit: 12 })), span(0, 12));
  assert.deepEqual(
    calls.map(({ url }) => url),
    ['/v1/items/search?offset=0&filter=asked', '/v1/items/search?offset=10&filter=asked'],
  );
  await query({ window: WINDOW, limit: 1 });
  assert.deepEqual(calls[2].query, { offset: '0', filter: 'configured', since: '2026-03-05T07:00:00.000Z' });
  await assert.rejects(query({ path: 'nothing' }), /"nothing" is neither .* The connector has: items/);
});

test('a query retries a page once by default, and repeats no row', async (t) => {
  const { query, calls } = await shop(t, {
    answer: (call) => (calls.length === 2 || calls.length > 4 ? reply(503) : listing(25)(call)),
  });
  assert.deepEqual(idsOf(await query()), span(0, 25));
  await assert.rejects(query(), /503/);
  assert.equal(calls.length, 6);
});

test('an aggregate goes to evaluate, and is a clear error without it', async (t) => {
  const { query } = await shop(t, {
    hooks: { evaluate: '(table, { aggregate, filter }) => [{ table, aggregate, filter }]' },
  });
  assert.deepEqual(await query({ aggregate: 'count', filter: 'f' }), [
    { table: 'items', aggregate: 'count', filter: 'f' },
  ]);
  await assert.rejects(
    (await shop(t)).query({ aggregate: 'count' }),
    /cannot aggregate "items": it has no evaluate hook/,
  );
});

test('runs hooks in the style of C3 AI: exported functions, a list of arguments, spec.filter() and this.config()', async (t) => {
  const api = await serve(t, listing(15));
  const module = `
    export const tables = { items: { uri: 'shops/{shop}/items', args: ['offset', 'shop'] } };
    export function buildArgs(type, spec, pageState) { return [pageState == null ? 0 : pageState, spec.filter()]; }
    export function extractRecords(response) { return response.items; }
    export function hasNextPage(response, fetched) { return fetched < response.total; }
    export function nextPageState(response, state) { return (state ?? 0) + this.config().step; }
    export function ping() { return PingResult.make({ url: this.config().url, reachable: !!this.config().url }); }
    export async function* evaluateTupleStream(type, spec) { yield { by: spec.aggregate, filter: spec.filter() }; }`;
  const properties = { url: api.url, filter: 'a/b', settings: { step: 10 } };
  const running = await engine(t, device(properties), { 'shop.mjs': module });
  assert.deepEqual((await running.poll()).ids, span(0, 15));
  assert.equal(api.calls[1].url, '/shops/a%2Fb/items?offset=10');
  const { value } = await running.device.query({ path: 'items', aggregate: 'color' }, running.context).next();
  assert.deepEqual(value.map(String), ['{"by":"color","filter":"a/b"}']);
});

test('stores the checkpoint of a batch once it is read, and goes on inside one that failed', async (t) => {
  let isDown = true;
  const { poll, calls } = await shop(t, {
    strategy: 'CUSTOM',
    hooks: {
      batchesForCustom:
        '(table, day = 0) => [1, 2].filter((n) => n > day).map((n) => ({ filter: `day=${n}`, checkpoint: n }))',
    },
    answer: (call) =>
      isDown && call.query.filter === 'day=2' && call.query.offset === '10' ? reply(500) : listing(15)(call),
  });
  assert.equal((await poll()).ids.length, 25);
  isDown = false;
  assert.deepEqual((await poll()).ids, span(10, 15));
  assert.deepEqual([(await poll()).ids, calls.length], [[], 5]);
});

test('a message shows the settings that only say something about a secret', async (t) => {
  const settings = { authType: 'bearer', keyFields: ['name'], auth_url: 'https://login.test', tokenTtl: 3600 };
  const said = 'no bearer with this name at https://login.test for 3600 s';
  const { poll } = await shop(t, { settings, answer: () => reply(400, said) });
  assert.match((await poll()).failure.message, new RegExp(said));
});

test('a message masks the secrets among the settings', async (t) => {
  const settings = { region: 'north', apiKey: 'hush-1', login: { Authorization: 'Bearer hush-2' }, tokens: ['hush-3'] };
  const { poll } = await shop(t, { settings, answer: () => reply(400, 'north refuses hush-1, hush-2 and hush-3') });
  assert.match((await poll()).failure.message, /north refuses \*\*\*, \*\*\* and \*\*\*/);
});
