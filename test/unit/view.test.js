import assert from 'node:assert/strict';
import { test } from 'node:test';
import { View } from '#pollard/api/view';

test("a tenant's status of one connector has its device's row, which an action on that connector leaves alone", async () => {
  const rows = ['audit', 'other', '*'].map((connector) => {
    return { device: 'saas@acme', tenant: 'acme', tags: [], connector, state: 'running', targets: [] };
  });
  const view = new View({ status: async () => rows }, { tenants: ['acme'] });
  const selected = async (selector) => (await view.status(selector)).map(({ connector }) => connector);
  assert.deepEqual(await selected('saas@acme/audit'), ['audit', '*']);
  assert.deepEqual(await selected(['saas@acme/audit']), ['audit']);
});
