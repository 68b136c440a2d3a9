import type { Definition } from '../formula.js';
import { Datetime, Timespan } from '../values/times.js';
import { isNumeric, type Type } from '../values/value.js';
import { modulo } from './arithmetic.js';
import { define } from './define.js';

const ofReal = (apply: (x: number) => number): Definition => define(['real'], 'real', apply);
const logarithm = (log: (x: number) => number): Definition => define(['real'], 'real', (x) => (x > 0 ? log(x) : null));
const bitwise = (apply: (a: bigint, b: bigint) => bigint): Definition =>
  define(['long', 'long'], 'long', (a, b) => BigInt.asIntN(64, apply(a, b)));
const shift = (apply: (a: bigint, by: bigint) => bigint): Definition =>
  define(['long', 'long'], 'long', (a, by) => (by < 0n ? null : BigInt.asIntN(64, apply(a, by % 64n))));

/** One of several definitions, by the type of the first argument. */
function overloaded(real: Definition, others: Partial<Record<Type, Definition>>): Definition {
  return (args, site) => {
    const given = args[0]?.type ?? 'real';
    const type = given === 'int' && !others.int ? 'long' : given;
    const isMixed = isNumeric(type) && args[1]?.type === 'real';
    return ((isMixed ? undefined : others[type]) ?? real)(args, site);
  };
}

function ofWhole(definitionFor: (type: Type) => Definition): Partial<Record<Type, Definition>> {
  return { int: definitionFor('int'), long: definitionFor('long') };
}

const magnitude = (x: bigint): bigint => (x < 0n ? -x : x);
const floored = (x: bigint, size: bigint): bigint => x - modulo(x, size);

const bin = overloaded(
  define(['real', 'real'], 'real', (x, size) => (size > 0 ? Math.floor(x / size) * size : null)),
  {
    long: define(['long', 'long'], 'long', (x, size) => (size > 0n ? floored(x, size) : null)),
    datetime: define(['datetime', 'timespan'], 'datetime', (x, { ticks }) =>
      ticks > 0n ? Datetime.of(floored(x.ticks, ticks)) : null,
    ),
    timespan: define(['timespan', 'timespan'], 'timespan', (x, { ticks }) =>
      ticks > 0n ? Timespan.of(floored(x.ticks, ticks)) : null,
    ),
  },
);

/** A half goes away from zero. */
function round(x: number, digits = 0n): number {
  const scale = 10 ** Math.abs(Number(digits));
  const size = digits < 0n ? Math.round(Math.abs(x) / scale) * scale : Math.round(Math.abs(x) * scale) / scale;
  return Number.isFinite(size) ? Math.sign(x) * size : x;
}

export const NUMBERS: Record<string, Definition> = {
  abs: overloaded(ofReal(Math.abs), {
    long: define(['long'], 'long', magnitude),
    timespan: define(['timespan'], 'timespan', ({ ticks }) => Timespan.of(magnitude(ticks))),
  }),
  bin,
  floor: bin,
  ceiling: overloaded(
    ofReal(Math.ceil),
    ofWhole((type) => define(['long'], type, (x) => x)),
  ),
  round: overloaded(
    define(['real', 'long?'], 'real', round),
    ofWhole((type) =>
      define(['long', 'long?'], type, (x, digits = 0n) => (digits < 0n ? BigInt(round(Number(x), digits)) : x)),
    ),
  ),
  sign: ofReal(Math.sign),
  exp: ofReal(Math.exp),
  exp2: ofReal((x) => 2 ** x),
  exp10: ofReal((x) => 10 ** x),
  log: logarithm(Math.log),
  log2: logarithm(Math.log2),
  log10: logarithm(Math.log10),
  sqrt: define(['real'], 'real', (x) => (x < 0 ? null : Math.sqrt(x))),
  pow: define(['real', 'real'], 'real', Math.pow),
  isfinite: define(['real'], 'bool', Number.isFinite),
  isinf: define(['real'], 'bool', (x) => Math.abs(x) === Infinity),
  isnan: define(['real'], 'bool', Number.isNaN),
  binary_and: bitwise((a, b) => a & b),
  binary_or: bitwise((a, b) => a | b),
  binary_xor: bitwise((a, b) => a ^ b),
  binary_not: define(['long'], 'long', (a) => ~a),
  binary_shift_left: shift((a, by) => a << by),
  binary_shift_right: shift((a, by) => a >> by),
};
