// Batches, redeliveries and resends that end midway.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isWhole, loggedRangeOf, sendAgain as sendRange } from '#pollard/control/redeliver';
import { redeliver } from '#pollard/delivery/redeliver';
import { statesIn } from '#pollard/monitoring/events/states';
import { DamagedRecord } from '#pollard/store/bodies';
import { idsOf, numbered, reply, serve } from '../support/api.js';
import { courier, fileTarget, forTables, tablesOf } from '../support/delivery.js';
import { WINDOW } from '../support/engine.js';
import { collector } from '../support/otlp.js';

const LATER = { from: WINDOW.to, to: WINDOW.to + 60_000 };
/** Of the latest redelivery. */
let stop = new AbortController();

/** Its target has a URL for each table, and knows a row as, say, `A0`. It refuses some, and fails at those `down`. */
async function withTables(t, options) {
  const hook = { refused: [], down: [], taken: [] };
  const { url } = await serve(t, ({ path, body }) => {
    const rows = idsOf(JSON.parse(body)).map((id) => path.slice(1) + id);
    // The stop spares the test the pauses between the tries.
    if (rows.some((row) => hook.down.includes(row))) return (stop.abort(), reply(403));
    return rows.some((row) => hook.refused.includes(row)) ? reply(400) : (hook.taken.push(...rows), {});
  });
  const properties = { url: `${url}/{{_ingest.table}}`, format: 'json', batch_size: 1 };
  const targets = [{ name: 'out', type: 'http', properties }];
  return { hook, entries: targets, ...(await courier(t, { properties: tablesOf('A', 'B'), targets, ...options })) };
}

/** A rule in which every event makes a row for each of these flows. */
function flowsOf(...flows) {
  const { dcr } = tablesOf(...flows.map(([table]) => table));
  dcr.properties.dataFlows.forEach((flow, nth) => (flow.transformKql = `source | project id = ${flows[nth][1]}`));
  return { dcr };
}

async function sendAgain({ host, store, stream, config }, range = WINDOW, more = {}) {
  stop = new AbortController();
  const sent = { events: 0, deadLetters: 0, discarded: 0, damaged: 0 };
  const [target] = config.routing.targets;
  const order = { stream: await store.streams.byId(stream.id), config, target, range, words: '-1h', sent, ...more };
  return redeliver(host, order, stop.signal);
}

const openIn = async ({ deadLetters }) => (await deadLetters()).map(({ table, event }) => `${table ?? ''}${event.id}`);

async function statesOf({ store, stream }) {
  const [record] = await store.log.after(stream.id, 0, 1);
  const stateOf = await statesIn(store, record);
  return Array.from({ length: record.next }, (_, index) => stateOf(index).out);
}

test('a redelivery that fails at one table closes the letters of what another table has taken', async (t) => {
  const { hook, ...made } = await withTables(t);
  hook.refused = ['B1', 'A2'];
  await made.deliver(forTables('A', 'B', 'A'));
  Object.assign(hook, { refused: [], down: ['B1'], taken: [] });
  await assert.rejects(sendAgain(made));
  assert.deepEqual([hook.taken, await openIn(made)], [['A0', 'A2'], ['B1']]);
  hook.down = [];
  await sendAgain(made);
  await made.resend();
  const { delivered, deadLetters } = (await made.targets()).out;
  assert.deepEqual([hook.taken, delivered, deadLetters], [['A0', 'A2', 'B1'], 3, 0]);
});

test('a redelivery keeps the letter of a row that it has not come to, and the letters that it has made', async (t) => {
  const properties = flowsOf(['A', 'id + 20'], ['A', 'id'], ['A', 'id + 10'], ['B', 'id']);
  const { hook, ...made } = await withTables(t, { properties });
  hook.refused = ['A10', 'B0'];
  await made.deliver(numbered(0, 1));
  Object.assign(hook, { refused: ['A0'], down: ['A10'] });
  await assert.rejects(sendAgain(made));
  assert.deepEqual(await openIn(made), ['A10', 'B0', 'A0']);
  hook.down = ['B0'];
  await assert.rejects(sendAgain(made));
  assert.deepEqual([await openIn(made), await statesOf(made)], [['B0', 'A0'], ['dead letter']]);
  hook.down = [];
  await sendAgain(made);
  assert.deepEqual([await openIn(made), await statesOf(made)], [['A0'], ['dead letter']]);
});

test('a redelivery that goes on closes the letters and losses of the range that it began with', async (t) => {
  const { hook, ...made } = await withTables(t);
  hook.refused = ['A1'];
  await made.deliver(forTables('A', 'A'));
  const loss = { stream: made.stream.id, target: 'out', cause: 'not sent' };
  await made.store.losses.replace([], [{ ...loss, since: WINDOW.from, until: WINDOW.to, events: 1 }]);
  Object.assign(hook, { refused: [], down: ['A1'] });
  await assert.rejects(sendAgain(made));
  hook.down = [];
  await sendAgain(made, LATER);
  assert.deepEqual([await openIn(made), await made.store.losses.list([made.stream.id])], [[], []]);

  hook.down = ['A1'];
  await made.store.losses.replace([], [{ ...loss, since: LATER.from, until: LATER.to, events: 2 }]);
  await assert.rejects(sendAgain(made));
  hook.down = [];
  await sendAgain(made, LATER);
  assert.equal((await made.store.losses.list([made.stream.id])).length, 1);
});

test('what a target discards before a redelivery is stopped stays a loss when that goes on', async (t) => {
  let rejectedLogRecords = 0;
  const { url } = await collector(t, () => ({ partialSuccess: { rejectedLogRecords } }));
  const made = await courier(t, {
    targets: [{ name: 'out', type: 'otlp', properties: { endpoint: url, batch_size: 2 } }],
  });
  await made.deliver(numbered(0, 2));
  await made.deliver(numbered(2, 4));
  rejectedLogRecords = 1;
  await assert.rejects(sendAgain(made, WINDOW, { onProgress: () => stop.abort() }));
  rejectedLogRecords = 0;
  await sendAgain(made);
  assert.equal((await made.store.losses.list([made.stream.id])).length, 1);
});

test('a resend that fails at one table closes the letters of what another table has taken', async (t) => {
  const { hook, ...made } = await withTables(t);
  hook.refused = ['A0', 'B1', 'A2', 'A3'];
  await made.deliver(forTables('A', 'B', 'A', 'A'));
  Object.assign(hook, { refused: ['A3'], down: ['B1'] });
  const { sent } = await made.resend();
  assert.deepEqual([sent, await openIn(made)], [2, ['B1', 'A3']]);
  Object.assign(hook, { refused: [], down: [] });
  await made.resend(WINDOW);
  assert.deepEqual([hook.taken, await statesOf(made)], [['A0', 'A2', 'B1', 'A3'], Array(4).fill('delivered')]);
});

test('an event stays delivered when a resend drops one of its rows, and another has arrived', async (t) => {
  const pipelineOf = (processor) => ({ pipelines: [{ name: 'own', processors: [processor] }] });
  const made = await withTables(t, {
    properties: flowsOf(['A', 'id'], ['B', 'id + 10']),
    entry: { pipelines: ['own'] },
    ...pipelineOf({ remove: { field: 'absent', if: 'id >= 10' } }),
  });
  await made.deliver(numbered(0, 1));
  await (await made.edit(pipelineOf({ drop: { if: 'id >= 10' } }))).resend();
  assert.deepEqual([made.hook.taken, await openIn(made), await statesOf(made)], [['A0'], [], ['delivered']]);
});

const failingOn = (condition) => ({
  pipelines: [{ name: 'own', processors: [{ remove: { field: 'absent', if: condition } }] }],
});

test('a resend that goes on sends a letter whose pipeline has been mended since its table went ahead', async (t) => {
  const { hook, ...made } = await withTables(t, { entry: { pipelines: ['own'] }, ...failingOn('id >= 0') });
  await made.deliver(forTables('A', 'B', 'A', 'A'));
  hook.down = ['B1'];
  await (await made.edit(failingOn('id == 2'))).resend();
  hook.down = [];
  await (await made.edit(failingOn('id < 0'))).resend();
  assert.deepEqual([hook.taken.toSorted(), await openIn(made)], [['A0', 'A2', 'A3', 'B1'], []]);
});

for (const [later, taken, open] of [
  ['id < 0', ['A0', 'A1', 'A10', 'A11'], []],
  ['id == 0', ['A1', 'A11'], ['A0']],
])
  test(`a resend passes over no letter before one that has arrived in part, when it then fails on ${later}`, async (t) => {
    const { hook, entries, ...made } = await withTables(t, { properties: flowsOf(['A', 'id'], ['A', 'id + 10']) });
    const routed = (condition, failing) =>
      made.edit({
        targets: [...entries, fileTarget('spare')],
        routes: [
          { name: 'some', if: condition, targets: ['out'], pipelines: ['own'] },
          { name: 'rest', if: `!(${condition})`, targets: ['spare'], pipelines: ['own'] },
        ],
        ...failingOn(failing),
      });
    await (await routed('id % 10 == 0', 'id >= 0')).deliver(numbered(0, 2));
    // The letter that fails again is older than the one that the other target passes on.
    hook.down = ['A11'];
    await (await routed('id >= 0', 'id == 0')).resend();
    assert.deepEqual([hook.taken, await openIn(made)], [['A1'], ['A0', 'A1']]);
    hook.down = [];
    await (await routed('id >= 0', later)).resend();
    assert.deepEqual([hook.taken.toSorted(), await openIn(made)], [taken, open]);
  });

for (const later of ['id < 0', 'id == 2'])
  test(`a failure of a pipeline becomes one letter when its table goes ahead, and it then fails on ${later}`, async (t) => {
    const { hook, ...made } = await withTables(t, { entry: { pipelines: ['own'] }, ...failingOn('id == 2') });
    hook.down = ['B1'];
    await made.deliver(forTables('A', 'B', 'A', 'A'));
    hook.down = [];
    await (await made.edit(failingOn(later))).drain();
    assert.deepEqual([hook.taken, await openIn(made)], [['A0', 'A3', 'B1'], ['A2']]);
    assert.deepEqual(await statesOf(made), ['delivered', 'delivered', 'dead letter', 'delivered']);
    await (await made.edit(failingOn('id < 0'))).resend();
    assert.deepEqual([hook.taken, await openIn(made)], [['A0', 'A3', 'B1', 'A2'], []]);
  });

test('a redelivery that goes on is not whole if the log has since deleted some of its first range', async (t) => {
  const { hook, ...made } = await withTables(t);
  await made.deliver(forTables('A', 'A'));
  hook.down = ['A1'];
  await assert.rejects(sendAgain(made));
  hook.down = [];
  await made.store.trimmer.trimStream(made.stream.id);
  const logged = await loggedRangeOf(made.store, made.device, made.config.connector, LATER, 'out');
  const row = await sendRange(made.host, logged, '-1h', new AbortController().signal, () => {});
  assert.deepEqual([logged.isTrimmed, isWhole(row), row.loggedRange.lacks.from], [false, false, WINDOW.from]);
});

test('a redelivery that goes on still knows of the damaged record that it has passed', async (t) => {
  const { hook, ...made } = await withTables(t);
  await made.deliver(forTables('B'));
  await made.deliver(forTables('A', 'A'));
  const { log, losses } = made.store;
  const loss = { stream: made.stream.id, target: 'out', cause: 'not sent' };
  await losses.replace([], [{ ...loss, since: WINDOW.from, until: WINDOW.to, events: 1 }]);
  const read = log.read.bind(log);
  t.mock.method(log, 'read', (record) =>
    record.first === 0 ? Promise.reject(new DamagedRecord('cut')) : read(record),
  );
  hook.down = ['A1'];
  await assert.rejects(sendAgain(made));
  hook.down = [];
  const sent = { events: 0, deadLetters: 0, discarded: 0, damaged: 0 };
  await sendAgain(made, WINDOW, { sent });
  assert.deepEqual([sent.events, sent.damaged, (await losses.list([made.stream.id])).length], [1, 1, 1]);
});
