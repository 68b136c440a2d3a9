import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { fromByteText } from '#pollard/json/byte-text';
import { JsonView } from '#pollard/json/view';
import { FUNCTIONS, OPERATORS } from '#pollard/kql/functions/index';
import { Query } from '#pollard/kql/query';
import { Pattern } from '#pollard/kql/values/pattern';
import { Datetime } from '#pollard/kql/values/times';
import { COLUMNS, EVENT, EXAMPLES, UNCHECKED, QUERIES } from '../support/kql-examples.js';
import { holds } from '../support/property.js';

const lines = (query, event, columns, options) =>
  new Query(query, columns).lines(JsonView.parse(event), options).map(fromByteText);
const rows = (query, event = {}, columns = []) => lines(query, JSON.stringify(event), columns).map(JSON.parse);
const PLACED = /^line \d+, column \d+: /;

for (const [topic, examples] of Object.entries({ ...EXAMPLES, 'what its type checker does not know': UNCHECKED })) {
  test(`follows Kusto on ${topic}`, () => {
    const values = examples.map(([expression]) => [expression, rows(`print x = ${expression}`)[0].x]);
    assert.deepEqual(values, examples);
  });
}

test('statements and operators give their rows', () => {
  assert.deepEqual(
    QUERIES.map(([query]) => [query, rows(query, EVENT, COLUMNS)]),
    QUERIES,
  );
});

test('a field becomes its declared type, or null with a report', () => {
  const cases = [
    ['long', '9007199254740993', '9007199254740993'],
    ['long', '"12"', '12'],
    ['long', '""', 'null'],
    ['long', '1.5', 'null', 'reported'],
    ['int', '3000000000', 'null', 'reported'],
    ['real', '"1.50"', '1.5'],
    ['bool', '"TRUE"', 'true'],
    ['bool', '{}', 'null', 'reported'],
    ['string', 'null', '""'],
    ['string', '{"a": [1.0]}', String.raw`"{\"a\":[1.0]}"`],
    ['datetime', '"2023-11-14 15:10:02"', '"2023-11-14T15:10:02.000Z"'],
    ['datetime', '1700000000', 'null', 'reported'],
    ['dynamic', '{"é":1.10,"1":12345678901234567890}', '{"é":1.10,"1":12345678901234567890}'],
  ];
  for (const [type, json, expected, reported] of cases) {
    let report;
    const made = lines('source', `{"x":${json},"stray":1}`, [{ name: 'x', type }], {
      onUnconverted: () => (report = 'reported'),
    });
    assert.deepEqual([made, report], [[`{"x":${expected}}`], reported], `${json} as ${type}`);
  }
});

test('without declared columns, fields that the query leaves alone pass through as they were written', () => {
  const query = 'source | where level >= 3 and at > ago(36500d) | extend n = parse_json(text).n | project-away text';
  const event = String.raw`{"id":1.10,"level":3,"at":"2026-01-01T00:00:00Z","text":"{\"n\":1}"}`;
  assert.deepEqual(lines(query, event), ['{"id":1.10,"level":3,"at":"2026-01-01T00:00:00Z","n":1}']);
});

test('without declared columns, a number keeps its fraction', () => {
  assert.deepEqual(lines('source | project x = price * 2, y = count / 2', '{"price":1.25,"count":3}'), [
    '{"x":2.5,"y":1}',
  ]);
});

test('project-reorder sorts the columns that a pattern matches, declared or not', () => {
  const event = { b: 0, a20: 0, a3: 0, a100: 0 };
  const declared = Object.keys(event).map((name) => ({ name, type: 'long' }));
  const orders = {
    'a*': 'a20,a3,a100,b',
    'a* asc': 'a100,a20,a3,b',
    'a*0 desc, b': 'a20,a100,b,a3',
    '* granny-asc': 'a3,a20,a100,b',
    'a* granny-desc | project-reorder b': 'b,a100,a20,a3',
  };
  for (const [list, order] of Object.entries(orders)) {
    for (const columns of [declared, undefined]) {
      const [line] = lines(`source | project-reorder ${list}`, JSON.stringify(event), columns);
      assert.equal(Object.keys(JSON.parse(line)).join(), order, list);
    }
  }
});

test('removing a nested key leaves the bag that it was taken from', () => {
  const query = `print a = dynamic({'b': {'c': 1}}) | extend less = bag_remove_keys(a, dynamic(['$.b.c']))`;
  assert.deepEqual(rows(query), [{ a: { b: { c: 1 } }, less: { b: {} } }]);
});

test('a pattern finds in accented text what it finds in the same text without accents', () => {
  const piece = fc.constantFrom(
    ...String.raw`\b \B \w \W \w+ \s* . .*? (?m:^) (?m:$) $ a b < (\w|>)? [^a] [\Wb] |`.split(' '),
  );
  const text = fc.string({ unit: fc.constantFrom(...'eab<> \n'.split('')) });
  holds(fc.array(piece, { maxLength: 4 }), text, (pieces, plain) => {
    const found = (within) => JSON.stringify([...Pattern.of(pieces.join('')).all(within)]);
    assert.equal(found(plain.replaceAll('e', 'é')).replaceAll('é', 'e'), found(plain));
  });
});

test('what cannot run is refused with its place', () => {
  const cases = [
    ['source\r\n| extend a = tolowr(type)', /^line 2, column 14: the function tolowr\(\) .* Did you mean "tolower"\?$/],
    ['source | where Id == 1', /column 16: the column "Id" is not known here. Did you mean "id"\?/],
    ['source | summarize count()', /column 10: the operator "summarize" is not supported/],
    ['Syslog | project id', /the table "Syslog" is not known/],
    ['source | project a = type + 1', /cannot be applied to string and long. Join text with strcat/],
    ['source | project a = type.name', /type string has no members/],
    ['source | where type', /where needs a bool/],
    ['source | project a = substring(type)', /takes 2 to 3 arguments, not 1/],
    ['source | where type matches regex "(?=a)"', /the pattern cannot be read/],
    ['source | project a = datetime_add("eon", 1, now())', /"eon" is not one of/],
    ['source | project a = datetime(2026-02-30)', /2026-02-30 is no datetime/],
    ['source | project a = "open', /column 22: this quote is never closed/],
    ['source | project a = bag_remove_keys(source, dynamic(["$.tags[0].key"]))', /may hold only names of keys/],
    ['source | where type matches regex "[a-y&&xyz]"', /between classes, are not supported/],
    ['source | where type matches regex "[x[^xyz]]"', /a class within a class/],
    [String.raw`source | where type matches regex @"\b{start}a"`, /is not supported/],
    ['source | project a =', /ends early/],
  ];
  for (const [query, message] of cases)
    assert.throws(() => new Query(query, COLUMNS), { name: 'SyntaxError', message });
});

test('no kind of nesting or growth gets past a limit', () => {
  const many = (count, piece) => Array.from({ length: count }, (_, n) => piece(n)).join('');
  const queries = [
    ...['(', '-', 'not(', 'id[', 'id in (', 'id between (', 'dynamic(', 'dynamic([['].map(
      (opening) => `print ${opening.repeat(10_000)}`,
    ),
    `print dynamic(${'{"a":'.repeat(10_000)}`,
    'let f = () {'.repeat(10_000),
    `print 1${'+1'.repeat(10_000)}`,
    `source | project source${'.a'.repeat(10_000)}`,
    `source${'|where true'.repeat(2000)}`,
    `let t0 = source; ${many(900, (n) => `let t${n + 1} = t${n};`)} t900`,
    `let f0 = () { 1 }; ${many(40, (n) => `let f${n + 1} = () { f${n}() + f${n}() };`)} print f40()`,
    `let s0 = "ab"; ${many(40, (n) => `let s${n + 1} = strcat(s${n}, s${n});`)} print s40`,
    ' '.repeat(300_000),
  ];
  for (const query of queries)
    assert.throws(
      () => new Query(query, COLUMNS),
      { name: 'SyntaxError', message: /the limit of/ },
      query.slice(0, 40),
    );
});

test('a pattern that would backtrack for ever ends', () => {
  assert.deepEqual(rows('source | where type matches regex "(a+)+$"', { type: `${'a'.repeat(5000)}!` }, COLUMNS), []);
});

/** It is refused with a place and in its own words, or it gives JSON. */
function runsOrIsRefused(text) {
  let query;
  try {
    query = new Query(text, COLUMNS);
  } catch (error) {
    assert.ok(error instanceof SyntaxError && PLACED.test(error.message), error.stack);
    return assert.doesNotMatch(
      error.message,
      /undefined|Cannot |call stack|is not a function|is not iterable|Invalid /,
    );
  }
  try {
    for (const line of query.lines(JsonView.parse(JSON.stringify(EVENT)))) JSON.parse(line);
  } catch (error) {
    assert.match(error.message, /the limit of|the pattern cannot be read|is not one of/, error.stack);
  }
}

test('a query with any piece cut, moved or added runs, or is refused cleanly', () => {
  const valid = [
    ...QUERIES.map(([query]) => query),
    ...Object.values(EXAMPLES).flatMap((all) => all.map(([each]) => `print ${each}`)),
  ];
  const tokensOf = (text) => text.match(/\w+|\s+|[^]/g);
  const piece = fc.oneof(
    fc.constantFrom(...new Set(valid.flatMap(tokensOf))),
    fc.string({ unit: 'binary', maxLength: 3 }),
  );
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.array(piece, { maxLength: 2 })), {
    minLength: 1,
    maxLength: 3,
  });
  holds(fc.constantFrom(...valid), edits, (query, changes) => {
    const tokens = tokensOf(query);
    for (const [at, cut, added] of changes) tokens.splice(at % (tokens.length + 1), cut, ...added);
    runsOrIsRefused(tokens.join(''));
  });
});

test('any function and operator takes any values, or refuses them cleanly', () => {
  const usual = `id; type; source; source.tags; source.gone; ["a b"]; 0; -1; 1.5; ""; "day"; "("; true; 1d`;
  const extreme = '9223372036854775807; real(nan); real(inf); long(null); datetime(9999-12-31); datetime(0001-01-01)';
  const value = fc.constantFrom(...`${usual}; ${extreme}`.split('; '));
  const values = fc.array(value, { maxLength: 4 });
  holds(fc.constantFrom(...Object.keys(FUNCTIONS)), values, (name, args) =>
    runsOrIsRefused(`source | project x = ${name}(${args.join()})`),
  );
  holds(fc.constantFrom(...Object.keys(OPERATORS)), value, value, (name, a, b) =>
    runsOrIsRefused(`source | project x = ${a} ${name} (${b})`),
  );
});

test('a datetime is read and written as JavaScript does, in any year', () => {
  holds(fc.date({ min: new Date('0001-01-01Z'), max: new Date('9999-12-31Z'), noInvalidDate: true }), (date) => {
    const time = Datetime.parse(date.toISOString());
    assert.equal(Datetime.of(time.ticks).toIso(), date.toISOString());
  });
});

test('a view finds and changes what JSON.parse finds, however the text is spaced', () => {
  const key = fc.oneof(fc.constantFrom('a', 'b', 'é', '"', ''), fc.string({ unit: 'grapheme', maxLength: 2 }));
  const object = fc.dictionary(key, fc.jsonValue({ maxDepth: 2, stringUnit: 'grapheme' }), { noNullPrototype: true });
  holds(object, key, key, fc.nat(1), (given, set, removed, space) => {
    fc.pre(set !== removed);
    const text = JSON.stringify(given, null, space).replaceAll('\n', ' ');
    const [view, plain] = [JsonView.parse(text), JSON.parse(text)];
    const parsed = (json) => JSON.parse(Buffer.from(json, 'latin1'));
    for (const name of Object.keys(plain)) assert.deepEqual(parsed(view.get(name).json), plain[name]);
    const { [removed]: _, ...expected } = { ...plain, [set]: 7 };
    assert.deepEqual(parsed(view.changed([{ key: set, json: '7' }, { key: removed }])), expected);
  });
  const twice = JsonView.parse('{"a":1,"b":2,"\\u0061":3}');
  assert.deepEqual([twice.get('a').text, twice.changed([{ key: 'a' }])], ['3', '{"b":2}']);
});
