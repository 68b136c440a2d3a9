import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Keyring } from '#pollard/config/keyring';
import { copyStore, fillStore } from '#pollard/store/copy';
import { Database } from '#pollard/store/database';
import { reencryptStore } from '#pollard/store/reencrypt';
import { Store } from '#pollard/store/store';
import fc from 'fast-check';
import Libsql from 'libsql';
import { idsOf, span } from '../support/api.js';
import { courier, KEY, openStore } from '../support/delivery.js';
import { Folder } from '../support/folder.js';
import {
  backUp,
  bulky,
  busyCourier,
  checkRestore,
  checkRotation,
  restoreInto,
  SETUP,
} from '../support/store/moving.js';

test('a restored store has what was waiting, its dead letters, its counts and its dedupe keys', (t) => checkRestore(t));

test('after a change of the key, the store no longer needs the earlier one', (t) => checkRotation(t));

test('records that share a file all get the new key', async (t) => {
  const { append, folder, stream } = await courier(t);
  await append(span(0, 12_000).map((id) => ({ id })));
  const NEW = 'the key that takes the place of the other';
  const [both, store] = [[NEW, KEY], [NEW]].map(
    (keys) => new Store(new Database(folder.dataDir), new Keyring(...keys)),
  );
  t.after(() => Promise.all([both.close(), store.close()]));
  assert.deepEqual(await reencryptStore(both, new AbortController().signal), { changed: 3, locked: 0 });
  assert.equal(readdirSync(join(folder.dataDir, 'log')).length, 1);
  const bodies = await Promise.all((await store.log.after(stream.id, 0, 10)).map((record) => store.log.read(record)));
  assert.equal(bodies.flatMap(({ events }) => [...events]).length, 12_000);
});

test('a copy is of one moment, while events are appended, delivered and trimmed', async (t) => {
  const made = await busyCourier(t);
  const portions = [];
  async function write(portion) {
    if (portions.push(portion) > 1) return;
    await made.deliver(bulky(205, 300));
    await made.store.trimmer.trimStream(made.stream.id);
    assert.deepEqual(readdirSync(join(made.folder.dataDir, 'log')), []);
  }
  assert.equal(await copyStore(made.store, { scratch: new Folder(t).dir, write }), 0);

  const folder = new Folder(t);
  const store = openStore(t, folder.dataDir);
  await fillStore(store, portions, async () => {});
  await (await courier(t, { ...SETUP, folder, store })).drain();
  assert.deepEqual(idsOf(folder.events('out')), span(100, 205));
});

test("a backup holds the embedded server's database with its write-ahead log, and no event in the clear", async (t) => {
  const made = await busyCourier(t);
  const temporal = new Libsql(join(made.folder.dataDir, 'temporal.db'));
  t.after(() => temporal.close());
  temporal.exec(`PRAGMA journal_mode = WAL; CREATE TABLE cursors (at); INSERT INTO cursors VALUES (7)`);
  const { file } = await backUp(made);
  assert.doesNotMatch(readFileSync(file, 'latin1'), /event 1|cursors/);
  assert.ok(!readdirSync(made.folder.dataDir).some((name) => name.startsWith('backup')));

  const { dataDir } = new Folder(t);
  await restoreInto(file, new Database(dataDir));
  assert.equal(new Libsql(join(dataDir, 'temporal.db')).prepare('SELECT at FROM cursors').get().at, 7);
});

test('the events of a damaged record are missing from a backup, and show as lost after a restore', async (t) => {
  const made = await busyCourier(t);
  const [{ file: lost }] = await made.store.database.query('SELECT file FROM pollard_records WHERE first = 100');
  rmSync(join(made.folder.dataDir, 'log', `${lost}`));
  const { file, damaged } = await backUp(made);
  assert.equal(damaged, 100);

  const folder = new Folder(t);
  await restoreInto(file, new Database(folder.dataDir));
  const { drain, store, stream } = await courier(t, { ...SETUP, folder });
  await drain();
  assert.deepEqual(idsOf(folder.events('out')), span(200, 205));
  assert.equal((await store.losses.list([stream.id]))[0].events, 100);
});

test('a backup that is cut, changed or foreign is refused, and changes nothing', async (t) => {
  const made = await busyCourier(t);
  const { file } = await backUp(made);
  const [whole, { dataDir }] = [readFileSync(file), new Folder(t)];
  async function assertRefused(bytes, why = /Nothing was changed/) {
    writeFileSync(file, bytes);
    await assert.rejects(restoreInto(file, new Database(dataDir)), { name: 'UserError', message: why });
    assert.ok(!existsSync(dataDir));
  }

  const ends = [...span(0, 120), ...span(whole.length - 120, whole.length)];
  for (const at of [...ends, ...fc.sample(fc.nat(whole.length - 1), { seed: 1, numRuns: 40 })]) {
    await assertRefused(whole.subarray(0, at));
    await assertRefused(Buffer.from(whole).fill(whole[at] ^ 1, at, at + 1));
  }
  await assertRefused('devices: []\n', /was not made by `pollard backup`/);
  await assert.rejects(backUp(made), /is not a backup, so it is not replaced/);
  process.env.POLLARD_KEY = 'the key of another installation';
  t.after(() => (process.env.POLLARD_KEY = KEY));
  await assertRefused(whole, /encrypted with a key that POLLARD_KEY does not hold/);
});

test('a backup that is stopped leaves the earlier one', async (t) => {
  const made = await busyCourier(t);
  const earlier = readFileSync((await backUp(made)).file);
  await assert.rejects(backUp(made, AbortSignal.abort()), /No backup was made/);
  const left = readdirSync(made.folder.dir).filter((name) => name.startsWith('saved'));
  assert.deepEqual(
    left.map((name) => readFileSync(join(made.folder.dir, name))),
    [earlier],
  );
});
