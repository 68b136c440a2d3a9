// Functions that choose between values, and those that test or change a value's type.
import { asCondition, converted, derived, unified, type Definition } from '../formula.js';
import { order } from '../values/order.js';
import { Datetime, Timespan } from '../values/times.js';
import { emptyOf, isEmpty, type Type, type Value } from '../values/value.js';
import { define, requireCount } from './define.js';

const firstThatHolds: Definition = (args, site) => {
  if (args.length < 3 || args.length % 2 === 0)
    throw new Error(`${site.name}() takes pairs of a condition and a value, and then the value for when none holds`);
  const isCondition = (index: number): boolean => index % 2 === 0 && index < args.length - 1;
  const conditions = args.filter((_, index) => isCondition(index)).map((arg) => asCondition(arg, site).run);
  const values = unified(
    args.filter((_, index) => !isCondition(index)),
    site,
  );
  return derived(values[0]!.type, args, (frame) =>
    values.at(conditions.findIndex((holds) => holds(frame) === true))!.run(frame),
  );
};

const iff: Definition = (args, site) => {
  requireCount(args, site, 3);
  return firstThatHolds(args, site);
};

function among(pick: (values: Value[]) => Value | undefined): Definition {
  return (args, site) => {
    requireCount(args, site, 1, Infinity);
    const values = unified(args, site);
    const { type } = values[0]!;
    return derived(type, args, (frame) => pick(values.map(({ run }) => run(frame))) ?? emptyOf(type));
  };
}

function extreme(sign: number): Definition {
  return among((values) => values.reduce((best, each) => (best === null || order(each, best) === sign ? each : best)));
}

function cast(type: Type): Definition {
  return (args, site) => {
    requireCount(args, site, 1);
    return converted(args[0]!, type, site.casts);
  };
}

function typeInside(value: Value): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'array';
  if (value instanceof Map) return 'dictionary';
  if (value instanceof Datetime) return 'datetime';
  if (value instanceof Timespan) return 'timespan';
  if (typeof value === 'bigint') return BigInt.asIntN(32, value) === value ? 'int' : 'long';
  return typeof value === 'string' ? 'string' : typeof value === 'boolean' ? 'bool' : 'real';
}

const isnotempty = define(['any'], 'bool', (value) => !isEmpty(value));
const isnotnull = define(['any'], 'bool', (value) => value !== null);

export const CHOICE: Record<string, Definition> = {
  case: firstThatHolds,
  iff,
  iif: iff,
  coalesce: among((values) => values.find((value) => !isEmpty(value))),
  max_of: extreme(1),
  min_of: extreme(-1),
  not: define(['bool'], 'bool', (value) => !value),
  isnull: define(['any'], 'bool', (value) => value === null),
  isnotnull,
  notnull: isnotnull,
  isempty: define(['any'], 'bool', isEmpty),
  isnotempty,
  notempty: isnotempty,
  gettype: (args, site) =>
    define(['any'], 'string', (value) => (args[0]!.type === 'dynamic' ? typeInside(value) : args[0]!.type))(args, site),
  tobool: cast('bool'),
  toboolean: cast('bool'),
  toint: cast('int'),
  tolong: cast('long'),
  toreal: cast('real'),
  todouble: cast('real'),
  todecimal: cast('real'),
  tostring: cast('string'),
  toguid: cast('guid'),
  todatetime: cast('datetime'),
  totimespan: cast('timespan'),
};
