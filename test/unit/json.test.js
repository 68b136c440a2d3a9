import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { digestEvents, digestPage } from '#pollard/json/digest';
import { JsonNode } from '#pollard/json/node';
import { JsonError } from '#pollard/json/scan';
import { holds } from '../support/property.js';

const value = fc.jsonValue({ stringUnit: 'binary' });
const text = fc
  .tuple(value, fc.constantFrom(0, 2, '\t', '\r\n'))
  .map(([json, indent]) => JSON.stringify(json, null, indent));

function rebuilt(node) {
  if (node.type === 'array') return node.children().map(rebuilt);
  if (node.type === 'object') return Object.fromEntries(node.entries().map(([key, child]) => [key, rebuilt(child)]));
  return node.type === 'string' ? node.text : node.toValue();
}

function outcome(parse) {
  try {
    return parse();
  } catch (error) {
    assert.ok(error instanceof SyntaxError, error);
    return 'rejected';
  }
}

function edited(json, [place, removed, inserted]) {
  const at = place % (json.length + 1);
  return json.slice(0, at) + inserted + json.slice(at + removed);
}

test('finds the same values as JSON.parse', () => {
  holds(text, (json) => assert.deepEqual(rebuilt(JsonNode.parse(json)), JSON.parse(json)));
});

test('finds each key of an object as JSON.parse does', () => {
  holds(fc.dictionary(fc.string({ unit: 'binary' }), value), (object) => {
    const json = JSON.stringify(object);
    for (const [key, expected] of Object.entries(JSON.parse(json)))
      assert.deepEqual(JsonNode.parse(json).get(key).toValue(), expected);
  });
});

test('accepts and rejects damaged text exactly as JSON.parse does', () => {
  const edit = fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ...'{}[],:"\\/ \n\t\0-+.0159eEutfnx'.split('')));
  holds(
    text,
    fc.array(fc.array(edit, { minLength: 1, maxLength: 3 }), { minLength: 30, maxLength: 30 }),
    (json, variants) => {
      for (const edits of variants) {
        const bytes = Buffer.from(edits.reduce(edited, json));
        assert.deepEqual(
          outcome(() => rebuilt(JsonNode.parse(bytes))),
          outcome(() => JSON.parse(bytes)),
          bytes.toString(),
        );
      }
    },
  );
});

test('never takes a cut-off object or array for a whole one', () => {
  holds(fc.array(value), fc.nat(), (items, at) => {
    const json = JSON.stringify({ items });
    assert.throws(() => JsonNode.parse(json.slice(0, at % json.length)), JsonError);
  });
});

test('puts a value on one line without changing it', () => {
  holds(text, (json) => {
    const line = JsonNode.parse(json).line.toString();
    assert.doesNotMatch(line, /[\r\n]/);
    assert.deepEqual(JSON.parse(line), JSON.parse(json));
  });
});

test('keeps digits, escapes and key order', () => {
  const event = String.raw`{"id":18446744073709551615,"9":1.50,"1":1E+2,"s":"\u00e9\/"}`;
  assert.equal(JsonNode.parse(`{"events": [\n${event}\n]}`).get('events').children()[0].line.toString(), event);
});

test('reads one value a line, but not two on one', () => {
  assert.deepEqual(JsonNode.parseLines(Buffer.from('{"a":1}\r\n\r\n[2]\n')).map(rebuilt), [{ a: 1 }, [2]]);
  assert.throws(() => JsonNode.parseLines(Buffer.from('{"a":1} {"a":2}')), /unexpected "\{" at byte 8/);
});

test('refuses nesting past the limit', () => {
  const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
  assert.equal(JsonNode.parse(nested(512)).type, 'array');
  assert.throws(() => JsonNode.parse(nested(513)), /deeper than the limit of 512/);
});

test('two pages have the same digest only if they hold the same events', () => {
  const filler = Array(300).fill('{"id":0}');
  const page = fc.tuple(fc.nat(2), fc.array(fc.constantFrom('1', '2', '12', '21'), { maxLength: 3 }));
  const eventsOf = ([place, own]) => filler.toSpliced(place * 150, 0, ...own);
  const digestOf = (events) => digestPage(events.map((event) => Buffer.from(event)));
  holds(page.map(eventsOf), page.map(eventsOf), (one, other) => {
    assert.equal(digestOf(one), digestOf([...one]));
    assert.equal(digestOf(one) === digestOf(other), one.join() === other.join());
  });
});

test('a digest of version 1 is compared with one of its own form', () => {
  const events = [Buffer.from('{"id":1}')];
  assert.equal(digestPage(events, digestEvents([])), digestEvents(events));
  assert.equal(digestPage(events, digestPage([])), digestPage(events));
});
