// What a worker does and says about a terminated workflow that it cannot bring back.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { serve } from '../support/api.js';
import { ccfDevice, poller } from '../support/configs.js';
import { eventually, Project } from '../support/project.js';
import { withClient } from '../support/temporal.js';

test('a device whose config is lost', async (t) => {
  const api = await serve(t, () => ({ events: [] }));
  // So large that a workflow of its own holds a part of it.
  const padding = randomBytes(500_000).toString('base64');
  const pollers = ['audit', 'other'].map((name) => poller(api.url, { name }));
  const project = new Project(t).configure({
    devices: [ccfDevice(pollers, { padding }, { name: 'lost' }), ccfDevice(pollers, {}, { id: 2, name: 'sound' })],
  });
  const run = await project.serve();
  const temporal = (work) => withClient(project.embedded.address, work);
  const revived = (id) =>
    temporal(({ workflow }) =>
      eventually(async () => (await workflow.getHandle(id).describe()).status.name === 'RUNNING', 25),
    );
  await temporal(async ({ workflow, workflowService }) => {
    const parts = async () =>
      (await workflow.list({ query: 'WorkflowType = "configPart"' })[Symbol.asyncIterator]().next()).value;
    const { workflowId } = await eventually(parts);
    await workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution: { workflowId } });
    await eventually(() =>
      workflow
        .getHandle(workflowId)
        .describe()
        .then(() => false, Boolean),
    );
    // Temporal lists the latest first.
    for (const id of ['connector/sound/audit', 'device/lost']) await workflow.getHandle(id).terminate();
  });

  await t.test('shows beside any one of its connectors, over HTTP as in the command', async () => {
    const namesOf = (rows) => rows.map(({ connector }) => connector);
    assert.deepEqual(namesOf(await project.json('status', 'lost/audit')), ['audit', '*']);
    await eventually(async () => namesOf((await run.ask('GET', '/status')).body).includes('*'));
    assert.deepEqual(namesOf((await run.ask('GET', '/status?selector=lost/audit')).body), ['audit', '*']);
    assert.notEqual((await run.ask('GET', '/status?selector=lost/misspelled')).status, 200);
  });

  await t.test('keeps no other workflow from being revived, and is logged once', async () => {
    await revived('connector/sound/audit');
    await temporal(({ workflow }) => workflow.getHandle('connector/sound/other').terminate());
    await revived('connector/sound/other');
    const lines = run.stderr.split('\n').filter((line) => line.includes('device/lost'));
    assert.equal(lines.length, 1);
    assert.match(lines[0], /"level":"error".*cannot begin again.*holds no config/);
  });
});
