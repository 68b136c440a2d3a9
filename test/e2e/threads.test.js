import assert from 'node:assert/strict';
import { test } from 'node:test';
import { idsOf, numbered, serve, span } from '../support/api.js';
import { ccfDevice, CURSOR_PAGING, poller, SINCE_UNTIL } from '../support/configs.js';
import { eventually, Project } from '../support/project.js';

const MODULE = (extract) => `export default {
  tables: { items: { uri: 'items' } },
  buildArgs: () => ({}),
  extractRecords(response) { ${extract} },
  hasNextPage: () => false,
  nextPageState: () => null,
};`;

test('while a hook and a pipeline hold their threads, large pages and other connectors go on, and a stop works', async (t) => {
  const padding = 'x'.repeat(200);
  const api = await serve(t, ({ path, query }) => {
    const from = Number(query.cursor ?? 0);
    const isFirst = query.since === api.calls.find((call) => call.path === path).query.since;
    if (path === '/large' && isFirst)
      return { events: span(from, from + 12_000).map((id) => ({ id, padding })), cursor: from ? null : '12000' };
    if (path === '/slow') return { events: span(0, 1000).map((id) => ({ id, text: `${'a'.repeat(40)}!` })) };
    return path === '/items' ? numbered(0, 2) : { events: [] };
  });
  const windowed = (name, id, blocks, entry) =>
    ccfDevice(
      poller(`${api.url}/${name}`, { request: SINCE_UNTIL, ...blocks }),
      { poll_interval: 1 },
      { id, name, ...entry },
    );
  const coded = (name, id) => ({
    id,
    name,
    type: 'custom',
    properties: { module: `${name}.js`, url: api.url, table: 'items' },
  });
  const project = new Project(t).configure({
    devices: [
      windowed('good', 1),
      windowed('large', 2, { paging: CURSOR_PAGING }, { pipelines: ['trim'] }),
      windowed('slow', 3, {}, { pipelines: ['backtrack'] }),
      coded('spinning', 4),
      coded('exiting', 5),
      coded('sound', 6),
    ],
    pipelines: [
      { name: 'trim', processors: [{ remove: { field: 'padding' } }] },
      { name: 'backtrack', processors: [{ gsub: { field: 'text', pattern: '^(?=a)(a+)+$', replacement: '' } }] },
    ],
  });
  project.write('spinning.js', MODULE('for (;;);'));
  project.write('exiting.js', MODULE('process.exit(3);'));
  project.write('sound.js', MODULE('return response;'));

  const run = await project.serve();
  const eventsOf = (device) => project.events(`.pollard/events/${device}`);
  await eventually(() => eventsOf('sound').length === 2 && eventsOf('large').length >= 24_000);
  assert.deepEqual(eventsOf('large'), numbered(0, 24_000));
  assert.equal(api.calls.filter(({ path, query }) => path === '/large' && query.cursor).length, 1);
  assert.deepEqual(idsOf(eventsOf('sound')), [0, 1]);

  const polls = () => api.calls.filter(({ path }) => path === '/good').length;
  const before = polls();
  await eventually(() => polls() > before + 2);
  await eventually(() => /exiting\/items.*A hook of the code connector ended its thread/.test(run.stderr));
  assert.equal((await run.stop()).code, 0);
});
