import assert from 'node:assert/strict';
import test from 'node:test';
import { deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { numbered, reply, serve, span } from '../support/api.js';
import { ccfDevice, poller } from '../support/configs.js';
import { engine } from '../support/engine.js';

async function connect(t, answer, response, { properties, ...more } = {}) {
  const api = await serve(t, typeof answer === 'function' ? answer : () => answer);
  const resource = poller(api.url, { response: { eventsJsonPaths: ['$'], ...response }, ...more });
  return { api, ...(await engine(t, ccfDevice(resource, properties))) };
}

const read = async (...args) => (await connect(...args)).poll();
const jsonLines = (events) => events.map((event) => `${JSON.stringify(event)}\n`).join('');

test('CSV keeps every cell as text, in the order of its columns', async (t) => {
  const { lines } = await read(t, '\uFEFFb;2;b\r\n007;"x;""y""\nz";\r\n\r\n;;\r\n', {
    format: 'CSV',
    csvDelimiter: ';',
  });
  assert.deepEqual(lines, ['{"b":"007","2":"x;\\"y\\"\\nz","b_2":""}']);
  const headless = await read(t, "a\t'b\tc'\n", {
    format: 'csv',
    hasCsvHeader: false,
    csvDelimiter: '\\t',
    csvEscape: "'",
  });
  assert.deepEqual(headless.events, [{ col0: 'a', col1: 'b\tc' }]);
});

test('a body that is not the declared format fails the poll, and ships nothing', async (t) => {
  const cases = [
    ['a,b\n1,2\n3', { format: 'csv' }, /not valid CSV: line 3 has 1 column, not 2/],
    ['<!DOCTYPE html>\n<p>Sign in', { format: 'csv' }, /not valid CSV: it is a web page/],
    ['<r><e>1</e><e>', { format: 'xml' }, /not valid XML: it is cut short/],
    ['<html><body>Sign in</body></html>', { format: 'xml' }, /web page/],
    [`${'<a>'.repeat(200)}${'</a>'.repeat(200)}`, { format: 'xml' }, /nests deeper than the limit/],
    ['{"id":1}\n{"id":', { format: 'jsonl' }, /not valid JSON/],
    [gzipSync('[{"id":1}]').subarray(0, 20), { isGzipCompressed: true }, /not valid gzip/],
  ];
  for (const [body, response, message] of cases) {
    const { events, failure } = await read(t, body, response);
    assert.match(failure?.message, message);
    assert.deepEqual(events, []);
  }
});

test('XML keeps attributes and digits, and does not expand the entities that it declares', async (t) => {
  const xml =
    '<!DOCTYPE r [<!ENTITY big "BIG">]><r><e id="007">a &amp;lt; &#xE9;&big;</e><e><n>1.50</n><c><![CDATA[&amp;]]></c></e></r>';
  const { events } = await read(t, xml, { format: 'xml', eventsJsonPaths: ['$.r.e'] });
  assert.deepEqual(events, [
    { '#text': 'a &lt; é&big;', '@id': '007' },
    { n: '1.50', c: { '#cdata-section': '&amp;' } },
  ]);
});

test('reads gzip, several gzip members, both kinds of deflate, and what Content-Encoding has already undone', async (t) => {
  const json = '[{"id":0},{"id":1}]';
  const cases = [
    [gzipSync(json), { isGzipCompressed: true }],
    [reply(200, gzipSync(json), { 'content-encoding': 'gzip' }), { isGzipCompressed: true }],
    [
      Buffer.concat([gzipSync('{"id":0}'), gzipSync('{"id":1}')]),
      { isGzipCompressed: true, compressionAlgo: 'multi-gzip' },
    ],
    [deflateSync(json), { compressionAlgo: 'deflate' }],
    [deflateRawSync(json), { compressionAlgo: 'deflate' }],
  ];
  for (const [body, response] of cases) assert.deepEqual((await read(t, body, response)).ids, [0, 1]);
});

test('the size limit counts a compressed file as what it holds', async (t) => {
  const bomb = gzipSync(`["${'x'.repeat(3_000_000)}"]`);
  const { failure } = await read(t, bomb, { isGzipCompressed: true }, { properties: { max_response_mb: 1 } });
  assert.match(failure.message, /larger than the limit of 1 MB/);
});

test('convertChildPropertiesToArray and addOnAttributes', async (t) => {
  const body = '{"data":{"a":[{"n":1.50},{"site":1}],"b":{},"c":7}}';
  const response = { eventsJsonPaths: ['$.data'], convertChildPropertiesToArray: true };
  const { lines } = await read(t, body, response, { addOnAttributes: { site: 'a"b' } });
  assert.deepEqual(lines, [
    '{"n":1.50,"site":"a\\"b"}',
    '{"site":"a\\"b"}',
    '{"site":"a\\"b"}',
    '{"value":7,"site":"a\\"b"}',
  ]);
});

test('an event stream that stays open is read until it falls quiet', async (t) => {
  const answer = (_, response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.write('event: heartbeat\ndata: {}\n\n: note\ndata: {"events":\ndata: [{"id":0},{"id":1}]}\n\n');
    setTimeout(() => response.write('data: {"events":[{"id":2}]}\n\n'), 50);
  };
  const { ids } = await read(t, answer, { eventsJsonPaths: ['$.events'] }, { request: { timeoutInSeconds: 2 } });
  assert.deepEqual(ids, [0, 1, 2]);
});

for (const [format, print] of [
  ['csv', (events) => `id,text\n${events.map(({ id, text }) => `${id},${text}\n`).join('')}`],
  ['json', jsonLines],
]) {
  test(`a long ${format} download is delivered while it arrives, and goes on after a cut without repeats`, async (t) => {
    const body = print(span(0, 30_000).map((id) => ({ id, text: 'x'.repeat(300) })));
    const { api, poll } = await connect(
      t,
      (_, response) => {
        if (api.calls.length > 1) return body;
        response.write(body.slice(0, body.length * 0.8), () => response.destroy());
      },
      { format },
    );
    const first = await poll();
    assert.ok(first.failure.traits.retryable && first.ids.length >= 10_000);
    assert.deepEqual([...first.ids, ...(await poll()).ids].map(Number), span(0, 30_000));
  });
}

test('a download that has changed since it was cut is delivered whole', async (t) => {
  for (const changed of [0, 7000]) {
    const events = numbered(0, 20_000);
    const { api, poll } = await connect(
      t,
      () => (api.calls.length > 1 ? jsonLines(events.with(changed, { id: -1 })) : `${jsonLines(events)}{`),
      { format: 'jsonl' },
    );
    assert.ok((await poll()).failure);
    assert.equal((await poll()).ids.length, 20_000);
  }
});

test('paging counts all the parts of a long page', async (t) => {
  const paging = { pagingType: 'Offset', offsetParaName: 'at' };
  const { api, poll } = await connect(
    t,
    ({ query }) => jsonLines(numbered(Number(query.at), Math.min(Number(query.at) + 12_000, 13_000))),
    { format: 'jsonl' },
    { paging },
  );
  assert.deepEqual((await poll()).ids, span(0, 13_000));
  assert.deepEqual(
    api.calls.map(({ query }) => query.at),
    ['0', '12000', '13000'],
  );
});
