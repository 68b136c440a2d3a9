// The scalar functions and operators of KQL that steps may use.
import { exactNumber, isObject, parseJson } from '../../../json/value.js';
import { DAY, startOfUnit } from '../../../model/window.js';
import { timeFormat } from '../../../time/dotnet-format.js';
import { datetime, isNull, number, order, text } from './values.js';

type Scalar = (...args: unknown[]) => unknown;

const lower = (value: unknown): string => text(value).toLowerCase();
const elements = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const finite = (value: number): number | null => (Number.isFinite(value) ? value : null);
const choose: Scalar = (condition, a, b) => (condition === true ? a : b);

function dynamic(value: unknown): unknown {
  try {
    return typeof value === 'string' ? parseJson(value) : value;
  } catch {
    return value;
  }
}

function whole(value: unknown): unknown {
  return /^-?[1-9]\d*$/.test(text(value)) ? exactNumber(text(value)) : finite(Math.trunc(number(value)));
}

function startOfDay(value: unknown, days: unknown = 0): Date | null {
  return datetime(finite(startOfUnit(number(datetime(value)), DAY, number(days))));
}

export const FUNCTIONS: Record<string, Scalar> = {
  parse_json: dynamic,
  parsejson: dynamic,
  todynamic: dynamic,
  tostring: text,
  toguid: text,
  toint: whole,
  tolong: whole,
  todouble: (value) => finite(number(value)),
  toreal: (value) => finite(number(value)),
  tobool: (value) => (isNull(value) ? null : /^(true|[1-9]\d*)$/.test(lower(value))),
  todatetime: datetime,
  unixtime_seconds_todatetime: (value) => datetime(finite(number(value) * 1000)),
  unixtime_milliseconds_todatetime: (value) => datetime(finite(number(value))),
  format_datetime: (value, pattern) => datetime(value) && timeFormat(text(pattern)).format(number(datetime(value))),
  now: (offset = 0) => new Date(Date.now() + number(offset)),
  ago: (span) => new Date(Date.now() - number(span)),
  startofday: startOfDay,
  isnull: isNull,
  isnotnull: (value) => !isNull(value),
  isempty: (value) => text(value) === '',
  isnotempty: (value) => text(value) !== '',
  not: (value) => (isNull(value) ? null : value !== true),
  iff: choose,
  iif: choose,
  coalesce: (...values) => values.find((value) => text(value) !== '') ?? null,
  strcat: (...values) => values.map(text).join(''),
  strcat_array: (values, delimiter) => elements(values).map(text).join(text(delimiter)),
  strlen: (value) => text(value).length,
  tolower: lower,
  toupper: (value) => text(value).toUpperCase(),
  split: (value, delimiter) => text(value).split(text(delimiter)),
  substring: (value, start, length = Infinity) => text(value).slice(number(start)).slice(0, Number(length)),
  replace_string: (value, from, to) => text(value).split(text(from)).join(text(to)),
  url_encode: (value) => encodeURIComponent(text(value)),
  url_encode_component: (value) => encodeURIComponent(text(value)),
  array_length: (value) => (Array.isArray(value) ? value.length : null),
  pack_array: (...values) => values,
  bag_keys: (value) => (isObject(value) ? Object.keys(value) : null),
};

function sum(a: unknown, b: unknown, sign: number): unknown {
  const result = finite(number(a) + sign * number(b));
  return a instanceof Date !== b instanceof Date ? datetime(result) : result;
}

const terms = (value: unknown): string => ` ${lower(value).replace(/[^\p{L}\p{N}]+/gu, ' ')} `;
const compared =
  (test: (sign: number) => boolean): Scalar =>
  (a, b) =>
    !isNull(a) && !isNull(b) && test(order(a, b));

const TESTS: Record<string, Scalar> = {
  contains: (a, b) => lower(a).includes(lower(b)),
  has: (a, b) => terms(a).includes(terms(b)),
  startswith: (a, b) => lower(a).startsWith(lower(b)),
  endswith: (a, b) => lower(a).endsWith(lower(b)),
  in: (a, options) =>
    elements(options)
      .flat()
      .some((option) => order(a, option) === 0),
  'in~': (a, options) =>
    elements(options)
      .flat()
      .some((option) => lower(a) === lower(option)),
};

/** From the loosest binding to the tightest. */
export const OPERATORS: Record<string, Scalar>[] = [
  { or: (a, b) => a === true || b === true },
  { and: (a, b) => a === true && b === true },
  {
    '==': (a, b) => order(a, b) === 0,
    '!=': (a, b) => order(a, b) !== 0,
    '=~': (a, b) => lower(a) === lower(b),
    '!~': (a, b) => lower(a) !== lower(b),
    '<': compared((sign) => sign < 0),
    '<=': compared((sign) => sign <= 0),
    '>': compared((sign) => sign > 0),
    '>=': compared((sign) => sign >= 0),
    ...TESTS,
    ...Object.fromEntries(
      Object.entries(TESTS).map(([name, test]) => [`!${name}`, (a: unknown, b: unknown) => !test(a, b)]),
    ),
  },
  { '+': (a, b) => sum(a, b, 1), '-': (a, b) => sum(a, b, -1) },
  { '*': (a, b) => finite(number(a) * number(b)) },
];
