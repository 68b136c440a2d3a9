// A stream that a test writes and reads by hand, with no config and no target.
import { Lines } from '#pollard/json/lines';
import { Membership } from '#pollard/store/workers';
import { numbered } from '../api.js';
import { pageOf } from '../delivery.js';
import { WINDOW } from '../engine.js';

/** Each target is `name`, or `name@destination`. */
export async function streamIn(store, targets = ['a'], connector = 'audit') {
  const { id } = await store.streams.open({ device: 'saas', connector, part: '' });
  const row = () => store.streams.byId(id);
  const reader = async (name) => (await store.readers.list([id])).find(({ target }) => target === name);

  async function configure(names, revision = 'first') {
    const parsed = names.map((text) => ({ name: text.split('@')[0], destination: text.split('@').at(-1) }));
    await store.streams.configure(await row(), { config: { revision, sealed: 'any' }, routing: '', targets: parsed });
  }

  /** A record of the ids from `from` up to `to`. */
  async function append(from, to, { lane = '', version, pad, ...more } = {}) {
    version ??= (await store.log.positionOf(id, lane))?.version ?? 0;
    const { events } = pageOf(numbered(from, to).map((event) => ({ ...event, pad: pad && 'x'.repeat(pad) })));
    await store.log.append({
      stream: id,
      lane,
      position: { version, fence: Date.now(), entry: `after ${to}` },
      window: WINDOW,
      collectedAt: Date.now(),
      bodies: events.length > 0 ? [{ events: Lines.of(events), place: `page ${from}` }] : [],
      letters: [],
      ...more,
    });
  }

  /** Moves a reader on, by default to its end. */
  async function pass(name, position) {
    const worker = await workerIn(store);
    const claimed = await store.readers.claim((await reader(name)).id, worker.id);
    const moved = await store.readers.commit({ ...claimed, position: position ?? claimed.head }, true);
    await store.readers.release(moved, Date.now());
  }

  async function ids() {
    const bodies = await Promise.all((await store.log.after(id, 0, 1000)).map((record) => store.log.read(record)));
    return bodies.flatMap(({ events }) => events.map((event) => JSON.parse(event).id));
  }

  await configure(targets);
  return { id, row, reader, configure, append, pass, ids };
}

export async function workerIn(store) {
  const worker = new Membership(store.database);
  await worker.beat();
  return worker;
}

export const letterOf = (id, more) => ({
  stage: 'target',
  target: 'a',
  event: Buffer.from(JSON.stringify({ id })),
  reason: 'refused',
  window: WINDOW,
  ...more,
});
