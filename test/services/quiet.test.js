import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { idsOf, reply, serve } from '../support/api.js';
import { ccfDevice, CURSOR_PAGING, poller, SINCE_UNTIL } from '../support/configs.js';
import { eventually, Project } from '../support/project.js';
import { cluster, withClient } from '../support/temporal.js';

const request = { ...SINCE_UNTIL, queryTimeFormat: 'UnixTimestampInMills' };

test('quiet connectors', async (t) => {
  const logs = { '/log': [], '/late': [], '/queue': [] };
  const scripted = [];
  const api = await serve(t, ({ path, query }) => {
    if (path === '/log' && scripted.length > 0) return scripted.shift();
    if (path === '/queue') return { events: logs[path].splice(0) };
    if (path === '/feed') return { events: [], cursor: 'same' };
    return { events: logs[path].filter(({ at }) => at >= Number(query.since) && at < Number(query.until)) };
  });
  const project = new Project(t);
  const configure = (queryParameters) => {
    const paging = { ...CURSOR_PAGING, pagingType: 'PersistentToken' };
    const pollers = [
      poller(`${api.url}/log`, { name: 'log', request: { ...request, queryParameters } }),
      poller(`${api.url}/queue`, { name: 'queue', request }),
      poller(`${api.url}/feed`, { name: 'feed', request, paging }),
    ];
    const late = poller(`${api.url}/late`, { name: 'late', request: { ...request, queryWindowInMin: 0.05 } });
    project.configure([
      ccfDevice(pollers, { poll_interval: 0.4 }),
      ccfDevice([late], { poll_interval: 0.4, dedupe: '$.id', lookback: 6 }, { id: 2, name: 'swept' }),
    ]);
  };
  const { address, env } = await cluster(t);
  project.env = env;
  configure({});
  let run = await project.serve();

  const ask = (work) => withClient(address, work);
  const describe = (name) => ask(({ workflow }) => workflow.getHandle(`connector/${name}`).describe());
  const signal = (name) => ask(({ workflow }) => workflow.getHandle('connector/saas/log').signal(name));
  const memo = async (name = 'saas/log') => (await describe(name)).memo.status;
  const watched = (name) => eventually(async () => (await memo(name))?.watch);
  const calls = () => api.calls.filter(({ path }) => path === '/log');
  const polls = (count, from = calls().length) => eventually(() => calls().length >= from + count);
  const delivered = (name = 'saas/log') => idsOf(project.events(`.pollard/events/${name}`));
  const status = async () => (await project.json('status', 'saas/log'))[0];
  const emit = (id, path = '/log', at = Date.now()) => logs[path].push({ id, at });

  await t.test('poll without history, while status and coverage move on', async () => {
    const { id } = await watched();
    const before = await describe('saas/log');
    await polls(7);
    const after = await describe('saas/log');
    if (after.memo.status.watch?.id === id) assert.equal(after.historyLength, before.historyLength);
    const [row, [{ collected, gaps }]] = await Promise.all([status(), project.json('coverage', 'saas/log')]);
    assert.deepEqual([row.state, row.lastError, collected.length, gaps], ['running', null, 1, []]);
    for (const time of [row.cursor, collected[0].to]) assert.ok(Date.parse(time) > before.memo.status.cursor);
  });

  await t.test('are not watched if they follow a persistent token', async () => {
    const { events } = await ask(({ workflow }) => workflow.getHandle('connector/saas/feed').fetchHistory());
    assert.ok(!events.some((event) => event.markerRecordedEventAttributes?.markerName === 'core_local_activity'));
  });

  await t.test('wake for an event, for one that is given only once, and for a late one', async () => {
    await Promise.all(['saas/log', 'saas/queue', 'swept/late'].map(watched));
    emit(1);
    emit(2, '/queue');
    emit(3, '/late', Date.now() - 2000);
    const all = () => ['saas/log', 'saas/queue', 'swept/late'].flatMap((name) => delivered(name));
    await eventually(() => all().length >= 3);
    assert.deepEqual(all(), [1, 2, 3]);
  });

  await t.test('report a failure at its first try, and heed its Retry-After', async () => {
    await watched();
    const from = calls().length;
    scripted.push(reply(429, '', { 'retry-after': '2' }));
    await eventually(() => /saas\/log: try 1 failed/.test(run.stderr));
    await polls(2, from);
    assert.ok(calls()[from + 1].at - calls()[from].at >= 2000);
  });

  await t.test('stop polling when disabled, and go on from there', async () => {
    await watched();
    await polls(2);
    await signal('disable');
    await eventually(async () => (await memo()).state === 'disabled');
    await sleep(500);
    const count = calls().length;
    emit(4);
    await sleep(1200);
    assert.equal(calls().length, count);
    await signal('enable');
    await eventually(() => delivered().includes(4));
  });

  await t.test('take up an edit of the config', async () => {
    await watched();
    configure({ edited: 'yes' });
    assert.equal((await project.command('start', 'pollard.yaml')).code, 0);
    await eventually(() => calls().at(-1).query.edited);
    const from = calls().length;
    await polls(4);
    assert.ok(calls().slice(from).every(({ query }) => query.edited));
  });

  await t.test('keep their place through a stop', async () => {
    await watched();
    await polls(3);
    await run.stop();
    assert.ok(Date.parse((await status()).cursor) >= Number(calls().at(-1).query.since));
    run = project.spawn('worker');
    emit(5);
    await eventually(() => delivered().includes(5));
  });

  await t.test('show as stalled after kill -9, and are woken by the next worker', async () => {
    await watched();
    await run.kill();
    emit(6);
    await sleep(11_000);
    await eventually(async () => (await status()).cause === 'worker');
    run = project.spawn('worker');
    await eventually(() => delivered().includes(6));
    await watched();
    assert.equal((await status()).state, 'running');
  });

  await t.test('have delivered each event once, and left no gap', async () => {
    assert.deepEqual([delivered(), delivered('saas/queue'), delivered('swept/late')], [[1, 4, 5, 6], [2], [3]]);
    for (const { collected, gaps } of await project.json('coverage')) assert.deepEqual([collected.length, gaps], [1, []]);
  });
});
