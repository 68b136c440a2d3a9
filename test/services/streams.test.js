import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { WebSocketServer } from 'ws';
import { idsOf, numbered, reply, serve, span } from '../support/api.js';
import { ccfDevice, poller } from '../support/configs.js';
import { eventually, Project } from '../support/project.js';

test('a WebSocket that breaks, and an answer that a killed worker had consumed, lose and repeat nothing', async (t) => {
  let connections = 0;
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 }).on('connection', (socket) => {
    const isFirst = ++connections === 1;
    for (const event of numbered(0, isFirst ? 3 : 6)) socket.send(JSON.stringify(event));
    socket.close(isFirst ? 1011 : 1000);
  });
  await once(server, 'listening');
  t.after(() => server.close());
  let page = -1;
  const api = await serve(t, ({ query }) => {
    // The second page is consumed, and its answer never comes.
    if (query.operation === 'next' && ++page === 1) return undefined;
    return page < 0 ? reply(400) : { events: numbered(page * 2, Math.min(page * 2 + 2, 6)) };
  });
  const stream = poller(`ws://127.0.0.1:${server.address().port}`, {
    name: 'stream',
    request: { startTimeAttributeName: 'since' },
    response: { eventsJsonPaths: ['$'] },
  });
  const iterator = poller(`${api.url}/dataexport/alerts?operation=next`, {
    name: 'iterator',
    request: { timeoutInSeconds: 600 },
  });
  const settings = { poll_interval: 1, ccf_overrides: { stream: { dedupe: '$.id' } } };
  const project = new Project(t).configure(ccfDevice([{ ...stream, kind: 'WebSocket' }, iterator], settings));

  const killed = project.run();
  await eventually(() => page === 1);
  await killed.kill();
  project.run();
  const ids = (name) => idsOf(project.events(`.pollard/events/saas/${name}`));
  await eventually(() => page > 3 && connections > 2 && ids('stream').length >= 6);
  assert.deepEqual([ids('stream'), ids('iterator')], [span(0, 6), span(0, 6)]);
});
