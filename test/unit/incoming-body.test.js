// The body of a response on its way from the socket, over real HTTP.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import test from 'node:test';
import { gzipSync } from 'node:zlib';
import { DEFAULT_TRANSPORT, transmit } from '#pollard/http/client';
import { IncomingBody } from '#pollard/http/incoming-body';

async function answered(t, answer, transport) {
  const server = createServer((_, response) => answer(response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const request = { method: 'GET', url: `http://127.0.0.1:${server.address().port}/`, headers: {} };
  return transmit(request, { ...DEFAULT_TRANSPORT, ...transport }, new AbortController().signal);
}

test('a body of many megabytes arrives whole, with and without gzip', async (t) => {
  const bytes = randomBytes(5_000_000);
  const plain = await answered(t, (response) => response.end(bytes));
  const zipped = await answered(t, (response) => response.setHeader('content-encoding', 'gzip').end(gzipSync(bytes)));
  for (const response of [plain, zipped]) assert.ok(bytes.equals(await response.bytes()));
});

test('a stream gives what has come without waiting for more, and then the failure that cuts it', async (t) => {
  let sending;
  const chunks = (await answered(t, (response) => (sending = response).write('first'))).stream();
  assert.equal(String((await chunks.next()).value), 'first');
  sending.write('second', () => sending.socket.end());
  assert.equal(String((await chunks.next()).value), 'second');
  await assert.rejects(chunks.next(), ({ traits }) => traits.kind === 'network' && traits.retryable);
});

test('early hints are not the answer', async (t) => {
  const response = await answered(t, (sending) => {
    sending.writeEarlyHints({ link: '</a.css>; rel=preload' });
    sending.end('late');
  });
  assert.deepEqual([response.status, await response.text()], [200, 'late']);
});

test('a body that is discarded, left or too large closes its connection', async (t) => {
  const ways = [
    (response) => response.discard(),
    async (response) => {
      for await (const _ of response.stream()) break;
    },
    (response) => assert.rejects(response.bytes(), /is larger than the limit/),
  ];
  for (const [nth, leave] of ways.entries()) {
    const closings = [];
    const endless = (sending) => {
      closings.push(once(sending, 'close'));
      sending.write('x'.repeat(100));
    };
    await leave(await answered(t, endless, { maxBytes: nth === 2 ? 10 : 1000, timeoutMs: 3_600_000 }));
    assert.equal((await Promise.all(closings)).length, 1);
  }
});

test('the socket is paused while a megabyte waits for its reader', async () => {
  const calls = [];
  const body = new IncomingBody({ pause: () => calls.push('pause'), resume: () => calls.push('resume') });
  for (const size of [600_000, 600_000]) body.add(Buffer.alloc(size));
  assert.deepEqual(calls, ['pause']);
  assert.equal((await body.chunks().next()).value.length, 1_200_000);
  assert.deepEqual(calls, ['pause', 'resume']);
});
