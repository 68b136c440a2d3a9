// Pages that come quickly share a commit and a file.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import test from 'node:test';
import { transfer } from '#pollard/ingest/transfer';
import { Store } from '#pollard/store/store';
import { idsOf, numbered, span } from '../support/api.js';
import { courier, pageOf } from '../support/delivery.js';

const large = (from, to) => span(from, to).map((id) => ({ id, text: 'x'.repeat(4000) }));

/** Resolves with how many records each append had, what was reported last, and any error. */
async function fetched(t, { open, store }, pages, mayGroup = true) {
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
  const appends = t.mock.method(store.log, 'append');
  async function* source() {
    for (const page of pages) yield page instanceof Error ? assert.fail(page) : page;
  }
  const result = {};
  await transfer({
    appender: await open(),
    pages: source(),
    mayGroup,
    waitForRoom: async () => {},
    isEnough: () => false,
    signal: new AbortController().signal,
    onProgress: (progress) => (result.progress = progress),
    onWait() {},
  }).catch((error) => (result.error = error));
  t.mock.timers.reset();
  return { ...result, records: appends.mock.calls.map((call) => call.arguments[0].bodies.length) };
}

test('grouped pages give the records, keys and counts that single ones do', async (t) => {
  const [twin, ranges] = [
    { id: 'twin' },
    [
      [0, 3],
      [2, 6],
      [5, 6],
      [4, 9],
      [9, 10],
    ],
  ];
  const pages = ranges.map(([from, to]) => pageOf([...numbered(from, to), twin, twin], to === 10));
  async function outcome(mayGroup) {
    const made = await courier(t, { properties: { dedupe: true } });
    const { records, progress } = await fetched(t, made, pages, mayGroup);
    const bodies = await Promise.all(
      (await made.store.log.after(made.stream.id, 0, 99)).map((each) => made.store.log.read(each)),
    );
    const kept = bodies.map(({ events, keys, place }) => [events.bytes.toString(), keys.bytes.toString('hex'), place]);
    return [records, { kept, counts: progress.counts, pages: progress.pages, done: progress.done }];
  }
  const [[together, grouped], [apart, single]] = [await outcome(true), await outcome(false)];
  assert.deepEqual(
    [together, apart],
    [
      [1, 3],
      [1, 1, 1, 1],
    ],
  );
  assert.deepEqual(grouped, single);
  assert.deepEqual([grouped.counts.events, grouped.counts.duplicates], [12, 12]);
});

test('the pages before a failure are kept, and a page with a bad record is appended alone', async (t) => {
  const made = await courier(t);
  const pages = span(0, 6).map((id) => pageOf(numbered(id, id + 1), false));
  pages[3].badRecords = [{ json: '{}', reason: 'torn' }];
  const { records, progress, error } = await fetched(t, made, [...pages, new Error('down')]);
  await made.drain();
  assert.deepEqual([records, progress.pages, error.message], [[1, 2, 1, 2], 6, 'down']);
  assert.deepEqual(idsOf(made.folder.events()), span(0, 6));
});

test('a file that records share is read by another process, and goes with the last of them', async (t) => {
  const made = await courier(t);
  const { store, stream, folder } = made;
  await (await made.open()).append(...[0, 10, 20].map((from) => pageOf(large(from, from + 10))));
  const files = () => readdirSync(join(folder.dataDir, 'log')).length;
  async function trimmedTo(position) {
    await store.database.query('UPDATE pollard_readers SET position = $1', [position]);
    await store.trimmer.trimStream(stream.id);
    const { log } = new Store(store.database, store.cipher);
    const bodies = await Promise.all((await log.after(stream.id, 0, 99)).map((record) => log.read(record)));
    return [files(), bodies.flatMap(({ events }) => events.map((event) => JSON.parse(event).id))];
  }
  assert.deepEqual(await trimmedTo(0), [1, span(0, 30)]);
  assert.deepEqual(await trimmedTo(20), [1, span(20, 30)]);
  assert.deepEqual(await trimmedTo(30), [0, []]);
});
