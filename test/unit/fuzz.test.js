// Pollard's own parsers, against a reference where there is one, and otherwise for clean errors. Those of JSON and
// KQL are in their own tests. `npm run fuzz` runs them all widely, under a cap on memory.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { JsonNode } from '#pollard/json/node';
import { JsonPath } from '#pollard/json/path';
import { Scope } from '#pollard/schema/scope';
import { FUNCTIONS } from '#pollard/sources/ccf/file/arm/functions';
import { Placeholders } from '#pollard/sources/ccf/file/placeholders';
import { resolve } from '#pollard/sources/ccf/file/resolve';
import { timeFormat } from '#pollard/time/dotnet-format';
import { parseLayout, printLayout } from '#pollard/time/go-layout';
import { parseIso, parserOf, printIso } from '#pollard/time/timestamps';
import { parseTime } from '#pollard/time/typed';
import fc from 'fast-check';
import * as luxon from 'luxon';
import { holds } from '../support/property.js';

const soup = (...tokens) => fc.array(fc.constantFrom(...tokens), { maxLength: 14 }).map((parts) => parts.join(''));
const times = fc.integer({ min: Date.UTC(1950, 0), max: Date.UTC(2049, 11) });
const UTC = { zone: 'utc', locale: 'en-US' };

/** What JavaScript itself says when code is at fault, and not its input. */
const RAW = /Cannot read prop|is not a function|is not iterable|Invalid (string|array) length|call stack|undefined|NaN/;

/** Nothing if `work` refuses with a message of its own. */
function orRefused(work) {
  try {
    return work();
  } catch (error) {
    assert.doesNotMatch(error.message, RAW);
    return undefined;
  }
}

function problemsOf(expression) {
  const scope = Scope.root();
  resolve({ field: `[[${expression}]` }, new Placeholders({ v: 'x' }, new Set()), scope);
  return scope.problems.map(({ message }) => message).join();
}

test('any ARM expression gives a value, or is refused with a reason', () => {
  const leaves = fc.constantFrom(
    "''",
    "'a'",
    "'a,b'",
    "'{0}{0}'",
    "'[1]'",
    '0',
    '-1',
    '3',
    '900000',
    "parameters('v')",
  );
  const { call } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, leaves, tie('call')),
    call: fc
      .tuple(fc.constantFrom(...Object.keys(FUNCTIONS), 'if'), fc.array(tie('value'), { maxLength: 3 }))
      .map(([name, args]) => `${name}(${args.join()})`),
  }));
  holds(call, (expression) => assert.doesNotMatch(problemsOf(expression), RAW));
});

test('an ARM expression cannot fill the memory', () => {
  const long = "padLeft('', 900000, 'a')";
  const many = (part) => Array(500).fill(part).join();
  for (const bomb of [
    `replace(${long}, 'a', ${long})`,
    `replace(${long}, 'a', padLeft('', 500, 'b'))`,
    `join(split(${long}, 'a'), ${long})`,
    `format(replace(padLeft('', 9000, 'a'), 'a', '{0}'), ${long})`,
    `string(createArray(${many(long)}))`,
    `length(concat(${many(`split(${long}, 'a')`)}))`,
  ]) {
    assert.match(problemsOf(bomb), /over 1,?000,?000 characters/, bomb.slice(0, 40));
  }
});

test('any JSONPath is followed, or refused with its place', () => {
  const document = JsonNode.parse('{"a":[{"a":1,"b":[2]},null],"b":{"a":"x"}}');
  holds(soup('$', '.', '..', 'a', 'b', '[', ']', '*', '0', '-1', ':', ',', "'", '?(', '@', '==', ')', ' '), (text) => {
    const path = orRefused(() => new JsonPath(text));
    if (path) orRefused(() => path.all(document));
  });
});

test('ISO times are read and printed as Luxon does it', () => {
  const two = (max) => fc.nat(max).map((n) => String(n).padStart(2, '0'));
  const parts = [fc.integer({ min: 1000, max: 9999 }), two(13), two(32), two(25), two(61), two(61)];
  const [fraction, zone] = [fc.constantFrom('', '.1', '.120', '.1234567'), fc.constantFrom('', 'Z', '+05:30', '-0800')];
  holds(...parts, fraction, zone, (y, M, d, H, m, s, f, z) => {
    const text = `${y}-${M}-${d}T${H}:${m}:${s}${f}${z}`;
    assert.equal(parseIso(text), luxon.DateTime.fromISO(text, UTC).toMillis(), text);
  });
  holds(times, (time) => assert.equal(printIso(time), new Date(time).toISOString()));
});

test('a .NET pattern prints as Luxon does, and reads back what it printed', () => {
  const fields = [
    ['yyyy', 'yy'],
    ['MM', 'M', 'MMM', 'MMMM'],
    ['dd', 'd'],
    ['HH', 'H'],
    ['mm', 'm'],
    ['ss', 's'],
  ];
  const patterns = fc
    .tuple(...fields.map((spellings) => fc.constantFrom(...spellings)))
    .chain((chosen) => fc.tuple(fc.shuffledSubarray(chosen, { minLength: 6 }), fc.constantFrom('-', ' ', '/', "'at'.")))
    .map(([chosen, separator]) => chosen.join(separator));
  holds(patterns, times, (pattern, time) => {
    const text = timeFormat(pattern).format(time);
    assert.equal(text, luxon.DateTime.fromMillis(time, UTC).toFormat(pattern));
    assert.equal(parserOf(pattern)(text), Math.floor(time / 1000) * 1000);
  });
});

test('any time pattern, layout or typed time is used, or refused with a reason', () => {
  holds(
    soup('y', 'yy', 'M', 'd', 'H', 'h', 'f', 'FFFF', 't', 'z', 'K', "'", '"', '\\', '%', '.', '('),
    times,
    (pattern, time) => {
      const text = orRefused(() => timeFormat(pattern))?.format(time);
      assert.doesNotMatch(text ?? '', RAW);
    },
  );
  holds(
    soup('2006', '01', '_2', 'Jan', '15', '04', '05', '.000', '.999', 'Z07:00', 'MST', "'", ' ', '-'),
    times,
    (layout, time) => {
      const text = String(printLayout(luxon.DateTime.fromMillis(time, UTC), layout));
      if (layout) orRefused(() => parseLayout(text, layout, UTC));
    },
  );
  holds(soup('2026', '03', '5', '99999999999', '-', '/', 'T', ' ', ':', 'Z', '+', 'now', 'd', 'UTC'), (text) => {
    const time = orRefused(() => parseTime(text));
    assert.ok(time === undefined || !Number.isNaN(new Date(time).getTime()), text);
  });
});
