import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { setUpInFlight } from '../fixtures/in-flight.js';
import { idsOf, span } from '../support/api.js';
import { eventually, Project } from '../support/project.js';

test('a data dir of version 1 that was killed with work in flight loses and repeats nothing', async (t) => {
  const project = new Project(t);
  const archive = join(import.meta.dirname, '../fixtures/v1-in-flight/data-dir.tar.gz');
  execFileSync('tar', ['-xzf', archive], { cwd: project.dir });
  const api = await setUpInFlight(t, project, { isRecording: false, pageSize: 25 });
  const before = await project.json('status', 'named');
  const run = await project.serve();

  const expected = { hung: 60, capped: 50, edited: 100, picky: 20, past: 3 };
  const ids = (device) => idsOf(project.events(`.pollard/events/${device}`)).toSorted((a, b) => a - b);
  await eventually(() => Object.entries(expected).every(([device, count]) => ids(device).length >= count), 120);
  for (const [device, count] of Object.entries(expected)) assert.deepEqual(ids(device), span(0, count), device);

  const { since } = (await eventually(() => api.calls.find(({ path }) => path === '/named'))).query;
  assert.ok(since * 1000 <= Date.parse(before[0].cursor) && since * 1000 >= Date.parse(before[0].cursor) - 5000);

  await project.json('dead-letters', 'resend', 'pollard.yaml', 'picky');
  assert.deepEqual(api.accepted, [7]);
  assert.equal((await run.stop()).code, 0);
});
