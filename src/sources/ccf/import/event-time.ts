// A rule says which field holds an event's own time, by what it makes TimeGenerated of. This is advice for a new config,
// so it reads only the plain forms, and says nothing where it is not sure.
import { textOf } from '../../../json/value.js';
import { folded, listAt, lookUp } from '../../../schema/spelling.js';
import type { Rule } from './solution.js';

const NAME = String.raw`(?:\[['"][^'"\]]+['"]\]|[A-Za-z_]\w*)`;
const TERM = new RegExp(String.raw`datetime\([^()]*\)|(${NAME}(?:\.?${NAME})*)(\s*\()?|'[^']*'|"[^"]*"|\d\w*`, 'g');
/** Functions that only convert a time or stand in for a missing one. `event_time` itself tells seconds from milliseconds. */
const KEEPS_TIME =
  /^(to(datetime|string|timespan|long|int|real|double|dynamic)|parse_json|i[fi]f|is(not)?(null|empty)|coalesce|now|datetime_add|unixtime_(milli)?seconds_todatetime)$/;
const OTHER_SCALE = /micro|nano|tick|[-/]|\b\d+[dhm]\b/;

/** A JSONPath, if all flows of the stream agree on one. */
export function eventTimeOf({ declarations, flows }: Rule, stream: string): string | undefined {
  const declared = listAt(lookUp(declarations, stream), 'columns');
  const columns = declared.map((column) => textOf(lookUp(column, 'name') ?? ''));
  const own = flows.filter(({ streams }) => streams.includes(folded(stream)));
  const paths = new Set(own.map(({ query }) => pathIn(query, columns)));
  return paths.size === 1 ? [...paths][0] : undefined;
}

function pathIn(query: string, columns: string[]): string | undefined {
  const assignment = /\bTimeGenerated\s*=(?![=~])/.exec(query);
  if (!assignment) return undefined;
  const expression = expressionAt(query.slice(assignment.index + assignment[0].length));
  if (OTHER_SCALE.test(expression.replace(/datetime\([^()]*\)|\[[^\]]*\]/g, ''))) return undefined;

  const terms = [...expression.matchAll(TERM)].filter(([, name]) => name !== undefined);
  if (terms.some(([, name = '', call]) => call && !KEEPS_TIME.test(name))) return undefined;
  const paths = terms.filter(([, , call]) => !call).map(([, name = '']) => keysOf(name));
  const [keys] = paths;
  if (!keys || paths.some((other) => other.join() !== keys.join()) || !columns.includes(keys[0]!)) return undefined;
  const assigned = [...query.slice(0, assignment.index).matchAll(new RegExp(String.raw`(${NAME})\s*=(?![=~])`, 'g'))];
  if (assigned.some(([, name = '']) => keysOf(name)[0] === keys[0])) return undefined;
  return `$${keys.map((key) => (/^[A-Za-z_]\w*$/.test(key) ? `.${key}` : `['${key}']`)).join('')}`;
}

function keysOf(path: string): string[] {
  return (path.match(new RegExp(NAME, 'g')) ?? []).map((name) => name.replace(/^\[.|.\]$/g, ''));
}

/** Up to the comma or pipe that ends it. */
function expressionAt(text: string): string {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/'[^']*'|"[^"]*"|[(),|;]/g)) {
    if (token === '(') depth++;
    else if (token === ')') depth--;
    else if (token.length === 1 && depth === 0) return text.slice(0, index);
  }
  return text;
}
