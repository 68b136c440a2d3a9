// Sources that cannot be asked for the same page twice: WebSockets, and APIs whose reads consume.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { WebSocketServer } from 'ws';
import { objectsIn } from '#pollard/sources/ccf/s3/notices';
import { numbered, reply, serve, span } from '../support/api.js';
import { ccfDevice, poller } from '../support/configs.js';
import { engine, WINDOW } from '../support/engine.js';

describe('a WebSocket', { concurrency: true }, () => {
  async function stream(t, onConnection, { server: options, timeoutInSeconds = 60, ...properties } = {}) {
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0, ...options }).on('connection', onConnection);
    await once(server, 'listening');
    t.after(() => (server.clients.forEach((client) => client.terminate()), server.close()));
    const file = poller(`ws://127.0.0.1:${server.address().port}/stream`, {
      auth: { type: 'APIKey', ApiKey: 'invented', ApiKeyIdentifier: 'Bearer' },
      request: { startTimeAttributeName: 'since', queryTimeFormat: 'UnixTimestamp', timeoutInSeconds },
      response: { eventsJsonPaths: ['$'] },
    });
    return engine(t, ccfDevice({ ...file, kind: 'WebSocket' }, properties));
  }

  test('is read from the cursor until the server closes, and a broken message is set aside', async (t) => {
    let asked;
    const { poll } = await stream(t, (socket, request) => {
      asked = [request.url, request.headers.authorization];
      for (const message of [
        '{"id":9007199254740993}',
        '{"id":',
        ...numbered(0, 12_000).map((each) => JSON.stringify(each)),
      ])
        socket.send(message);
      socket.close(1000);
    });
    const { lines, ids, badRecords, ending } = await poll();
    assert.deepEqual(asked, [`/stream?since=${WINDOW.from / 1000}`, 'Bearer invented']);
    assert.deepEqual([lines[0], ids.slice(1), badRecords.length], ['{"id":9007199254740993}', span(0, 12_000), 1]);
    assert.match(ending.text, /server closed/);
  });

  test('has caught up when an event is as new as the window, or when it is quiet and alive', async (t) => {
    const busy = await stream(t, (socket) => socket.send(JSON.stringify({ ts: WINDOW.to })), { event_time: '$.ts' });
    assert.match((await busy.poll()).ending.text, /reached the present/);
    const skewed = await stream(t, (socket) => socket.send('{"ts":"2999-01-01"}', () => socket.close(1000)), {
      event_time: '$.ts',
    });
    assert.match((await skewed.poll()).ending.text, /server closed/);
    const quiet = await stream(t, () => {}, { timeoutInSeconds: 0.3 });
    let ending;
    // On a loaded machine, so short a timeout may fail a poll.
    for (let tries = 0; !ending && tries < 50; tries++) ({ ending } = await quiet.poll());
    assert.match(ending.text, /fell quiet/);
  });

  test('does not finish its window when it breaks, is dead, or is refused', async (t) => {
    const cases = [
      [(socket) => socket.send('{"id":0}', () => socket.terminate()), {}, /code 1006|ECONNRESET/],
      [() => {}, { server: { autoPong: false }, timeoutInSeconds: 0.2 }, /no ping|no answer|timed out/],
      [() => {}, { server: { verifyClient: () => false } }, /HTTP 401/],
    ];
    for (const [onConnection, options, message] of cases) {
      const { failure, ending } = await (await stream(t, onConnection, options)).poll();
      assert.match(failure.message, message);
      assert.equal(ending, undefined);
    }
  });
});

describe('an API whose reads consume', () => {
  async function iterator(t, path, request, isLost) {
    let page = -1;
    const api = await serve(t, ({ query }, response) => {
      if (query.operation === 'next' && isLost(++page)) return void response.destroy();
      return page < 0 ? reply(400) : { events: numbered(page * 2, Math.min(page * 2 + 2, 8)) };
    });
    return { ...api, ...(await engine(t, ccfDevice(poller(api.url + path, { request })))) };
  }

  for (const [name, path, request] of [
    ['Netskope', '/api/v2/events/dataexport/events/alert?operation=next', {}],
    [
      'one that names its operation',
      '/',
      { queryParameters: { operation: 'next' }, resendParameters: { operation: 'again' } },
    ],
  ]) {
    test(`repeats each lost answer once: ${name}`, async (t) => {
      const { poll } = await iterator(t, path, request, (page) => [0, 2, 3].includes(page));
      const ids = [];
      for (let polls = 0; polls < 7; polls++) ids.push(...(await poll()).ids);
      assert.deepEqual(ids, span(0, 8));
    });
  }

  test('gives a page again whose delivery was not recorded, and a trial consumes nothing', async (t) => {
    const { poll, positions, device, context, calls } = await iterator(
      t,
      '/dataexport/a?operation=next',
      {},
      () => false,
    );
    await poll();
    const recorded = positions.get('audit');
    await poll();
    positions.set('audit', recorded);
    assert.deepEqual((await poll()).ids, span(2, 6));
    calls.length = 0;
    const trial = device.connectors[0].source.read({ window: WINDOW, position: null, isRepeat: true }, context);
    for await (const { events } of trial) assert.equal(events.length, 2);
    assert.deepEqual(
      calls.map(({ query }) => query.operation),
      ['resend'],
    );
  });
});

test("finds the objects that a queue's message names, in each of its forms", () => {
  const s3 = (key) => ({ bucket: { name: 'logs' }, object: { key } });
  const direct = {
    Records: [
      { eventName: 'ObjectCreated:Put', s3: s3('a+b%2Bc') },
      { eventName: 'ObjectRemoved:Delete', s3: s3('x') },
    ],
  };
  const keysIn = (notice) => objectsIn(JSON.stringify(notice))?.map(({ bucket, key }) => `${bucket}/${key}`);
  for (const notice of [
    direct,
    { Type: 'Notification', Message: JSON.stringify(direct) },
    { 'detail-type': 'Object Created', detail: s3('a b+c') },
    { bucket: 'logs', files: [{ path: 'a b+c' }] },
    { s3Bucket: 'logs', s3ObjectKey: ['a b+c'] },
  ])
    assert.deepEqual(keysIn(notice), ['logs/a b+c']);
  assert.deepEqual(
    [{ Event: 's3:TestEvent' }, { Records: [{ eventName: 'ConsoleLogin' }] }, { Records: [{}] }, 'text'].map(keysIn),
    [[], undefined, undefined, undefined],
  );
});
