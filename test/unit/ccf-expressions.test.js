import assert from 'node:assert/strict';
import test from 'node:test';
import fc from 'fast-check';
import { Scope } from '#pollard/schema/scope';
import { placeholderText as text, StepQuery as Query } from '#pollard/sources/ccf/blocks/step-query';
import { Placeholders } from '#pollard/sources/ccf/file/placeholders';
import { resolve } from '#pollard/sources/ccf/file/resolve';
import { holds } from '../support/property.js';

function arm(expression, values = {}, key = 'field') {
  const scope = Scope.root();
  const resolved = resolve({ [key]: expression }, new Placeholders(values, new Set()), scope)[key];
  return scope.problems.length > 0 ? { problems: scope.problems.map(({ message }) => message) } : resolved;
}

const quoted = (value) => `'${value.replaceAll("'", "''")}'`;
const soup = (...tokens) => fc.array(fc.constantFrom(...tokens), { maxLength: 14 }).map((parts) => parts.join(' '));

test('ARM functions give what Azure documents', () => {
  const values = { Host: 'h', list: ['a', 'b'], n: 5, flag: 'true' };
  const cases = [
    ["[[concat('https://', parameters('host'), '/it''s')]", "https://h/it's"],
    ["[format('{0}/{{x}/{1}', {{host}}, variables('N'))]", 'h/{x}/5'],
    ["[[parameters('list')[1]]", 'b'],
    ["[[parameters('host')[0]]", 'h'],
    ["[[parameters('host')]]", 'h'],
    ["Bearer [[parameters('host')]", 'Bearer h'],
    ["[[if(and(parameters('flag'), equals(parameters('n'), '5')), 'yes', parameters('absent'))]", 'yes'],
    ["[[or(contains(parameters('list'), 'ab'), not(empty('')))]", false],
    ["[[concat(parameters('list'), split('c;d', ';'))]", ['a', 'b', 'c', 'd']],
    ["[[uriComponent(toUpper('a:/b'))]", 'A%3A%2FB'],
    ["[[uri('https://h/a/b', 'c')]", 'https://h/a/c'],
    ["[[base64ToString(base64(substring(skip('abcdef', 1), 1, 2)))]", 'cd'],
    ["[[mul(int(last(createArray('1', '12'))), length(parameters('list')))]", 24],
    [`[[json('{"a": {"b": 7}}').a['B']]`, 7],
    ["[[if(true, null(), 'x')]", undefined],
    ['[1, 2]', '[1, 2]'],
  ];
  for (const [expression, expected] of cases) assert.deepEqual(arm(expression, values), expected, expression);
});

test('an ARM expression names every missing input, an unknown function, and its limits', () => {
  assert.equal(arm("[[concat(parameters('a'), int(parameters('b')))]").problems.length, 2);
  assert.match(arm("[[listKeys('x')]").problems[0], /the function listkeys\(\) is not supported/);
  assert.match(arm("[[constructor('x')]").problems[0], /not supported/);
  assert.match(arm(`[[${'trim('.repeat(100)}''${')'.repeat(100)}]`).problems[0], /nests deeper than the limit/);
  assert.match(arm(`[[trim('${'x'.repeat(30_000)}')]`).problems[0], /longer than the limit/);
  const bomb = `[[${'replace('.repeat(40)}'aa'${", 'a', 'aaaa')".repeat(40)}]`;
  assert.match(arm(bomb).problems[0], /makes a text of over/);
});

test('a value that an expression puts in a template or a query stays one text', () => {
  holds(fc.string({ unit: 'grapheme' }), (value) => {
    const template = arm(`[[concat('{''q'': ''', parameters('v'), '''}')]`, { v: value }, 'queryParametersTemplate');
    assert.deepEqual(JSON.parse(template), { q: value });
    const url = arm("[[concat('https://h/?q=', parameters('v'))]", { v: value }, 'apiEndpoint');
    assert.deepEqual([...new URL(url).searchParams], [['q', value]]);
  });
});

test('concat joins any literals, and any other text is evaluated or refused with a message', () => {
  const literal = fc.string().filter((value) => !value.includes('{{'));
  holds(fc.array(literal, { minLength: 1 }), (parts) => {
    assert.equal(arm(`[[concat(${parts.map(quoted).join(' , ')})]`), parts.join(''));
  });
  holds(soup('concat(', 'if(', 'int(', 'take(', ')', ',', "'a'", "'", '1', '[', ']', '.', 'x', '{{v}}'), (rest) => {
    for (const problem of arm(`[[concat(${rest})]`, { v: 'x' })?.problems ?? [])
      assert.match(problem, /cannot be evaluated/);
  });
});

const rows = (kql, record) => new Query(kql).run(record).map((row) => [...row.values()].map(text).join('|'));

test('KQL gives the rows that Kusto would', () => {
  const today = new Date().toISOString().slice(0, 10);
  const record = `{"id":12345678901234567890,"n":"7","tags":["a","b"],"user":{"first name":"Ann"},"day":"${today}"}`;
  const cases = [
    ['source | project r = parse_json(data) | project id = tostring(r.id), x = r.gone.deep', ['12345678901234567890|']],
    [`source | project name = user['first name'], last = tags[-1], n = toint(n) + 1`, ['Ann|b|8']],
    ['| extend _U = tags | mv-expand _U to typeof(string) | where _U != "a" | project _U, n', ['b|7']],
    ['source | mvexpand tag = tags | where tag in ("a", "z") and not(isempty(n)) | project tag', ['a']],
    ['source | where todatetime(day) >= startofday(now(), -1) | project day', [today]],
    ['source | where todatetime(day) < ago(2d) or id == 12345678901234567891 | project day', []],
    [`source | project a = columnifexists('gone', 'x'), b = iff(n =~ '7', strcat(n, "\\""), '')`, ['x|7"']],
    ['source | project all = strcat_array(tags, ","), user | project-away user', ['a,b']],
  ];
  for (const [kql, expected] of cases) assert.deepEqual(rows(kql, record), expected, kql);
});

test('KQL that cannot be run is refused by name', () => {
  assert.throws(() => new Query('source | summarize make_list(id)'), /the operator "summarize" is not supported/);
  assert.throws(() => new Query('source | project a = hash_many(id)'), /the function hash_many\(\) is not supported/);
  assert.throws(() => new Query(`source | project a = ${'('.repeat(100)}1${')'.repeat(100)}`), /nests deeper/);
});

test('mv-expand gives each element of any list, and any other KQL runs or is refused', () => {
  holds(fc.string(), fc.array(fc.string()), (key, list) => {
    const kql = `source | project x = parse_json(data).o[${JSON.stringify(key)}] | mv-expand x`;
    fc.pre(key !== '__proto__');
    assert.deepEqual(rows(kql, JSON.stringify({ o: { [key]: list } })), list);
  });
  holds(
    soup(
      '|',
      'project',
      'where',
      'mv-expand',
      'a',
      '=',
      '==',
      '(',
      ')',
      '[',
      ']',
      '.',
      ',',
      '"s"',
      '"',
      '1',
      '-',
      'in',
      'toint(',
    ),
    (rest) => {
      try {
        rows(`source | extend ${rest}`, '{"a":[1,{"a":2}]}');
      } catch (error) {
        assert.ok(error instanceof SyntaxError, error.stack);
      }
    },
  );
});
