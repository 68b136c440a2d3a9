// What the model test found, or cannot reach: edits and commands that meet a batch halfway.
import assert from 'node:assert/strict';
import { existsSync, utimesSync } from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Delivery } from '#pollard/delivery/delivery';
import { resendLetters } from '#pollard/delivery/resend';
import { setupOf } from '#pollard/delivery/routing';
import { Bodies } from '#pollard/store/bodies';
import { Database } from '#pollard/store/database';
import { readSetting, writeSetting } from '#pollard/store/schema';
import { idsOf, numbered, span } from '../support/api.js';
import { courier, fileTarget, KEYRING } from '../support/delivery.js';
import { Folder } from '../support/folder.js';
import { eventually } from '../support/project.js';

const NEVER = new AbortController().signal;

const piped = (processor) => ({ entry: { pipelines: ['own'] }, pipelines: [{ name: 'own', processors: [processor] }] });
const FAILING = piped({ fail: { message: 'no' } });
const at = (name, location) => fileTarget(name, { properties: { location } });

/** Puts `write` in the place of a courier's first target. */
function writeBy({ device }, write, more) {
  Object.assign(device.routing.targets[0], {
    id: crypto.randomUUID(),
    open: () => ({ writer: () => ({ write }) }),
    ...more,
  });
}

async function unsentOf({ store, stream }) {
  const { filtered, unrouted } = await store.streams.byId(stream.id);
  return { filtered, unrouted };
}

test("a worker on PostgreSQL leaves the log's files of a store.db in its data dir", async (t) => {
  const folder = new Folder(t);
  const file = folder.write('.pollard/log/123', 'waiting events');
  utimesSync(file, 0, 0);
  const database = { dataDir: folder.dataDir, query: () => [] };
  await new Bodies({ ...database, url: 'postgres://unused' }, KEYRING).removeOrphans();
  assert.ok(existsSync(file));
  await new Bodies(database, KEYRING).removeOrphans();
  assert.ok(!existsSync(file));
});

test('a stand-in leaves no data dir, and the store itself makes one', async (t) => {
  const dataDir = `${new Folder(t).dir}/new`;
  const [own, other] = [new Database(dataDir), new Database(dataDir)];
  const standIn = own.standIn();
  await writeSetting(standIn, 'kept', 1);
  assert.deepEqual([existsSync(dataDir), standIn.exists], [false, false]);
  await writeSetting(own, 'kept', 2);
  assert.deepEqual([await readSetting(standIn, 'kept'), await readSetting(other, 'kept')], [1, 2]);
  await Promise.all([own, other, standIn].map((database) => database.close()));
});

test('two resends in one process send each dead letter once', async (t) => {
  const broken = await courier(t, FAILING);
  await broken.deliver(numbered(0, 3));
  const mended = await courier(t, { store: broken.store });
  const received = [];
  const resend = () => resendLetters(mended.host, mended.config, NEVER);
  const second = [];
  writeBy(mended, async (batch) => {
    received.push(...span(0, batch.count).map((index) => JSON.parse(batch.eventOf(index))));
    // Time enough for the second to send, if nothing held it back.
    if (second.length > 0) return;
    second.push(resend());
    await Promise.race([...second, sleep(300)]);
  });
  await resend();
  await Promise.all(second);
  assert.deepEqual(idsOf(received), [0, 1, 2]);
});

test('an event that is collected after an edit never passes through the config before it', async (t) => {
  const before = await courier(t, piped({ drop: { if: 'id > 0' } }));
  const { store, stream, host } = before;
  const after = await courier(t, { store });
  const configure = ({ device }, revision) =>
    store.streams.configure(stream, setupOf(device.routing, { revision, sealed: 'unused' }));
  await configure(before, 'before');
  writeBy(before, async () => {
    await configure(after, 'after');
    await after.append(numbered(1, 3));
  });
  const delivery = new Delivery(host, { configOf: ({ revision }) => ({ before, after })[revision].config });
  await before.append(numbered(0, 1));
  await eventually(async () => (await before.readers())[0].position === 3);
  await delivery.stop();
  assert.deepEqual(idsOf(after.folder.events()), [1, 2]);
});

test('a dead letter keeps its id when a resend fails after the letters before it', async (t) => {
  const broken = await courier(t, FAILING);
  await broken.deliver(numbered(0, 3));
  const mended = await courier(t, { store: broken.store });
  const tries = [];
  writeBy(mended, (batch) => {
    batch.settle(1);
    if (tries.push(span(0, batch.count).map((index) => batch.idOf(index))) === 1) throw new Error('It is down.');
  });
  for (const _ of span(0, 2)) await resendLetters(mended.host, mended.config, NEVER);
  assert.deepEqual(tries[1], tries[0].slice(1));
});

test('the dead letters of a batch that is under way follow a rename of its target', async (t) => {
  const before = await courier(t, { targets: [at('old', 'out')] });
  writeBy(before, async (batch) => {
    batch.reject(0, 'no');
    await courier(t, { store: before.store, targets: [at('new', 'out')] });
  });
  await before.deliver(numbered(0, 2));
  assert.deepEqual(
    (await before.deadLetters()).map(({ target }) => target),
    ['new'],
  );
});

test('a target that takes the name of a removed one does not take its dead letters', async (t) => {
  const before = await courier(t, { targets: [at('siem', 'x'), at('next', 'y')], ...FAILING });
  await before.deliver(numbered(0, 1));
  const after = await courier(t, { store: before.store, targets: [at('siem', 'y')] });
  await resendLetters(after.host, after.config, NEVER);
  assert.deepEqual(idsOf(after.folder.events('y')), [0]);
  assert.deepEqual(
    (await after.deadLetters()).map(({ target }) => target),
    ['siem (former)'],
  );
});

test('a target keeps its waiting events when it gets the address of one that was removed earlier', async (t) => {
  const { store } = await courier(t, { targets: [at('old', 'x')] });
  await (await courier(t, { store, targets: [at('new', 'typo')] })).append(numbered(0, 2));
  const corrected = await courier(t, { store, targets: [at('new', 'x')] });
  await corrected.drain();
  assert.deepEqual(idsOf(corrected.folder.events('x')), [0, 1]);
});

test('waiting events that an edit routes to a target that has passed them count as unrouted', async (t) => {
  const targets = [fileTarget('down'), fileTarget('up')];
  const routes = (down, up) =>
    Object.entries({ down, up }).map(([name, holds]) => ({ name, if: holds, targets: [name] }));
  const before = await courier(t, { targets, routes: routes('id < 3', 'id >= 3') });
  writeBy(before, () => Promise.reject(new Error('It is down.')));
  await before.deliver(numbered(0, 5));
  const after = await courier(t, { store: before.store, targets, routes: routes('id < 1', 'id >= 1') });
  await after.drain();
  assert.deepEqual(idsOf(after.folder.events('down')), [0]);
  assert.deepEqual(await unsentOf(after), { filtered: 0, unrouted: 2 });
});

test('a filtered event no longer counts so once a target that was behind has got it', async (t) => {
  const targets = [fileTarget('down'), fileTarget('up')];
  const before = await courier(t, { targets, ...piped({ drop: { if: 'id < 3' } }) });
  writeBy(before, () => Promise.reject(new Error('It is down.')));
  await before.deliver(numbered(0, 5));
  assert.deepEqual(await unsentOf(before), { filtered: 3, unrouted: 0 });
  const after = await courier(t, { store: before.store, targets, ...piped({ drop: { if: 'id < 1' } }) });
  await after.drain();
  assert.deepEqual(await unsentOf(after), { filtered: 1, unrouted: 0 });
});

test('an event that a resend drops counts as filtered once, however many targets had a letter for it', async (t) => {
  const targets = [fileTarget('one'), fileTarget('two')];
  const broken = await courier(t, { targets, ...FAILING });
  await broken.deliver(numbered(0, 3));
  const mended = await courier(t, { store: broken.store, targets, ...piped({ drop: {} }) });
  await resendLetters(mended.host, mended.config, NEVER);
  assert.deepEqual(await mended.deadLetters(), []);
  assert.deepEqual(await unsentOf(mended), { filtered: 3, unrouted: 0 });
});

test('a resend does not pass an event on to a target that has it under its former name', async (t) => {
  const routes = (holds, name) => [
    { name: 'first', if: holds, pipelines: ['own'], targets: ['one'] },
    { name: 'second', targets: [name] },
  ];
  const { pipelines } = FAILING;
  const broken = await courier(t, {
    targets: [at('one', 'x'), at('old', 'y')],
    routes: routes('true', 'old'),
    pipelines,
  });
  await broken.deliver(numbered(0, 2));
  const targets = [at('one', 'x'), at('new', 'y')];
  const mended = await courier(t, { store: broken.store, targets, routes: routes('false', 'new'), pipelines });
  await resendLetters(mended.host, mended.config, NEVER);
  assert.deepEqual(idsOf(broken.folder.events('y')), [0, 1]);
  assert.deepEqual([mended.folder.events('y'), await mended.deadLetters()], [[], []]);
});
