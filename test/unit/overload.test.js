import assert from 'node:assert/strict';
import { test } from 'node:test';
import { dueAs, incidentsAfter } from '#pollard/model/alerts';
import { asOverload, countWorkers } from '#pollard/monitoring/stall';
import { Membership } from '#pollard/store/workers';
import { span } from '../support/api.js';
import { openStore } from '../support/delivery.js';
import { Folder } from '../support/folder.js';

test('a connector that is late says overload only while a worker is alive', async (t) => {
  const store = openStore(t, new Folder(t).dataDir);
  const late = { cause: 'worker', message: 'No worker has run it for 20 s.', nextStep: 'Start one.' };
  await new Membership(store.database).beat();
  await store.database.query('UPDATE pollard_workers SET beat_at = beat_at + 60000');
  assert.match(asOverload(late, await countWorkers(store)).message, /20 s, with 1 worker alive.*overloaded/);
  await store.database.query('UPDATE pollard_workers SET beat_at = NOW - 11000');
  assert.equal(asOverload(late, await countWorkers(store)), late);
});

test('connectors that are late in turn raise an alert, and blips of other causes do not', () => {
  const dueAfterBlips = (cause) => {
    let incidents = [];
    for (const nth of span(0, 7)) {
      const trouble = { kind: 'failure', device: `d${nth}`, tenant: null, connector: 'log', cause };
      incidents = incidentsAfter(incidents, [trouble], () => false, nth * 10_000);
    }
    return dueAs('failing', incidents, 60_000, 60_000).length;
  };
  assert.deepEqual(['worker', 'api'].map(dueAfterBlips), [1, 0]);
});
