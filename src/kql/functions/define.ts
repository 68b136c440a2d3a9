// Makes a plain function into one of KQL, which checks its arguments' types at load and converts their values.
import { converted, derived, type Definition, type Formula, type Frame, type Site } from '../formula.js';
import { Pattern } from '../values/pattern.js';
import type { Datetime, Timespan } from '../values/times.js';
import { bounded, emptyOf, type Bag, type Type, type Value } from '../values/value.js';

interface Kinds {
  any: Value;
  string: string;
  long: bigint;
  real: number;
  bool: boolean;
  datetime: Datetime;
  timespan: Timespan;
  array: Value[];
  bag: Bag;
  pattern: Pattern;
}

type Kind = keyof Kinds;
/** `?` makes it optional, and `...` takes all the rest as a list. */
type Parameter = Kind | `${Kind}?` | `${Kind}...`;
type Argument<Each> = Each extends `${infer Of extends Kind}?`
  ? Kinds[Of] | undefined
  : Each extends `${infer Of extends Kind}...`
    ? Kinds[Of][]
    : Kinds[Each & Kind];

/** Gives `undefined` where there is no value of its kind. */
type Reader = (frame: Frame) => unknown;

const NUMBERS: Type[] = ['int', 'long', 'real', 'bool'];
/** Besides dynamic. A kind that is not listed takes any type. */
const FITTING: Partial<Record<Kind, Type[]>> = {
  long: NUMBERS,
  real: NUMBERS,
  bool: NUMBERS,
  datetime: ['datetime', 'string'],
  timespan: ['timespan'],
  array: [],
  bag: [],
  pattern: ['string'],
};

export function requireCount({ length }: Formula[], { name }: Site, least: number, most = least): void {
  if (length >= least && length <= most) return;
  const wanted = most === least ? least : most === Infinity ? `at least ${least}` : `${least} to ${most}`;
  throw new Error(`${name}() takes ${wanted} ${most === 1 ? 'argument' : 'arguments'}, not ${length}`);
}

/** A null for any parameter but `any` makes the result null, or empty text. */
export function define<const Parameters extends Parameter[]>(
  parameters: Parameters,
  type: Type,
  apply: (...args: { [Index in keyof Parameters]: Argument<Parameters[Index]> }) => Value | undefined,
): Definition {
  const least = parameters.filter((each) => /\w$/.test(each)).length;
  const most = parameters.at(-1)?.endsWith('...') ? Infinity : parameters.length;
  const empty = emptyOf(type);
  return (args, site) => {
    requireCount(args, site, least, most);
    const readers = parameters.flatMap((parameter, index) => {
      const kind = parameter.replace(/\W/g, '') as Kind;
      if (parameter.endsWith('...')) return listOf(args.slice(index).map((arg) => readerOf(kind, arg, site)));
      return args[index] ? readerOf(kind, args[index], site) : [];
    });
    // Most calls have one argument, and need no list.
    const isSingle = readers.length === 1;
    const read = isSingle ? readers[0]! : listOf(readers);
    const call = apply as (...values: unknown[]) => Value | undefined;
    return derived(type, args, (frame) => {
      const given = read(frame);
      if (given === undefined) return empty;
      return bounded((isSingle ? call(given) : call(...(given as unknown[]))) ?? empty);
    });
  };
}

function listOf(readers: Reader[]): (frame: Frame) => unknown[] | undefined {
  return (frame) => {
    const values = readers.map((read) => read(frame));
    return values.includes(undefined) ? undefined : values;
  };
}

function readerOf(kind: Kind, arg: Formula, site: Site): Reader {
  if (arg.type !== 'dynamic' && FITTING[kind]?.includes(arg.type) === false && !site.isLenient)
    throw new Error(`${site.name} needs a value of type ${kind}, and gets one of type ${arg.type}`);
  if (kind === 'any') return arg.run;
  if (kind === 'array' || kind === 'bag') {
    const Container = kind === 'array' ? Array : Map;
    return (frame) => {
      const value = arg.run(frame);
      return value instanceof Container ? value : undefined;
    };
  }
  const { run } = converted(arg, kind === 'pattern' ? 'string' : kind, site.casts);
  if (kind !== 'pattern') return (frame) => run(frame) ?? undefined;
  const fixed = arg.isConstant ? Pattern.of(run([]) as string) : undefined;
  return (frame) => fixed ?? Pattern.of(run(frame) as string);
}

/** The entry of `table` that a constant argument names, such as the period of `datetime_add`. */
export function chosen<Entry>(table: Record<string, Entry>, name: string): Entry {
  const key = name.toLowerCase();
  if (Object.hasOwn(table, key)) return table[key]!;
  throw new Error(`"${name.slice(0, 40)}" is not one of ${Object.keys(table).join(', ')}`);
}

/** Checks at load the argument that names an entry of `table`, if it is constant. */
export function naming(table: Record<string, unknown>, index: number, definition: Definition): Definition {
  return (args, site) => {
    if (args[index]?.isConstant) chosen(table, converted(args[index], 'string', site.casts).run([]) as string);
    return definition(args, site);
  };
}
