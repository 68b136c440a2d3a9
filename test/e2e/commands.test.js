import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { ccfDevice, poller } from '../support/configs.js';
import { ANY_PORTS, Project } from '../support/project.js';

test('the demo collects events', async (t) => {
  const project = new Project(t);
  const { code, stderr } = await project.command('demo', '--once', ...ANY_PORTS);
  assert.equal(code, 0, stderr);
  // Four events a second, for the 15 minutes of the lookback and the second by which a request starts early.
  assert.deepEqual([project.lines().length, new Set(project.lines()).size], [3604, 3604]);
  assert.match(
    JSON.parse(stderr.split('\n').find((line) => line.includes('Web UI'))).url,
    /^http:\/\/127\.0\.0\.1:\d+/,
  );
});

test('wrong usage exits 2', async (t) => {
  const project = new Project(t);
  for (const args of [['fly'], ['run'], ['run', 'x', '--port', 'high']])
    assert.equal((await project.command(...args)).code, 2);
});

test('the audit log hides each token of a command, also where its flag is repeated', async (t) => {
  const project = new Project(t);
  project.write('.pollard/api-token', 'admin\n');
  await project.command('cursor', 'saas', '--set-token', 'first', '--set-token', 'second');
  const [{ what }] = await project.json('audit');
  assert.equal(what, 'pollard cursor saas --set-token *** --set-token ***');
});

test('a broken config exits 1 with its problems, and starts nothing', async (t) => {
  const project = new Project(t).configure(ccfDevice(poller('https://{{host}}/{{tenant}}')));
  const { stderr } = await project.runOnce(1);
  assert.match(stderr, /pollard\.yaml:\d+: .*"host".*\n.*"tenant".*\npollard\.yaml has 2 errors\.\n$/);
  assert.equal(existsSync(project.dataDir), false);
});

test('explain shows the first request with its secrets masked', async (t) => {
  const blocks = {
    auth: { type: 'Basic', UserName: 'me', Password: '{{password}}' },
    request: { headers: { 'X-Extra': '{{extra}}' } },
  };
  const project = new Project(t).configure(
    ccfDevice(poller('https://api.example.test/logs', blocks), { password: 'hush-1', extra: 'hush-2' }),
  );
  const request = {
    method: 'GET',
    url: 'https://api.example.test/logs',
    headers: { 'x-extra': '***', authorization: 'Basic ***' },
    body: null,
  };
  assert.deepEqual(await project.json('explain', 'pollard.yaml'), [{ device: 'saas', connector: 'audit', request }]);
});

test('an existing server needs a key', async (t) => {
  const { code, stderr } = await new Project(t).command('worker', '--address', '127.0.0.1:1');
  assert.deepEqual([code, stderr.startsWith('Set POLLARD_KEY')], [1, true]);
});
