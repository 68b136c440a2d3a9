// Events a second from one paged API into MinIO, beside a bare loop with the same client, bytes and compression.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { span } from '../test/support/api.js';
import { KEYS, minio } from '../test/support/buckets.js';
import { ccfDevice, CURSOR_PAGING, poller } from '../test/support/configs.js';
import { pagedApi } from './events.js';
import { flags, inProject, median, report, whole } from './harness.js';

const { events, rounds } = flags({ events: 500_000, rounds: 3 });
const size = 1000;
const pages = Math.ceil(events / size);

const bare = (_, api, { endpoint }, prefix) =>
  promisify(execFile)(process.execPath, [join(import.meta.dirname, 'bare-s3.js'), api.url, pages, endpoint, prefix], {
    env: { AWS_ACCESS_KEY_ID: KEYS.access_key_id, AWS_SECRET_ACCESS_KEY: KEYS.secret_access_key },
  });

const pollard = (settings) => (project, api, store, prefix) => {
  const devices = [ccfDevice(poller(api.url, { paging: CURSOR_PAGING }), settings)];
  const targets = [{ name: 'archive', type: 's3', properties: { ...store.properties, prefix } }];
  return project.configure({ devices, targets }).runOnce();
};

/** From the first request to the API until the last object is stored. */
async function rateOf(collect, store, prefix) {
  const api = await pagedApi({ pages, size });
  let began;
  const watch = setInterval(() => (began ??= api.page() < 0 ? undefined : Date.now()), 1);
  await inProject((project) => collect(project, api, store, prefix)).finally(() => (api.close(), clearInterval(watch)));
  const { Contents } = await store.call('ListObjectsV2', { Prefix: prefix });
  assert.equal(api.page(), pages - 1);
  return (pages * size * 1000) / (Math.max(...Contents.map(({ LastModified }) => LastModified)) - began);
}

await inProject(async (_, t) => {
  const store = await minio(t);
  const contenders = [bare, pollard(), pollard({ event_time: '$.published' })];
  const rates = contenders.map(() => []);
  for (const round of span(0, rounds)) {
    for (const [index, collect] of contenders.entries())
      rates[index].push(await rateOf(collect, store, `${round}-${index}/`));
  }
  const [loop, plain, timed] = rates.map(median);
  for (const [name, rate] of Object.entries({ s3: plain, 's3 with event_time': timed }))
    report(
      `${name}: ${whole(rate)} events/s, ${whole((100 * rate) / loop)}% of a bare loop (${whole(loop)})`,
      rate >= 0.7 * loop,
    );
});
