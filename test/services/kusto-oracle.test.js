// Holds Pollard's KQL against Microsoft's own parser and type checker.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { Query } from '#pollard/kql/query';
import { COLUMNS, EXAMPLES, QUERIES } from '../support/kql-examples.js';

const require = createRequire(import.meta.url);
require('@kusto/language-service-next/bridge.min.js');
require('@kusto/language-service-next/Kusto.Language.Bridge.min.js');
const { KustoCode, GlobalState, Symbols } = globalThis.Kusto.Language;

const listed = (list) => Array.from({ length: list.Count }, (_, index) => list.getItem(index));

function stateOf(columns) {
  const schema = columns.map(({ name, type }) => `['${name}']: ${type}`).join(', ');
  const source = Symbols.TableSymbol.From(`(${schema})`).WithName('source');
  return GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor('db', [source]));
}

/** The columns that Kusto gives a query, or nothing if it refuses it. */
function byMicrosoft(query, state) {
  const code = KustoCode.ParseAndAnalyze(query, state);
  if (listed(code.GetDiagnostics()).some(({ Severity }) => Severity === 'Error')) return undefined;
  return listed(code.ResultType.Columns).map(({ Name, Type }) => `${Name}: ${Type.Name}`);
}

function byPollard(query, columns) {
  try {
    return new Query(query, columns).columns.map(({ name, type }) => `${name}: ${type}`);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    return undefined;
  }
}

function differences(queries, columns, isJudged = () => true) {
  const state = stateOf(columns);
  return queries
    .map((query) => ({ query, kusto: byMicrosoft(query, state)?.join(), pollard: byPollard(query, columns)?.join() }))
    .filter((each) => isJudged(each) && each.kusto !== each.pollard)
    .map(({ query, kusto, pollard }) => `${query} => Kusto ${kusto}; Pollard ${pollard}`);
}

test('the examples have the columns and types that Kusto gives them', () => {
  const expressions = Object.values(EXAMPLES).flatMap((all) => all.map(([each]) => `print x = ${each}`));
  assert.deepEqual(differences([...expressions, ...QUERIES.map(([query]) => query)], COLUMNS), []);
});

test('whatever types Kusto lets an operation take, it has the same result type', () => {
  const types = ['bool', 'int', 'long', 'real', 'string', 'datetime', 'timespan', 'dynamic'];
  const columns = types.map((type) => ({ name: `a_${type}`, type }));
  const names = columns.map(({ name }) => name);
  const binary = [
    'A + B',
    'A - B',
    'A * B',
    'A / B',
    'A % B',
    'A < B',
    'A == B',
    'A and B',
    'iff(a_bool, A, B)',
    'coalesce(A, B)',
    'bin(A, B)',
  ];
  const unary = [
    '-A',
    'abs(A)',
    'round(A)',
    'ceiling(A)',
    'sign(A)',
    'not(A)',
    'strlen(A)',
    'array_length(A)',
    'startofday(A)',
    'A[0]',
    'datetime_add("day", A, now())',
    'unixtime_seconds_todatetime(A)',
  ];
  const forms = [...unary, ...binary.flatMap((form) => names.map((name) => form.replace('B', name)))];
  const queries = forms.flatMap((form) => names.map((name) => `source | project x = ${form.replace('A', name)}`));
  // The checker also takes sums of times that Microsoft's pages rule out, such as that of two datetimes.
  const isJudged = ({ query, kusto, pollard }) =>
    kusto !== undefined && kusto !== 'x: unknown' && (pollard !== undefined || !/a_(datetime|timespan)/.test(query));
  assert.deepEqual(differences(queries, columns, isJudged), []);
});

test('what Kusto cannot parse is refused', () => {
  const endings = [
    'extend',
    'extend a =',
    'where id ==',
    'project id,, type',
    'project (id',
    'where id = 1',
    'project "a',
    'project id type',
    'where type matches "a"',
    'project f(,)',
    'project strcat(type,,type)',
    'project source.',
    'where id in 1',
    '| where true',
  ];
  const state = stateOf(COLUMNS);
  for (const query of endings.map((ending) => `source | ${ending}`))
    assert.deepEqual([byMicrosoft(query, state), byPollard(query, COLUMNS)], [undefined, undefined], query);
});
