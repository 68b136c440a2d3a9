import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { WORKFLOW_BUNDLE } from '#pollard/worker/worker';
import * as workflows from '#pollard/workflows/index';
import { Worker } from '@temporalio/worker';
import { setUp } from '../fixtures/scenario.js';
import { idsOf, span } from '../support/api.js';
import { Project } from '../support/project.js';

const FIXTURES = join(import.meta.dirname, '../fixtures');
const releases = readdirSync(FIXTURES).filter((name) => !name.endsWith('.js'));
const atRest = releases.filter((name) => !name.endsWith('-in-flight'));

const historiesOf = (release) =>
  readFileSync(join(FIXTURES, release, 'histories.ndjson'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

test('every workflow type has a recorded history, and each history replays', async () => {
  const histories = releases.flatMap(historiesOf);
  const types = histories.map(
    ({ history }) => history.events[0].workflowExecutionStartedEventAttributes.workflowType.name,
  );
  // They are in no release yet.
  assert.deepEqual([...new Set([...types, 'alerts', 'configPart', 'watcher'])].sort(), Object.keys(workflows));

  const options = { workflowBundle: { codePath: WORKFLOW_BUNDLE } };
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories))
    assert.equal(error, undefined, workflowId);
});

for (const release of atRest) {
  test(`the data dir of ${release} goes on with its cursors, token, grant, dedupe keys, replay and job`, async (t) => {
    const project = new Project(t);
    execFileSync('tar', ['-xzf', join(FIXTURES, release, 'data-dir.tar.gz')], { cwd: project.dir });
    const api = await setUp(t, project, { size: 5, refreshToken: 'rotated' });
    const [{ cursor }] = await project.json('status', 'saas');

    await project.runOnce();
    await project.json('job', 'run', 'pollard.yaml', 'people');

    const first = (path) => api.calls.find((call) => call.path === path)?.query;
    assert.equal(Number(first('/log').since), Date.parse(cursor) / 1000 - 1);
    assert.deepEqual([first('/feed').cursor, first('/past'), first('/off')], ['3', undefined, undefined]);
    for (const device of ['saas', 'stream'])
      assert.deepEqual(idsOf(project.events(`.pollard/events/${device}`)), span(0, 5));
    assert.equal(project.events('.pollard/events/people').length, 5);
    const states = (await project.json('status')).map(({ device, state }) => `${device} ${state}`);
    assert.deepEqual(states.sort(), ['off disabled', 'past done', 'saas running', 'stream running']);
  });
}
