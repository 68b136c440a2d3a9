import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, statSync, utimesSync } from 'node:fs';
import { open as openFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import test from 'node:test';
import { folderName } from '#pollard/targets/file/index';
import { idsOf, numbered, span } from '../support/api.js';
import { linesIn } from '../support/buckets.js';
import { courier, dieBeforeCommit, fileTarget, forTables, openStore, tablesOf } from '../support/delivery.js';
import { Folder } from '../support/folder.js';

const filesIn = (dir, ending = '.ndjson') =>
  readdirSync(dir, { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(dir, name));

const filesWith = (properties) => ({
  targets: [{ name: 'out', type: 'file', properties: { location: 'out', ...properties } }],
});

/** Two events are in the file and recorded. Two more are in it, but for its last `torn` bytes, and are not. */
async function killedInWrite(t, properties, torn = 0) {
  const made = await courier(t, filesWith(properties));
  await made.deliver(numbered(0, 2));
  await made.append(numbered(2, 4));
  await dieBeforeCommit(t, made);
  const [file] = filesIn(join(made.folder.dir, 'out'), properties ? '.gz' : undefined);
  truncateSync(file, statSync(file).size - torn);
  return { ...made, file };
}

for (const [compression, ending] of [
  [undefined, '.ndjson'],
  ['gzip', '.gz'],
]) {
  for (const torn of [0, 3]) {
    test(`takes back an interrupted write to a ${ending} file, with ${torn} bytes torn off`, async (t) => {
      const { folder, deliver } = await killedInWrite(t, compression && { compression }, torn);
      await deliver(numbered(4, 6));
      const lines = filesIn(join(folder.dir, 'out'), ending)
        .sort()
        .flatMap((file) => linesIn(file, readFileSync(file)));
      assert.deepEqual(idsOf(lines.map((line) => JSON.parse(line))), span(0, 6));
    });
  }
}

async function copyOf(t, { folder, store }, ...names) {
  const copy = new Folder(t);
  await store.close();
  for (const name of names) cpSync(join(folder.dir, name), join(copy.dir, name), { recursive: true });
  return { folder: copy, store: openStore(t, copy.dataDir) };
}

test('a copy of a whole folder repairs its own file, and leaves the original alone', async (t) => {
  const original = await killedInWrite(t);
  const copy = await original.edit(await copyOf(t, original, '.pollard', 'out'));
  await copy.deliver(numbered(4, 6));
  assert.deepEqual(idsOf(copy.folder.events('out')), span(0, 6));
  assert.deepEqual(idsOf(original.folder.events('out')), span(0, 4));
});

test('an older copy of the data dir cuts nothing that was delivered since', async (t) => {
  const quiet = await courier(t, filesWith());
  await quiet.deliver(numbered(0, 4));
  const unrecorded = await courier(t, filesWith());
  await unrecorded.deliver(numbered(0, 2));
  await unrecorded.append(numbered(2, 4));
  let midway;
  const commit = unrecorded.store.readers.commit.bind(unrecorded.store.readers);
  t.mock.method(unrecorded.store.readers, 'commit', async (row, isWhole, more) => {
    if (isWhole) midway ??= await copyOf(t, unrecorded, '.pollard');
    return commit(row, isWhole, more);
  });
  await unrecorded.drain();

  for (const [running, { store }] of [
    [quiet, await copyOf(t, quiet, '.pollard')],
    [unrecorded, midway],
  ]) {
    await running.deliver(numbered(4, 6));
    const [file] = filesIn(join(running.folder.dir, 'out'));
    const before = readFileSync(file, 'utf8');
    await store.database.query('UPDATE pollard_readers SET owner = NULL');
    await (await running.edit({ store })).deliver(numbered(6, 7));
    assert.equal(readFileSync(file, 'utf8'), before);
    assert.deepEqual(new Set(idsOf(running.folder.events('out'))), new Set(span(0, 7)));
  }
});

test('a writer on another host that wakes after its successor began can add nothing', async (t) => {
  const { folder, file, store, deliver } = await killedInWrite(t, undefined, 3);
  await store.database.query('UPDATE pollard_readers SET state = replace(state, $1, $2)', [`"${hostname()}`, '"other']);
  const frozen = await openFile(file, 'a');
  await deliver(numbered(4, 6));
  await frozen.write('3}\n');
  await frozen.close();
  assert.deepEqual(idsOf(folder.events('out')), span(0, 6));
});

test('starts a new file once one has reached max_size', async (t) => {
  const targets = [{ name: 'out', type: 'file', properties: { location: 'out', max_size: '1KB' } }];
  const { folder, deliver } = await courier(t, { targets });
  for (const page of span(0, 4)) await deliver(numbered(page * 70, page * 70 + 70));
  assert.equal(filesIn(join(folder.dir, 'out')).length, 2);
  assert.deepEqual(idsOf(folder.events('out')), span(0, 280));
});

test('a folder that cannot be written holds up no other, and gets everything once it can', async (t) => {
  const { folder, deliver } = await courier(t, { targets: [fileTarget('good'), fileTarget('bad')] });
  const obstacle = folder.write('bad', 'a file where the folder should be');
  assert.match((await deliver(numbered(0, 3))).failure.message, /Target "bad" did not accept the events/);
  assert.deepEqual(idsOf(folder.events('good')), span(0, 3));

  rmSync(obstacle);
  await deliver(numbered(3, 5));
  for (const name of ['good', 'bad']) assert.deepEqual(idsOf(folder.events(name)), span(0, 5));
});

test('a disk that fills in the middle of a line says so, and later has each event once', async (t) => {
  const { folder, deliver, drain } = await courier(t);
  const probe = await openFile(import.meta.filename);
  const handles = Object.getPrototypeOf(probe);
  await probe.close();
  const mocks = [
    t.mock.method(handles, 'writev', function ([bytes]) {
      return this.write(bytes.subarray(0, 12));
    }),
    t.mock.method(handles, 'writeFile', () => {
      throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
    }),
  ];
  assert.match((await deliver(numbered(0, 3))).failure.message, /its disk is full\. Free some space/);
  // The next write is cut short too, but there is room for the rest.
  mocks[1].mock.restore();
  await drain();
  assert.deepEqual(idsOf(folder.events()), span(0, 3));
});

test('no name of a device or connector leaves its folder or shares one', () => {
  const names = ['..', '../x', 'a/b', 'a\\b', 'a_b', '.hidden'].map(folderName);
  assert.equal(new Set(names).size, names.length);
  for (const name of names) assert.doesNotMatch(name, /^\.|[/\\]/);
});

test("when one table's folder fails, the other tables get no repeat", async (t) => {
  const options = { ...filesWith({ location: 'out/{{_ingest.table}}' }), properties: tablesOf('A', 'B') };
  const { folder, deliver, drain } = await courier(t, options);
  const obstacle = folder.write('out/B', '');
  assert.ok((await deliver(forTables('A', 'B', 'A'))).failure);
  rmSync(obstacle);
  await drain();
  assert.deepEqual([idsOf(folder.events('out/A')), idsOf(folder.events('out/B'))], [[0, 2], [1]]);
});

test('retention deletes the oldest of its own files, by age and by size, and never the open one', async (t) => {
  const { folder, deliver } = await courier(
    t,
    filesWith({ max_size: 1, retention: { max_age: '7 days', max_size: 40 } }),
  );
  const aged = (name, days) => {
    const [file, time] = [folder.write(name, '1\n'), new Date(Date.now() - days * 86_400_000)];
    utimesSync(file, time, time);
    return file;
  };
  const own = (day) => `out/removed/audit/2026-01-0${day}T000000000Z-abcdef.ndjson`;
  const files = [aged(own(1), 8), aged(own(2), 6), aged('out/removed/audit/notes.ndjson', 99)];
  await deliver(numbered(0, 1));
  assert.deepEqual(files.map(existsSync), [false, true, true]);
  await deliver(numbered(1, 9));
  assert.deepEqual([files.map(existsSync), idsOf(folder.events('out/saas'))], [[false, false, true], span(1, 9)]);
});
