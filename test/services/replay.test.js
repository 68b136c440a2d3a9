import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { idsOf, reply, serve, span } from '../support/api.js';
import { ccfDevice, poller, SINCE_UNTIL } from '../support/configs.js';
import { eventually, Project } from '../support/project.js';

const DEFAULT_FILES = { name: 'out', type: 'file', properties: { location: '.pollard/events' } };
const iso = (minute) => new Date(minute * 60_000).toISOString();
const MARCH = Date.parse('2026-03-01') / 60_000;

/** One event each minute, whose id is that minute. */
const minutes = ({ since, until }) => ({
  events: span(Math.ceil(since / 60), Math.ceil(until / 60)).map((id) => ({ id })),
});
const sortedIds = (project) => idsOf(project.events()).sort((a, b) => a - b);

test('a failed chunk blocks no other, shows as a gap, and is all that the next run and a wider range read', async (t) => {
  let isBroken = true;
  const api = await serve(t, ({ query }) =>
    isBroken && query.since / 60 === MARCH + 20 ? reply(400) : minutes(query),
  );
  const project = new Project(t).configure(
    ccfDevice(poller(api.url, { request: { ...SINCE_UNTIL, rateLimitQPS: 50 } })),
  );
  const replay = (to, ...flags) => [
    'replay',
    'pollard.yaml',
    'saas',
    '--from',
    iso(MARCH),
    '--to',
    iso(MARCH + to),
    ...flags,
  ];

  const [preview] = await project.json(...replay(60, '--preview'));
  assert.deepEqual([preview.chunks, preview.leastSeconds, api.calls.length], [12, 1, 0]);

  const failed = await project.command(...replay(60));
  assert.equal(failed.code, 1);
  assert.match(failed.stderr, /saas@replay\/audit is failing: .*HTTP 400/);
  const [{ gaps }] = await project.json('coverage', 'saas');
  assert.deepEqual(gaps, [{ from: iso(MARCH + 20), to: iso(MARCH + 25), cause: 'chunk failed' }]);

  isBroken = false;
  api.calls.length = 0;
  assert.match((await project.command(...replay(70))).stdout, /Replayed 15 events; all of the range is read/);
  assert.equal(api.calls.length, 3);
  assert.deepEqual(sortedIds(project), span(MARCH, MARCH + 70));
  assert.match((await project.command('coverage')).stdout, /saas\/audit: no gap in .*\n {2}█{60}\n/);
});

test('what a cursor move skips shows in coverage, and --gaps reads what the API still has', async (t) => {
  const api = await serve(t, ({ query }) => minutes(query));
  const now = Math.floor(Date.now() / 60_000);

  const project = new Project(t).configure(
    ccfDevice(poller(api.url, { request: SINCE_UNTIL }), { retention: 3600, poll_interval: 1 }),
  );
  const run = await project.serve();
  const causes = async () => (await run.ask('GET', '/coverage')).body[0].gaps.map(({ cause }) => cause);

  await project.json('disable', 'saas');
  await project.json('cursor', 'saas', '--set', iso(now - 100));
  await project.json('cursor', 'saas', '--set', iso(now - 30));
  assert.deepEqual(await causes(), ['cursor moved by hand', 'not read']);
  const [{ cursor }] = await project.json('status', 'saas');

  assert.equal((await project.command('replay', 'pollard.yaml', 'saas', '--gaps')).code, 0);
  assert.deepEqual(await causes(), ['retention passed']);
  const ids = sortedIds(project);
  assert.ok(ids[0] >= now - 60 && ids[0] <= now - 58);
  assert.deepEqual(ids, span(ids[0], ids[0] + ids.length));
  assert.equal((await project.json('status', 'saas'))[0].cursor, cursor);
});

test('a replay device goes on after a disable and a kill with only the chunks that are pending', async (t) => {
  const api = await serve(t, ({ query }) => sleep(100, minutes(query)));
  const range = { start_date: iso(MARCH), end_date: iso(MARCH + 300), concurrency: 2 };
  const project = new Project(t).configure(
    ccfDevice(poller(api.url, { request: SINCE_UNTIL }), range, { type: 'ccfreplay' }),
  );
  const run = await project.serve();
  await eventually(() => api.calls.length > 5);
  assert.equal((await run.ask('POST', '/device/1/disable')).body[0].state, 'disabled');
  await run.ask('POST', '/device/1/enable');
  await eventually(() => api.calls.length > 30);
  await run.kill();

  await project.runOnce();
  assert.deepEqual(sortedIds(project), span(MARCH, MARCH + 300));
  assert.ok(api.calls.length <= 60 + 2 * range.concurrency, `${api.calls.length} requests`);
  assert.equal((await project.json('status'))[0].state, 'done');
});

/** An API whose bounds are both inclusive, so that the chunks overlap at their edges. */
const inclusive = ({ since, until }) => minutes({ since, until: Number(until) + 1 });

/** A file target, and an HTTP target `siem`, which answers with `siem.answer` if that is set. */
async function twoTargets(t, api, properties) {
  const siem = { ids: [] };
  const { url } = await serve(t, ({ body }) => {
    if (siem.answer) return siem.answer;
    siem.ids.push(...Array.from(body.matchAll(/"id":(\d+)/g), ([, id]) => Number(id)));
    return {};
  });
  const project = new Project(t).configure({
    devices: [ccfDevice(poller(api.url, { request: SINCE_UNTIL }), properties)],
    targets: [DEFAULT_FILES, { name: 'siem', type: 'http', properties: { url } }],
  });
  const range = (from, to) => ['replay', 'pollard.yaml', 'saas', '--from', iso(MARCH + from), '--to', iso(MARCH + to)];
  return { project, siem, range, taken: () => siem.ids.splice(0).sort((a, b) => a - b) };
}

test('a replay for one target shares neither keys nor coverage with the others, and repeats no edge', async (t) => {
  const api = await serve(t, ({ query }) => inclusive(query));
  const { project, range, taken } = await twoTargets(t, api, { dedupe: '$.id' });
  const all = span(MARCH, MARCH + 21);

  assert.match((await project.command(...range(0, 20), '--target', 'siem')).stdout, /21 events for "siem" alone; all/);
  assert.deepEqual([taken(), sortedIds(project)], [all, []]);
  assert.deepEqual((await project.json('coverage', 'saas'))[0].collected, []);

  assert.match((await project.command(...range(0, 20))).stdout, /21 new and 3 known/);
  assert.deepEqual([taken(), sortedIds(project)], [all, all]);
  assert.match((await project.command(...range(0, 20))).stdout, /0 new and 24 known/);

  assert.equal((await project.command(...range(0, 20), '--target', 'siem')).code, 0);
  assert.deepEqual([taken(), sortedIds(project)], [all, all]);

  const unknown = await project.command(...range(0, 20), '--target', 'seim');
  assert.deepEqual([unknown.code, /No route leads from saas to a target "seim"/.test(unknown.stderr)], [1, true]);
});

test('without dedupe, only --again reads a range twice, and a replay whose events wait is resumed', async (t) => {
  const api = await serve(t, ({ query }) => minutes(query));
  const { project, siem, range, taken } = await twoTargets(t, api);
  await project.command(...range(0, 10));
  const wider = await project.command(...range(0, 15));
  assert.match(wider.stderr, /skipped 2026-03-01 00:00.*--again/);
  assert.deepEqual(taken(), span(MARCH, MARCH + 15));

  siem.answer = reply(401);
  const held = await project.command(...range(0, 15), '--again');
  assert.deepEqual([held.code, /15 events still waiting for "siem"/.test(held.stderr)], [1, true]);
  siem.answer = undefined;
  assert.equal((await project.command(...range(0, 15), '--again')).code, 0);
  assert.deepEqual([taken(), project.events().length], [span(MARCH, MARCH + 15), 30]);
});

for (const [first, second] of [
  [['--target', 'siem'], []],
  [[], ['--target', 'siem']],
]) {
  test(`a killed replay ${first.length > 0 ? 'for one target' : 'for all'} keeps its targets when another kind follows`, async (t) => {
    const api = await serve(t, ({ query }) => sleep(100, inclusive(query)));
    const { project, range, siem } = await twoTargets(t, api, { dedupe: '$.id' });
    const killed = project.spawn(...range(0, 100), '--concurrency', '1', ...first);
    await eventually(() => api.calls.length > 5);
    await killed.kill();

    assert.equal((await project.command(...range(200, 210), ...second)).code, 0);
    const resumed = await project.command(...range(0, 100), ...first);
    assert.deepEqual([resumed.code, /resumes an unfinished replay/.test(resumed.stderr)], [0, true]);
    const [long, short] = [span(MARCH, MARCH + 101), span(MARCH + 200, MARCH + 211)];
    assert.deepEqual(sortedIds(project), first.length > 0 ? short : long);
    assert.deepEqual(
      [...new Set(siem.ids)].sort((a, b) => a - b),
      [...long, ...short],
    );
    assert.ok(siem.ids.length <= 112 + 12, 'only the batch at the kill may come twice');
  });
}

test('--gaps repairs what a target has discarded, by the command and over HTTP, unless the API has lost it too', async (t) => {
  const state = { isRejecting: true, isEmpty: false };
  const api = await serve(t, ({ query }) => (state.isEmpty ? { events: [] } : minutes(query)));
  const collector = await serve(t, () => (state.isRejecting ? { partialSuccess: { rejectedLogRecords: '1' } } : {}));
  const project = new Project(t).configure({
    devices: [ccfDevice(poller(api.url, { request: SINCE_UNTIL }), { dedupe: '$.id' })],
    targets: [DEFAULT_FILES, { name: 'otel', type: 'otlp', properties: { endpoint: collector.url, encoding: 'json' } }],
  });
  const run = await project.serve();
  const replay = (...flags) => project.command('replay', 'pollard.yaml', 'saas', ...flags);
  const hasLoss = async () => (await project.json('status')).some(({ lastError }) => /discarded/.test(lastError));
  await eventually(hasLoss);

  const rejected = await replay('--gaps');
  assert.deepEqual([rejected.code, /"otel" may still lack/.test(rejected.stderr)], [1, true]);
  Object.assign(state, { isRejecting: false, isEmpty: true });
  assert.deepEqual([(await replay('--gaps')).code, await hasLoss()], [1, true]);

  state.isEmpty = false;
  const { body } = await run.ask('POST', '/actions/replay', { selectors: ['saas'], gaps: true });
  assert.equal(body.name, 'replay');
  await eventually(async () => !(await hasLoss()));
  assert.equal(new Set(sortedIds(project)).size, project.events().length);
});

test('a replay whose route lets no event through to its target is no success', async (t) => {
  const api = await serve(t, ({ query }) => minutes(query));
  const project = new Project(t).configure({
    devices: [ccfDevice(poller(api.url, { request: SINCE_UNTIL }))],
    targets: [DEFAULT_FILES, { name: 'rare', type: 'file', properties: { location: 'rare' } }],
    routes: [
      { name: 'all', targets: ['out'] },
      { name: 'none', if: 'id < 0', targets: ['rare'] },
    ],
  });
  const range = ['--from', iso(MARCH), '--to', iso(MARCH + 5)];
  const { code, stderr } = await project.command('replay', 'pollard.yaml', 'saas', ...range, '--target', 'rare');
  assert.deepEqual([code, /none of the events through to "rare"/.test(stderr), project.events()], [1, true, []]);
});

test('a replay resends the dead letters of its range, and no others', async (t) => {
  let refused = [MARCH + 1, MARCH + 7];
  const accepted = [];
  const api = await serve(t, ({ path, query, body }) => {
    if (path === '/log') return minutes(query);
    const ids = idsOf(JSON.parse(body));
    return ids.some((id) => refused.includes(id)) ? reply(400, 'bad mapping') : (accepted.push(...ids), {});
  });
  const project = new Project(t).configure({
    devices: [ccfDevice(poller(`${api.url}/log`, { request: SINCE_UNTIL }), { dedupe: '$.id' })],
    targets: [{ name: 'siem', type: 'http', properties: { url: `${api.url}/siem`, format: 'json' } }],
  });
  const replay = (to) => project.command('replay', 'pollard.yaml', 'saas', '--from', iso(MARCH), '--to', iso(to));
  const letters = async () => (await project.json('dead-letters', 'show')).map(({ event }) => event.id).sort();

  await replay(MARCH + 10);
  assert.deepEqual(await letters(), refused);
  refused = [];
  accepted.length = 0;
  await replay(MARCH + 5);
  assert.deepEqual([accepted, await letters()], [[MARCH + 1], [MARCH + 7]]);
});
