import assert from 'node:assert/strict';
import { test } from 'node:test';
import { select } from '#pollard/model/selector';
import fc from 'fast-check';
import { holds } from '../support/property.js';

const DEVICES = [
  { name: 'okta@acme', tenant: 'acme', tags: ['eu'] },
  { name: 'okta@acme@replay', tenant: 'acme', tags: ['eu'] },
  { name: 'okta@apex', tenant: 'apex' },
  { name: 'duo@acme', tenant: 'acme' },
  { name: 'duo', removed: true },
  { name: 'ops@acme', tags: ['eu'] },
  { name: 'a,b*' },
];

function selected(selector, devices = DEVICES) {
  const found = select(devices, () => ['Log', 'x/y'], selector);
  const names = Array.from(found.selected, ([{ name }, connectors]) => [name, ...(connectors ?? [])].join(' '));
  return [...names, ...found.missed.map((each) => `missed ${each.selector}`)];
}

for (const [selector, expected] of [
  ['okta', ['okta@acme', 'okta@apex']],
  ['okta@acme/x/y', ['okta@acme x/y']],
  ['*@acme', ['okta@acme', 'duo@acme']],
  ['o*@*x/Log', ['okta@apex Log']],
  ['ops@acme', ['ops@acme']],
  ['duo', ['duo@acme', 'duo']],
  ['okta@replay', ['okta@acme@replay']],
  ['tag:eu', ['okta@acme', 'ops@acme']],
  ['a,b*', ['a,b*']],
  ['okta@apex, duo@acme/Log', ['okta@apex', 'duo@acme Log']],
  [
    ['okta/Log', 'okta@acme', 'okta/Nope'],
    ['okta@acme', 'okta@apex Log', 'missed okta/Nope'],
  ],
]) {
  test(`the selector ${JSON.stringify(selector)}`, () => assert.deepEqual(selected(selector), expected));
}

test('a star stands for any text, and nothing else is special', () => {
  const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 6 });
  holds(text('ab.'), text('ab.*'), (name, pattern) => {
    const fits = new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`).test(name);
    assert.deepEqual(selected(pattern, [{ name }]), [fits ? name : `missed ${pattern}`]);
  });
});
