import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Keyring } from '#pollard/config/keyring';
import { digestEvents } from '#pollard/json/digest';
import { Lines } from '#pollard/json/lines';
import { hasEarlierFiles, moveToSnapshot, inTurn } from '#pollard/migrate/store/files';
import { StoreImport } from '#pollard/migrate/store/index';
import { repairFiles } from '#pollard/migrate/store/journal';
import { partlyName, passPartlyDelivered } from '#pollard/migrate/store/unfinished';
import { LETTER_LABEL } from '#pollard/store/cipher';
import { Database } from '#pollard/store/database';
import { KeyList } from '#pollard/store/keys/key-list';
import { writeSetting } from '#pollard/store/schema';
import { Store } from '#pollard/store/store';
import Libsql from 'libsql';
import { unpack } from '../fixtures/open.js';
import { Folder } from '../support/folder.js';

const TABLES = ['keys', 'hashes', 'audit', 'letters', 'history', 'slots', 'quotas'];

function storeOf(t, { dataDir }) {
  const store = new Store(new Database(dataDir), Keyring.load(dataDir));
  t.after(() => store.close());
  return store;
}

function recorded(t, set = 'v2-busy') {
  const folder = new Folder(t);
  unpack(folder, set);
  return folder;
}

function importInto(store, { dataDir }) {
  return inTurn(dataDir, async () => {
    moveToSnapshot(dataDir);
    const imported = new StoreImport(store, dataDir);
    try {
      await imported.begin();
      await imported.finish();
    } finally {
      imported.close();
    }
  });
}

async function contentsOf({ database }) {
  const counts = {};
  for (const table of TABLES)
    [{ count: counts[table] }] = await database.query(`SELECT count(*) AS count FROM pollard_${table}`);
  return { ...counts, ...(await database.query('SELECT sum(events) AS events FROM pollard_slots'))[0] };
}

test('an import that dies before each of its commits in turn ends as one that never did', async (t) => {
  const [calm, killed] = [recorded(t), recorded(t)];
  const [expected, store] = [storeOf(t, calm), storeOf(t, killed)];
  await importInto(expected, calm);
  const contents = await contentsOf(expected);
  assert.ok(
    Object.values(contents).every((count) => count > 0),
    JSON.stringify(contents),
  );

  const transaction = store.database.transaction.bind(store.database);
  let [left, deaths] = [0, 0];
  store.database.transaction = (work) =>
    transaction(async (sql) => (await work(sql), left-- === 0 && assert.fail('killed')));
  while (await importInto(store, killed).catch(({ message }) => message === 'killed' || assert.fail(message)))
    left = deaths++ < 100 ? 1 : -1;
  assert.ok(deaths > 10, `${deaths}`);
  assert.deepEqual(await contentsOf(store), contents);
  assert.equal(hasEarlierFiles(killed.dataDir), false);
  for (const name of ['store.db', 'history.db', 'audit.log', 'dead-letters'])
    assert.ok(existsSync(join(killed.dataDir, 'before-upgrade', name)), name);
});

test('knows the dedupe keys of the table, of the log in both its forms, and of a segment', async (t) => {
  const folder = recorded(t, 'v2');
  const prefix = randomBytes(6);
  const keys = Array.from({ length: 4 }, () => Buffer.concat([prefix, randomBytes(14)]));
  const old = new Libsql(join(folder.dataDir, 'store.db'));
  const [first, second, third, fourth] = keys.map((key) => key.toString('hex'));
  old.exec(`INSERT INTO keys VALUES (x'${first}', 1);
    INSERT INTO sightings (seen, list) VALUES (2, x'${second}'), (3, '["${third}"]');
    INSERT INTO segments (id, prefix, newest) VALUES (7, '${prefix.toString('hex')}', 4);
    INSERT INTO segment_blocks VALUES (7 * 2048 + 5, x'${fourth.slice(12)}000000000004'), (7 * 2048 + 6, x'')`);
  old.close();
  const store = storeOf(t, folder);
  await importInto(store, folder);
  assert.deepEqual([...(await store.keySpaces.keys.lastSeen(KeyList.fromBytes(Buffer.concat(keys))))], [1, 2, 3, 4]);
});

test('keeps exactly the open dead letters of a long file', async (t) => {
  const folder = recorded(t);
  const [file, ids] = ['letters/audit/long.ndjson', Array.from({ length: 1200 }, (_, nth) => 1000 + nth)];
  const isOpen = (id) => id % 7 !== 0;
  const head = { time: '2026-01-01T00:00:00Z', version: 2, stage: 'source', reason: 'one of many' };
  const lines = ids.map((id) => `${JSON.stringify({ ...head, event: { many: id } })}\n`);
  writeFileSync(join(folder.dataDir, 'dead-letters', file), lines.join(''));
  const old = new Libsql(join(folder.dataDir, 'dead-letters.db'));
  const rows = ids.map((id, nth) => `('${file}', ${nth * lines[0].length}, 0, 'letters', 'audit', ${isOpen(id)})`);
  old.exec(`INSERT INTO letters (file, start, length, device, connector, open) VALUES ${rows.join()}`);
  old.close();
  const store = storeOf(t, folder);
  await importInto(store, folder);
  const kept = await store.database.query('SELECT body FROM pollard_letters ORDER BY id');
  const texts = kept.map(({ body }) => store.cipher.decryptParts(body, LETTER_LABEL).toString());
  assert.deepEqual(texts.flatMap((text) => /"many":(\d+)/.exec(text)?.[1] ?? []).map(Number), ids.filter(isOpen));
});

test('leaves a store alone that an earlier release is writing to', async (t) => {
  const folder = recorded(t, 'v2');
  const store = storeOf(t, folder);
  const old = new Libsql(join(folder.dataDir, 'store.db'));
  old.exec("DELETE FROM journal WHERE stream LIKE 'job/%'; BEGIN IMMEDIATE");
  await assert.rejects(importInto(store, folder), /in use by an earlier release/);
  await assert.rejects(store.streams.list(), /is of an earlier release/);
  old.close();
});

test('cuts a recorded file only where its page comes again, and never the original of a copy', async (t) => {
  const [original, copy] = [new Folder(t), new Folder(t)];
  const repaired = async (name, bytes, length, isResumed) => {
    const path = `.pollard/events/a/b/${name}`;
    for (const folder of [original, copy]) folder.write(path, '');
    for (const folder of [original, copy]) writeFileSync(join(folder.dir, path), bytes);
    const entry = { writer: {}, marks: { out: { file: join(original.dir, path), length } } };
    await repairFiles(entry, { dataDir: copy.dataDir, folder: join(copy.dataDir, 'before-upgrade') }, isResumed);
    assert.equal(readFileSync(join(original.dir, path)).length, bytes.length);
    return readFileSync(join(copy.dir, path));
  };
  assert.equal(`${await repaired('x.ndjson', '1\n2\n3', 2, true)}`, '1\n');
  assert.equal(`${await repaired('x.ndjson', '1\n2\n3', 2, false)}`, '1\n2\n');
  const [one, two] = [gzipSync('1\n'), gzipSync('2\n')];
  assert.equal(`${gunzipSync(await repaired('x.ndjson.gz', Buffer.concat([one, two]), one.length, false))}`, '1\n2\n');
  assert.equal(
    `${gunzipSync(await repaired('x.ndjson.gz', Buffer.concat([one, two.subarray(0, 12)]), one.length, false))}`,
    '1\n',
  );
});

test('a target passes what it had of a half-delivered page, unless the page has changed', async (t) => {
  const folder = new Folder(t);
  folder.write('.pollard/.keep', '');
  const store = storeOf(t, folder);
  const linesOf = (text) => [...text].map((letter) => Buffer.from(`"${letter}"`));
  const positionsAfter = async (connector, text, duplicates = 0) => {
    const stream = await store.streams.open({ device: 'a', connector, part: '' });
    const targets = ['all', 'none', 'some'].map((name) => ({ name, destination: name }));
    await store.streams.configure(stream, { routing: '', targets });
    const partly = { count: 3, digest: digestEvents(linesOf('abc')), settled: { all: 3, none: 0, some: 2 } };
    await writeSetting(store.database, partlyName(stream.id, ''), partly);
    await passPartlyDelivered(store);
    for (const version of [0, 1]) {
      const page = linesOf(text);
      const [position, window] = [
        { version, fence: 0, entry: '{}' },
        { from: 0, to: 1 },
      ];
      const bodies = [{ events: Lines.of(page.slice(duplicates)), place: '' }];
      await store.log.append({
        stream: stream.id,
        lane: '',
        position,
        window,
        collectedAt: 1,
        page: { events: page, fresh: duplicates > 0 ? [...page.keys()].slice(duplicates) : undefined },
        bodies,
        letters: [],
      });
    }
    const readers = await store.readers.list([stream.id]);
    return targets.map(({ name }) => readers.find(({ target }) => target === name).position);
  };
  assert.deepEqual(await positionsAfter('same', 'abc'), [3, 0, 2]);
  assert.deepEqual(await positionsAfter('grown', 'abcd'), [3, 0, 2]);
  assert.deepEqual(await positionsAfter('deduplicated', 'abc', 1), [2, 0, 1]);
  assert.deepEqual(await positionsAfter('changed', 'xbc'), [0, 0, 0]);
});
