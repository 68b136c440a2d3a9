// What the s3 target does when a step fails, against a mock. test/services has it against MinIO.
import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { idsOf, numbered, reply, serve, span } from '../support/api.js';
import { linesIn, mockBucket } from '../support/buckets.js';
import { ccfDevice, poller } from '../support/configs.js';
import { courier, fileTarget, pageOf } from '../support/delivery.js';
import { load } from '../support/engine.js';

const outboxOf = ({ dataDir }) =>
  readdirSync(join(dataDir, 'outbox'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

/** The first try of a page has failed with `fault`. */
async function afterFault(t, fault, more) {
  const bucket = Object.assign(await mockBucket(t), { fault });
  const rig = await courier(t, { targets: [bucket.target(), fileTarget('out')], ...more });
  const page = pageOf(numbered(0, 3), false);
  const first = await rig.open({ id: 'p' });
  await assert.rejects(first.deliver(page), /Target "archive" did not accept/);
  assert.equal(first.progress.sequence, 0);
  await first.close();
  bucket.fault = undefined;
  return { ...rig, bucket, page };
}

for (const fault of ['down', 'lost answer']) {
  test(`after "${fault}", the very object is sent again, and no page is asked for twice`, async (t) => {
    const { open, bucket, folder, page } = await afterFault(t, fault);
    page.acknowledge = t.mock.fn();
    const undelivered = [page, pageOf(numbered(3, 5))];
    const second = await open({ id: 'p' });
    await second.resume(undelivered);
    assert.deepEqual([second.progress.pages, undelivered.length, page.acknowledge.mock.callCount()], [1, 1, 1]);
    await second.deliver(undelivered[0]);
    await second.close();
    assert.deepEqual([idsOf(bucket.events()), idsOf(folder.events('out'))], [span(0, 5), span(0, 5)]);
    assert.deepEqual(outboxOf(folder), []);
  });
}

test('records the dedupe keys of a page only once its object has arrived', async (t) => {
  const properties = { dedupe: '$.id' };
  const abandoned = await afterFault(t, 'down', { properties });
  await abandoned.deliver(numbered(0, 3), { id: 'another pass' });
  assert.deepEqual([idsOf(abandoned.bucket.events()), outboxOf(abandoned.folder)], [span(0, 3), []]);

  const { open, deliver } = await afterFault(t, 'down', { properties });
  const second = await open({ id: 'p' });
  await second.resume([]);
  await second.close();
  assert.equal((await deliver(numbered(0, 4))).duplicates, 3);
});

test('an object that was damaged in the outbox is not sent, and its page is read again', async (t) => {
  const { open, bucket, folder } = await afterFault(t, 'down');
  writeFileSync(outboxOf(folder)[0], 'cut sho');
  const second = await open({ id: 'p' });
  await second.resume([]);
  await second.close();
  assert.deepEqual([second.progress.pages, bucket.objects.size], [0, 0]);
});

test('stores nothing while another target fails, so that a page that then changes repeats no event', async (t) => {
  const bucket = await mockBucket(t);
  const hook = await serve(t, () => (hook.calls.length === 1 ? reply(503) : {}));
  const targets = [bucket.target(), { name: 'hook', type: 'http', properties: { url: hook.url } }];
  for (const second of [numbered(0, 3), numbered(0, 4).reverse()]) {
    hook.calls.length = 0;
    bucket.objects.clear();
    const { deliver } = await courier(t, { targets });
    assert.ok((await deliver(numbered(0, 3), { id: 'p' })).failure);
    await deliver(second, { id: 'p' });
    assert.deepEqual(bucket.events(), second);
  }
});

test('files events by table and by their own day, and cuts a large page into equal objects', async (t) => {
  const bucket = Object.assign(await mockBucket(t), { hasNoConditions: true });
  const targets = [bucket.target({ prefix: 'raw/{{_ingest.table}}/', max_size: '1KB' })];
  const { deliver } = await courier(t, { targets, properties: { event_time: '$.at' } });
  const events = [...span(0, 40).map(() => ({ at: '2025-12-31T23:59:59Z' })), { at: '2026-01-01T00:00:00Z' }, {}];
  await deliver(events, { tables: events.map(({ at }) => (at ? 'Okta_CL' : '../up')) });
  const stored = [...bucket.objects].map(
    ([key, body]) => `${key.replace(/-\w{8,}/g, '')} ${linesIn(key, body).length}`,
  );
  assert.deepEqual(stored.sort(), [
    'raw/Okta_CL/saas/audit/2025/12/31/20251231T235959Z.ndjson.gz 20',
    'raw/Okta_CL/saas/audit/2025/12/31/20251231T235959Z.ndjson.gz 20',
    'raw/Okta_CL/saas/audit/2026/01/01/20260101T000000Z.ndjson.gz 1',
    'raw/_._up/saas/audit/2026/03/05/20260305T070500Z.ndjson.gz 1',
  ]);
});

test('the same events in a later poll are another object', async (t) => {
  const bucket = await mockBucket(t);
  const { deliver } = await courier(t, { targets: [bucket.target()] });
  for (const _ of span(0, 2)) await deliver(numbered(0, 1));
  assert.equal(bucket.objects.size, 2);
});

test('a page that answers 200 to anything is not taken for a store', async (t) => {
  const [bucket, page] = [await mockBucket(t), await serve(t, () => '')];
  const { deliver } = await courier(t, { targets: [bucket.target({ endpoint: page.url })] });
  assert.match((await deliver(numbered(0, 1))).failure.message, /not that of an object store/);
});

test('bad properties are refused by line', async (t) => {
  for (const { why, ...properties } of [
    { bucket: 's3://logs/raw', why: /bucket must be the name of a bucket alone/ },
    { prefix: 'a/../b', why: /prefix must not have a part/ },
    { prefix: '{{_ingest.tennant}}', why: /prefix has a placeholder .*Did you mean "tenant"/ },
    { access_key_id: 'id', why: /secret_access_key is missing/ },
    { max_size: '5GB', why: /max_size must be at most 256MB/ },
    { compression: 'zstd', why: /compression .*zstd/ },
  ]) {
    const targets = [{ name: 'archive', type: 's3', properties: { bucket: 'logs', ...properties } }];
    const { errors } = await load(t, { devices: [ccfDevice(poller('https://api.example.com'))], targets });
    assert.match(errors.join('\n'), new RegExp(`^pollard.yaml:\\d+: target "archive": .*${why.source}.*$`));
  }
});
