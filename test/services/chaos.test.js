import assert from 'node:assert/strict';
import { test } from 'node:test';
import { chaos } from '../chaos/chaos.js';
import { Project } from '../support/project.js';

test('through every kind of blow, the only loss and the only repeat are the planted ones', async (t) => {
  const { lost, repeated, behind } = await chaos(t, new Project(t), {
    seed: 1,
    kills: 14,
    events: 60_000,
    plant: true,
  });
  assert.deepEqual(behind, []);
  assert.deepEqual({ lost, repeated }, { lost: ['/plain/NextPageToken/7'], repeated: ['/plain/NextPageToken/11'] });
});
