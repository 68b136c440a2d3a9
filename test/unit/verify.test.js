import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Recorder } from '#pollard/activities/recorder';
import { ordersFor } from '#pollard/control/replay';
import { redeliver } from '#pollard/delivery/redeliver';
import { Suggestions } from '#pollard/model/diagnosis';
import { MINUTE, startOfUnit } from '#pollard/model/window';
import { findAccounts, lossTroubles } from '#pollard/monitoring/accounts';
import { troublesIn } from '#pollard/monitoring/alerts/alerts';
import { verify, describeVerdict } from '#pollard/monitoring/verify/verify';
import { idsOf, numbered, reply, serve } from '../support/api.js';
import { ccfDevice, poller, SINCE_UNTIL } from '../support/configs.js';
import { courier, fileTarget, pageOf } from '../support/delivery.js';

const to = startOfUnit(Date.now(), MINUTE) - MINUTE;
const window = { from: to - 5 * MINUTE, to };
const RANGE = { from: to - 15 * MINUTE, to };
const KEYED = { dedupe: '$.id' };
const hook = (name, url) => ({ name, type: 'http', properties: { url, format: 'json' } });

/** An API that gives `api.events` for every window, and a courier whose config names it. */
async function setUp(t, { properties = KEYED, api, store, ...sections } = {}) {
  api ??= await serve(t, () => api.answer ?? { events: api.events });
  sections.targets ??= [fileTarget('out')];
  const devices = [ccfDevice(poller(api.url, { request: SINCE_UNTIL }), properties)];
  const own = await courier(t, { devices, store, ...sections });
  const { device, context } = own;
  const check = (more, range = RANGE) =>
    verify({
      device,
      connector: device.connectors[0],
      range,
      coverage: { collected: [RANGE], gaps: [], keyedFrom: 0, undelivered: [], streams: [own.stream.id], ...more },
      store: own.store,
      http: context,
      onProgress() {},
    });
  const collect = (events) => own.deliver((api.events = events), { window });
  const sendAgain = (name, range = RANGE) => {
    const target = own.device.routing.targets.find((each) => each.name === name);
    const sent = { events: 0, deadLetters: 0, discarded: 0, damaged: 0 };
    return redeliver(own.host, { ...own, target, range, words: '', sent }, context.signal);
  };
  return { ...own, api, check, collect, sendAgain };
}

const lacks = ({ targets }) => Object.fromEntries(targets.map(({ name, reasons }) => [name, reasons]));

for (const [name, properties] of [
  ['with dedupe', KEYED],
  ['without dedupe', { lookback: 0 }],
]) {
  test(`verify counts an event once however many windows give it, and delivers nothing, ${name}`, async (t) => {
    const { api, check, collect } = await setUp(t, { properties });
    api.events = numbered(0, 5);
    await check();
    assert.deepEqual(lacks(await check()), { out: { 'not collected': 5 } });
    await collect(numbered(0, 5));
    assert.match(describeVerdict(await check({}, window)), /^Complete: no target lacks any of the 5 events/);
    api.events = numbered(0, 7);
    const { found, missing, notCollected } = await check({}, window);
    assert.deepEqual([found, missing, notCollected], [7, 2, 2]);
  });

  test(`verify says which target lacks queued events and dead letters, ${name}`, async (t) => {
    const siem = await serve(t, ({ body }) => (idsOf(JSON.parse(body)).includes(1) ? reply(400) : {}));
    const { api, append, check, collect } = await setUp(t, {
      properties,
      targets: [fileTarget('out'), hook('siem', siem.url)],
    });
    await collect(numbered(0, 5));
    await append(numbered(0, 7).slice(5), { window });
    api.events = numbered(0, 7);
    const verdict = await check({}, window);
    assert.deepEqual(lacks(verdict), { out: { queued: 2 }, siem: { 'dead letter': 1, queued: 2 } });
    assert.deepEqual([verdict.missing, verdict.deadLetters, verdict.doubt], [3, 1, null]);
    assert.match(describeVerdict(verdict), /The target "siem" lacks 3: 1 in open dead letters; 2 still queued\./);
  });
}

test('verify finds an event that was collected for another window, or under another rule of dedupe', async (t) => {
  const { api, store, deliver, check } = await setUp(t);
  await deliver((api.events = numbered(0, 5)), { window: { from: to - 90 * MINUTE, to: to - 85 * MINUTE } });
  assert.equal((await check()).missing, 0);
  await deliver((api.events = numbered(0, 8).slice(5)), { window });
  const edited = await setUp(t, { api, store, properties: { dedupe: true } });
  assert.equal((await edited.check({}, window)).missing, 0);
});

test('a target that was added later lacks what came before, until that is redelivered', async (t) => {
  const { api, store, collect } = await setUp(t);
  await collect(numbered(0, 5));
  const { check, sendAgain } = await setUp(t, { api, store, targets: [fileTarget('out'), fileTarget('new')] });
  assert.deepEqual(lacks(await check()), { out: {}, new: { 'not in the config': 5 } });
  await sendAgain('new');
  assert.equal((await check()).missing, 0);
});

test('events that no route takes are told, and are missing once a mended route would take them', async (t) => {
  const routes = (condition) => [{ name: 'ours', if: condition, targets: ['out'] }];
  for (const [condition, unrouted] of [
    ['id > 100', 5],
    ['id > 2', 3],
  ]) {
    const { api, store, collect, check: before } = await setUp(t, { routes: routes(condition) });
    await collect(numbered(0, 5));
    assert.match(describeVerdict(await before()), new RegExp(`^No target lacks .* No route takes ${unrouted} of them`));
    const { check, sendAgain } = await setUp(t, { api, store, routes: routes('id >= 0') });
    assert.deepEqual(lacks(await check()), { out: { 'not sent': unrouted } });
    await sendAgain('out');
    assert.equal((await check()).missing, 0);
  }
});

test('a target lacks the events that an earlier route sent elsewhere', async (t) => {
  const targets = [fileTarget('a'), fileTarget('b')];
  const routes = (condition) => [
    { name: 'all', targets: ['a'] },
    { name: 'some', if: condition, targets: ['b'] },
  ];
  const { api, store, collect } = await setUp(t, { targets, routes: routes('id > 2') });
  await collect(numbered(0, 5));
  const { check } = await setUp(t, { api, store, targets, routes: routes('id >= 0') });
  assert.deepEqual(lacks(await check()), { a: {}, b: { 'not sent': 3 } });
});

test('verify counts what a target has discarded', async (t) => {
  const collector = await serve(t, () => ({ partialSuccess: { rejectedLogRecords: '2', errorMessage: 'too old' } }));
  const targets = [{ name: 'otel', type: 'otlp', properties: { endpoint: collector.url, encoding: 'json' } }];
  const { check, collect } = await setUp(t, { targets });
  await collect(numbered(0, 5));
  assert.deepEqual(lacks(await check()), { otel: { discarded: 2 } });
});

test('verify says what it knows of a range that has left the log, and never calls that complete', async (t) => {
  const { api, store, stream, check, collect } = await setUp(t);
  await collect(numbered(0, 5));
  await store.trimmer.trimStream(stream.id);
  assert.match(describeVerdict(await check()), /^Cannot tell: 5 events that dedupe knows as collected/);
  api.events = numbered(0, 6);
  assert.match(describeVerdict(await check()), /^Missing: 1 of the 6 .* There may be more: 5 events/);
  const { missing, doubt } = await check({ keyedFrom: to });
  assert.deepEqual([missing, /neither the event log nor dedupe/.test(doubt)], [null, true]);
});

test('without dedupe, an event that has changed is not called missing', async (t) => {
  const { api, check, collect } = await setUp(t, { properties: { lookback: 0 } });
  await collect([{ id: 1, asked: 1 }]);
  api.events = [{ id: 1, asked: 2 }];
  assert.match(describeVerdict(await check({}, window)), /^Cannot tell: .* may have changed/);
});

test('verify says when it cannot tell', async (t) => {
  const unseen = { ...RANGE, cause: 'store not seen', detail: 'The store does not know this connector.' };
  for (const [answer, properties, coverage, why] of [
    [{ events: [] }, { ...KEYED, retention: 600 }, {}, /the API keeps 10 min/],
    [reply(403), KEYED, {}, /HTTP 403/],
    [{ events: [] }, KEYED, { gaps: [{ ...RANGE, isGone: true }] }, /retention had passed/],
    [{ events: [] }, KEYED, { undelivered: [unseen] }, /does not know this connector/],
  ]) {
    const { api, check } = await setUp(t, { properties });
    api.answer = answer;
    const { missing, doubt } = await check(coverage);
    assert.equal(missing, null);
    assert.match(doubt, why);
  }
});

/** The messages with which the connector fails the check. */
async function troublesOf({ store, stream }) {
  const account = (await findAccounts(store))(stream.device, stream.connector);
  return lossTroubles(account, new Suggestions('saas/audit'), store.cipher).map(({ message }) => message);
}

async function withTwoMissing(t) {
  const own = await setUp(t);
  await own.collect(numbered(0, 5));
  own.api.events = numbered(0, 7);
  await own.check({}, window);
  await own.check({}, window);
  assert.match((await troublesOf(own)).join(), /^Verify has found 2 events of [^,]*$/);
  return own;
}

test('what verify finds fails the check until a later verify finds all, and not one that cannot tell', async (t) => {
  const own = await withTwoMissing(t);
  const [{ ranges }] = await ordersFor(own.store, own.device, { gaps: () => [] });
  assert.deepEqual(ranges.audit, [window]);
  own.api.answer = reply(403);
  await own.check({}, window);
  assert.equal((await troublesOf(own)).length, 1);
  own.api.answer = undefined;
  await own.collect(numbered(0, 7));
  await own.check({}, window);
  assert.deepEqual(await troublesOf(own), []);
});

test('a finding outlasts its events at the API, whether it is open or accepted', async (t) => {
  const own = await withTwoMissing(t);
  own.api.events = numbered(0, 5);
  const verdict = await own.check({}, window);
  assert.match(describeVerdict(verdict), /^Cannot tell: the API no longer gives 2 events that an earlier verify/);
  assert.deepEqual(await openIn(own), [2]);
  await accept(own);
  await own.check({}, window);
  const losses = await own.store.losses.list([own.stream.id]);
  assert.deepEqual([await openIn(own), losses.map(({ events }) => events)], [[], [2]]);
});

test('what verify finds stays accepted, and a further missing event fails the check', async (t) => {
  const own = await withTwoMissing(t);
  await own.store.losses.accept([own.stream.id], RANGE);
  await own.check({}, window);
  assert.deepEqual(await troublesOf(own), []);
  own.api.events = numbered(0, 8);
  await own.check({}, window);
  assert.match((await troublesOf(own)).join(), /found 1 event of/);
});

test('the lookback or a replay mends a finding only with the very events that were missing', async (t) => {
  const own = await withTwoMissing(t);
  const { store, device, context } = own;
  const recorder = new Recorder({ store, warn: assert.fail });
  const subject = { input: { isRepeat: true, pass: { window } }, device, connector: device.connectors[0], ...context };
  const after = async (events) => {
    recorder.follow(subject, {}).appended([pageOf(events).events]);
    await recorder.written();
    return (await troublesOf(own)).join();
  };
  assert.match(await after(numbered(7, 20)), /found 2 events of/);
  assert.match(await after(numbered(6, 9)), /found 1 event of/);
  assert.equal(await after(numbered(5, 6)), '');
});

/** The numbers of events of the findings that fail the check. */
async function openIn({ store, stream }) {
  return (await store.losses.list([stream.id])).flatMap((loss) => (loss.isAccepted ? [] : loss.events));
}

const accept = ({ store, stream }) => store.losses.accept([stream.id], RANGE);

/** Resolves with `openIn` after a verify in which the API gives these events. */
async function openAfter(own, events, range = window, coverage = {}) {
  own.api.events = events;
  await own.check(coverage, range);
  return openIn(own);
}

/** A route has kept the events from the target `b`, and today's sends it those for which `condition` holds. */
async function withMendedRoute(t, events, condition = 'id >= 0') {
  const targets = [fileTarget('a'), fileTarget('b')];
  const routes = (own) => [
    { name: 'all', targets: ['a'] },
    { name: 'some', if: own, targets: ['b'] },
  ];
  const { api, store, collect } = await setUp(t, { targets, routes: routes('id < 0') });
  await collect(events);
  const mend = (own) => setUp(t, { api, store, targets, routes: routes(own) });
  return { ...(await mend(condition)), mend };
}

for (const [lack, withLack] of [
  ['not collected', (t) => setUp(t)],
  ['not sent', withMendedRoute],
]) {
  test(`accepted events that are no longer found hide no others that are ${lack}`, async (t) => {
    const own = await withLack(t, numbered(0, 13));
    assert.deepEqual(await openAfter(own, numbered(0, 10)), [10]);
    await accept(own);
    assert.deepEqual(await openAfter(own, numbered(3, 10)), []);
    assert.deepEqual(await openAfter(own, numbered(3, 13)), [3]);
    assert.deepEqual(await openAfter(own, numbered(3, 13)), [3]);
    await accept(own);
    assert.deepEqual(await openAfter(own, numbered(0, 13)), []);
  });

  test(`accepted events that are ${lack} are known by their dedupe keys, whatever else changes`, async (t) => {
    const own = await withLack(t, numbered(0, 4));
    const reading = (asked, from, end) => numbered(from, end).map((event) => ({ ...event, asked }));
    await openAfter(own, reading(1, 0, 3));
    await accept(own);
    assert.deepEqual(await openAfter(own, reading(2, 0, 3)), []);
    assert.deepEqual(await openAfter(own, reading(3, 1, 4)), [1]);
  });

  test(`events that are ${lack} are matched by number only beyond the ids that are kept`, async (t) => {
    const own = await withLack(t, numbered(0, 10_010));
    assert.deepEqual(await openAfter(own, numbered(0, 10_005)), [10_005]);
    await accept(own);
    assert.deepEqual(await openAfter(own, numbered(0, 10_005).reverse()), []);
    assert.deepEqual(await openAfter(own, numbered(3, 10_008)), [3]);
    await accept(own);
    assert.deepEqual(await openAfter(own, numbered(3, 10_008)), []);
  });

  test(`events that are ${lack} count once, and stay accepted, when a range cuts their finding`, async (t) => {
    const own = await withLack(t, numbered(0, 3));
    const part = { from: window.from + MINUTE, to };
    await openAfter(own, numbered(0, 3));
    assert.deepEqual(await openAfter(own, numbered(1, 3), part), [3]);
    await accept(own);
    assert.deepEqual(await openAfter(own, numbered(1, 3), part), []);
  });

  test(`a verify that has a doubt only adds events that are ${lack}`, async (t) => {
    const own = await withLack(t, numbered(0, 5));
    const doubted = { gaps: [{ ...RANGE, isGone: true }] };
    await openAfter(own, numbered(0, 3));
    assert.deepEqual(await openAfter(own, [], window, doubted), [3]);
    assert.deepEqual(await openAfter(own, numbered(2, 5), window, doubted), [5]);
  });
}

test('accepted events stay accepted under another rule of dedupe', async (t) => {
  const { api, store, stream } = await withTwoMissing(t);
  await accept({ store, stream });
  const edited = await setUp(t, { api, store, properties: { dedupe: true } });
  assert.deepEqual(await openAfter(edited, api.events), []);
});

test('where only a number shows that more is missing, the finding spans all the time that this may be of', async (t) => {
  const own = await setUp(t);
  const loss = { stream: own.stream.id, target: '', cause: 'not collected', events: 2, isAccepted: 1 };
  await own.store.losses.replace([], [{ ...loss, since: RANGE.from, until: to }]);
  await openAfter(own, numbered(0, 3), RANGE);
  const found = (await own.store.losses.list([own.stream.id])).filter(({ isAccepted }) => !isAccepted);
  assert.deepEqual(
    found.map(({ since, until, events, ids }) => [since, until, events, ids]),
    [[RANGE.from, to, 1, null]],
  );
});

test('a redelivery of other events hides none that a target was not sent', async (t) => {
  const own = await withMendedRoute(t, numbered(0, 5), 'id > 2');
  await own.sendAgain('b');
  const mended = await own.mend('id >= 0');
  assert.deepEqual([lacks(await mended.check()).b, await openIn(mended)], [{ 'not sent': 3 }, [3]]);
});

for (const [which, logged, more] of [
  ['were collected for a time before the range', { from: to - 90 * MINUTE, to: to - 85 * MINUTE }, {}],
  [
    'tell a time before the range, in a window that it cuts',
    { from: window.from - MINUTE, to },
    { TimeGenerated: new Date(window.from - 1000).toISOString() },
  ],
])
  test(`a redelivery of a finding's time sends the events that ${which}`, async (t) => {
    const events = numbered(0, 3).map(({ id }) => ({ id, ...more }));
    const own = await withMendedRoute(t, []);
    await (await own.mend('id < 0')).deliver(events, { window: logged });
    assert.deepEqual(await openAfter(own, events), [3]);
    assert.deepEqual(await openAfter(own, events), [3]);
    const [{ since, until }] = await own.store.losses.list([own.stream.id]);
    await own.sendAgain('b', { from: since, to: until });
    assert.deepEqual([await openIn(own), lacks(await own.check({}, window)).b], [[], {}]);
  });

/** The target `siem` refuses the events below 3, and gets those for which `condition` holds. */
async function withRefusals(t, condition) {
  const siem = await serve(t, ({ body }) => (idsOf(JSON.parse(body)).some((id) => id < 3) ? reply(400) : {}));
  const configOf = (own) => ({
    targets: [fileTarget('out'), hook('siem', siem.url)],
    routes: [
      { name: 'all', targets: ['out'] },
      { name: 'some', if: own, targets: ['siem'] },
    ],
  });
  const { api, store, stream, collect } = await setUp(t, configOf(condition));
  await collect(numbered(0, 6));
  await store.letters.drop([stream.id]);
  return (own) => setUp(t, { api, store, ...configOf(own) });
}

test('a finding ends when all that its target still lacks are dropped letters', async (t) => {
  const routed = await withRefusals(t, 'id < 4');
  assert.deepEqual(await openAfter(await routed('id >= 0'), numbered(0, 6)), [2]);
  const own = await routed('id < 4');
  assert.deepEqual([lacks(await own.check({}, window)).siem, await openIn(own)], [{ 'not sent': 3 }, []]);
});

test('dropped letters hide no other events that their target lacks', async (t) => {
  const own = await (await withRefusals(t, 'id < 4'))('id >= 0');
  assert.deepEqual(await openAfter(own, numbered(0, 5)), [1]);
  assert.deepEqual(await openAfter(own, numbered(3, 5)), [1]);
  await accept(own);
  assert.deepEqual(await openAfter(own, numbered(0, 5)), []);
  assert.deepEqual(await openAfter(own, numbered(0, 6)), [1]);
});

test('an open letter is matched with its event by its place, whatever a pipeline has made of it', async (t) => {
  const siem = await serve(t, ({ body }) => (idsOf(JSON.parse(body)).includes(1) ? reply(400) : {}));
  const configOf = (value) => ({
    targets: [{ ...hook('siem', siem.url), pipelines: ['own'] }],
    pipelines: [{ name: 'own', processors: [{ set: { field: 'n', value } }] }],
  });
  const { api, store, collect } = await setUp(t, configOf(1));
  await collect(numbered(0, 3));
  const { check } = await setUp(t, { api, store, ...configOf(2) });
  const verdict = await check({}, { from: window.from + MINUTE, to });
  assert.deepEqual([lacks(verdict), verdict.doubt], [{ siem: { 'dead letter': 1 } }, null]);
});

test('verify adds no loss for a time that is not collected, or for queued events', async (t) => {
  const own = await setUp(t);
  await own.append(numbered(0, 5), { window });
  own.api.events = numbered(0, 7);
  assert.equal((await own.check({ collected: [] }, window)).missing, 7);
  assert.deepEqual(await troublesOf(own), []);
});

test('what a target was not sent fails the check until it is redelivered, unless its letters were dropped', async (t) => {
  const siem = await serve(t, ({ body }) => (idsOf(JSON.parse(body)).includes(1) ? reply(400) : {}));
  const { api, store, collect, stream } = await setUp(t, { targets: [hook('siem', siem.url)] });
  await collect(numbered(0, 5));
  await store.letters.drop([stream.id]);
  const own = await setUp(t, { api, store, targets: [hook('siem', siem.url), fileTarget('new')] });
  assert.deepEqual(lacks(await own.check()), { siem: { 'not sent': 1 }, new: { 'not in the config': 5 } });
  assert.match((await troublesOf(own)).join(), /^Verify has found that the target "new" lacks 5 events[^,]*$/);
  await own.sendAgain('new');
  assert.deepEqual(await troublesOf(own), []);
});

test('what verify finds alerts, also of a connector that is parked', () => {
  const row = { device: 'd', connector: 'c', cause: 'missing', failsCheck: true, queued: 0, openGaps: 1 };
  for (const state of ['failing', 'disabled']) assert.equal(troublesIn([{ ...row, state }], [])[0].cause, 'missing');
});
