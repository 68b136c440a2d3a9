import assert from 'node:assert/strict';
import { test } from 'node:test';
import { load } from '../support/engine.js';

test('an alias that holds itself is named by its line', async (t) => {
  const { errors } = await load(t, 'devices:\n  - &own\n    name: a\n    properties: { again: *own }\n');
  assert.match(errors.join(), /^pollard.yaml:4: .*\*own stands inside what it names/);
});

test('a list past the limit is refused before it is parsed', async (t) => {
  const { errors } = await load(t, `devices:\n${'  - 1\n'.repeat(900_000)}`);
  assert.match(errors.join(), /more than the limit of 250,000/);
});
