import assert from 'node:assert/strict';
import test from 'node:test';
import { gathered } from '#pollard/delivery/gather';
import { pagesIn } from '#pollard/model/page';
import { idsOf, numbered, span } from '../support/api.js';
import { courier, pageOf } from '../support/delivery.js';

const windowAt = (from) => ({ from, to: from + 1 });
const idsIn = ({ events }) => idsOf(events.map((event) => JSON.parse(event)));

/** Each window has two pages of one event, ten bytes with its line break. `change` may alter a page, or throw. */
function backlog({ windows = 3, change = () => {}, asked = [], ...options } = {}) {
  async function* read({ from }, position) {
    for (const index of span(position?.index ?? 0, 2)) {
      const id = 10 + from * 2 + index;
      asked.push(id);
      const page = { ...pageOf(numbered(id, id + 1), index === 1), position: index === 1 ? null : { index: 1 } };
      yield { ...page, ...(await Promise.resolve(change(id))) };
    }
  }
  const after = ({ to }) => (to < windows ? windowAt(to) : undefined);
  const { signal } = new AbortController();
  const limits = { bytes: Infinity, ms: 600_000, mostPages: Infinity };
  return gathered({ ...limits, window: windowAt(0), position: null, read, after, signal, onPage() {}, ...options });
}

async function all(pages) {
  const found = [];
  for await (const page of pages) found.push(page);
  return found;
}

test('makes one page of many windows, and knows the window of each event', async () => {
  const [page, ...others] = await all(backlog());
  assert.deepEqual([idsIn(page), page.last, others], [span(10, 16), true, []]);
  assert.deepEqual(
    page.spans,
    span(0, 3).map((from) => ({ window: windowAt(from), end: 2 * from + 2, pages: 2 })),
  );
});

test('wherever it cuts, a batch stays within its size, and its checkpoint leads to the next event', async (t) => {
  const { open } = await courier(t);
  for (const bytes of [10, 25, 30, 40, 55]) {
    const delivery = await open({ window: windowAt(0) });
    const ids = [];
    // Each batch is read anew from the checkpoint, as after a kill.
    while (!delivery.progress.done) {
      const { position } = delivery.progress;
      const pages = backlog({ bytes, window: delivery.window, position: position && JSON.parse(position) });
      const { value: page } = await pages.next();
      assert.ok(page.events.length === Math.floor(bytes / 10) || page.last);
      await delivery.deliver(page);
      ids.push(...idsIn(page));
    }
    await delivery.close();
    assert.deepEqual([ids, delivery.progress.pages, delivery.window], [span(10, 16), 6, windowAt(2)]);
  }
});

test('goes no further than a window in doubt', async () => {
  const pages = await all(backlog({ change: (id) => id === 12 && { doubt: { text: 'short' } } }));
  assert.deepEqual(pages.map(idsIn), [span(10, 14)]);
  assert.deepEqual([pages[0].last, pages[0].doubt], [true, { text: 'short' }]);
});

test('hands over what it has before it tells of a failure', async () => {
  const pages = backlog({ change: (id) => id === 13 && Promise.reject(new Error('down')) });
  const { value: page } = await pages.next();
  assert.deepEqual([idsIn(page), page.midway, page.position], [span(10, 13), true, { index: 1 }]);
  await assert.rejects(pages.next(), /down/);
});

test('ends a batch at the most pages and at a pause, with no request in flight', async () => {
  for (const options of [{ mostPages: 3 }, { change: (id) => id === 12 && { pauseMs: 5 } }]) {
    const asked = [];
    const { value: page } = await backlog({ ...options, asked }).next();
    assert.deepEqual([pagesIn(page), asked], [3, span(10, 13)]);
  }
});

test('does not wait for a request that hangs, and keeps the fetch open for its page', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout', 'Date'] });
  let answer;
  const change = (id) => id === 11 && new Promise((resolve) => (answer = resolve));
  const pages = backlog({ ms: 1000, change });
  const first = pages.next();
  await new Promise(setImmediate);
  t.mock.timers.tick(2000);
  assert.deepEqual([idsIn((await first).value), (await first).value.midway], [[10], true]);
  answer();
  assert.deepEqual((await all(pages)).map(idsIn), [span(11, 16)]);
});

test('acknowledges every page of a batch, and only when told to', async () => {
  const acknowledged = [];
  const [page] = await all(backlog({ change: (id) => ({ acknowledge: () => acknowledged.push(id) }) }));
  assert.deepEqual(acknowledged, []);
  await page.acknowledge();
  assert.deepEqual(acknowledged, span(10, 16));
});
