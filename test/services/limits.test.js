// The largest configs and pages that are permitted.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { numbered, serve, span } from '../support/api.js';
import { ccfDevice, poller, SINCE_UNTIL } from '../support/configs.js';
import { eventually, Project } from '../support/project.js';

test('a device of 2.9 MB is saved over HTTP, runs, and comes back after a kill', async (t) => {
  const api = await serve(t, () => ({ events: numbered(0, 1) }));
  const device = (count) => {
    const request = () => ({
      ...SINCE_UNTIL,
      httpMethod: 'POST',
      isPostPayloadJson: true,
      queryParameters: { fields: randomBytes(72_000).toString('hex') },
    });
    return ccfDevice(span(0, count).map((n) => poller(`${api.url}/${n}`, { name: `c${n}`, request: request() })));
  };
  const project = new Project(t).configure(device(1));
  const run = await project.serve();
  const large = device(20);
  assert.equal((await run.ask('PUT', '/device/1', large)).status, 200);
  await eventually(() => new Set(api.calls.map(({ path }) => path)).size === 20);

  await run.kill();
  api.calls.length = 0;
  await project.configure(large).runOnce();
  assert.equal(new Set(api.calls.map(({ path }) => path)).size, 20);
});

test('a page of three million tiny events fits a small heap', async (t) => {
  const page = `{"events":[${'{"a":1},'.repeat(3e6 - 1)}{"a":1}]}`;
  const api = await serve(t, () => page);
  const project = new Project(t).configure(ccfDevice(poller(api.url, { request: { timeoutInSeconds: 120 } })));
  project.env.NODE_OPTIONS = '--max-old-space-size=200';
  await project.runOnce();
  const folder = join(project.dataDir, 'events/saas/audit');
  const bytes = readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
  assert.equal(bytes, 3e6 * '{"a":1}\n'.length);
});
