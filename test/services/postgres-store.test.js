import assert from 'node:assert/strict';
import test from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { idsOf, numbered, serve, span } from '../support/api.js';
import { ccfDevice, CURSOR_PAGING, cursorPage, poller } from '../support/configs.js';
import { courier } from '../support/delivery.js';
import { eventually, Project } from '../support/project.js';
import { postgres } from '../support/servers.js';

test('the dedupe store, in PostgreSQL', async (t) => {
  const database = await postgres(t);
  const host = (t, name, properties) =>
    courier(t, { storeUrl: database.url, entry: { name }, properties: { dedupe: '$.id', ...properties } });

  await t.test('is shared by hosts', async (t) => {
    const [one, other] = [await host(t, 'shared'), await host(t, 'shared')];
    await one.deliver(numbered(0, 5));
    await other.deliver(numbered(3, 8));
    assert.deepEqual(idsOf(other.folder.events()), [5, 6, 7]);
  });

  await t.test("hands a device's keys to its new name, and gives the old name none", async (t) => {
    const [old, renamed] = [await host(t, 'old'), await host(t, 'new')];
    await old.deliver(numbered(0, 2));
    await old.keys.movePrefixes('old/', 'new/');
    await Promise.all([old.deliver(numbered(0, 1)), renamed.deliver(numbered(0, 3))]);
    assert.deepEqual([idsOf(old.folder.events()), idsOf(renamed.folder.events())], [[0, 1, 0], [2]]);
    await old.keys.dropPrefixes('old/');
    assert.deepEqual([(await old.keys.prefixesOf('old/')).length, (await old.keys.prefixesOf('new/')).length], [0, 1]);
  });

  await t.test('forgets expired keys', async (t) => {
    const { deliver, keys } = await host(t, 'expiring', { dedupe_ttl: 0.2 });
    const recorded = t.mock.method(keys, 'record');
    await deliver(numbered(0, 3));
    await sleep(300);
    await deliver(numbered(3, 4));
    assert.deepEqual([...(await keys.lastSeen(recorded.mock.calls[0].arguments[0].keys))], [0, 0, 0]);
  });

  await t.test('gets the keys that it missed between a checkpoint and an outage', async (t) => {
    const { folder, deliver, keys } = await host(t, 'interrupted');
    const record = keys.record.bind(keys);
    const stopFirst = async (...args) => (await database.stop(), record(...args));
    t.mock.method(keys, 'record', stopFirst, { times: 1 });
    assert.match((await deliver(numbered(0, 3))).failure.message, /dedupe store .* The cursor is held/);
    await database.start();
    await deliver(numbered(0, 4));
    assert.deepEqual(idsOf(folder.events()), span(0, 4));
  });

  await t.test('leaves each event once in the file through kills and a second reading', async (t) => {
    const api = await serve(t, async (call) => (await sleep(5), cursorPage(call, 10_000, 100)));
    const project = new Project(t).configure(ccfDevice(poller(api.url, { paging: CURSOR_PAGING }), { dedupe: '$.id' }));
    project.env.POLLARD_STORE_URL = database.url;
    for (const cursor of [2500, 6000]) {
      const run = project.run('--once');
      await eventually(() => api.calls.at(-1)?.query.cursor >= cursor);
      await run.kill();
    }
    await project.runOnce();
    await project.runOnce();
    assert.deepEqual(idsOf(project.events()), span(0, 10_000));
    assert.ok((await project.json('status'))[0].duplicates >= 10_000);
  });
});
