// The operators + - * / and %, on numbers, datetimes and timespans.
import { mapValues } from '../../json/value.js';
import { constant, converted, derived, type Definition, type Formula, type Site } from '../formula.js';
import { numberIn, type Numeric } from '../values/casts.js';
import { Datetime, scaled, Timespan } from '../values/times.js';
import { isNumeric, type Type, type Value } from '../values/value.js';

type Operand = Numeric | Datetime | Timespan;

interface Arithmetic {
  whole(a: bigint, b: bigint): bigint | null;
  real(a: number, b: number): number;
  /** By the types of the operands. */
  times: Partial<Record<string, Type>>;
}

/** Never negative. */
export function modulo(a: bigint, b: bigint): bigint {
  return a % b < 0n ? (a % b) + (b < 0n ? -b : b) : a % b;
}

const RULES: Record<string, Arithmetic> = {
  '+': {
    whole: (a, b) => a + b,
    real: (a, b) => a + b,
    times: { 'datetime timespan': 'datetime', 'timespan datetime': 'datetime', 'timespan timespan': 'timespan' },
  },
  '-': {
    whole: (a, b) => a - b,
    real: (a, b) => a - b,
    times: { 'datetime timespan': 'datetime', 'datetime datetime': 'timespan', 'timespan timespan': 'timespan' },
  },
  '*': {
    whole: (a, b) => a * b,
    real: (a, b) => a * b,
    times: { 'timespan number': 'timespan', 'number timespan': 'timespan' },
  },
  '/': {
    whole: (a, b) => (b === 0n ? null : a / b),
    real: (a, b) => a / b,
    times: { 'timespan number': 'timespan', 'timespan timespan': 'real', 'datetime timespan': 'real' },
  },
  '%': {
    whole: (a, b) => (b === 0n ? null : modulo(a, b)),
    real: (a, b) => (a % b < 0 ? (a % b) + Math.abs(b) : a % b),
    times: { 'timespan timespan': 'timespan', 'datetime timespan': 'timespan' },
  },
};

function resultType({ times }: Arithmetic, a: Type, b: Type, { name, isLenient }: Site): Type {
  if (isNumeric(a) && isNumeric(b)) return a === 'real' || b === 'real' ? 'real' : 'long';
  const type = times[[a, b].map((each) => (isNumeric(each) ? 'number' : each)).join(' ')];
  if (type) return type;
  const isPossible = [a, b].includes('dynamic') && ![a, b].includes('string');
  if (isPossible || isLenient) return 'dynamic';
  const hint = name === '+' && [a, b].includes('string') ? '. Join text with strcat()' : '';
  throw new Error(`${name} cannot be applied to ${a} and ${b}${hint}`);
}

function operandIn(value: Value): Operand | null {
  if (value instanceof Datetime || value instanceof Timespan) return value;
  return numberIn(value) ?? (typeof value === 'string' ? (Datetime.parse(value) ?? Timespan.parse(value)) : null);
}

function kindOf(operand: Operand): string {
  return operand instanceof Datetime ? 'datetime' : operand instanceof Timespan ? 'timespan' : 'number';
}

function apply(rule: Arithmetic, a: Operand | null, b: Operand | null, site: Site): Value {
  if (a === null || b === null) return null;
  if (typeof a === 'bigint' && typeof b === 'bigint') {
    const whole = rule.whole(a, b);
    return whole === null ? null : BigInt.asIntN(64, whole);
  }
  if (typeof a !== 'object' && typeof b !== 'object') return rule.real(Number(a), Number(b));
  const type = rule.times[`${kindOf(a)} ${kindOf(b)}`];
  if (!type) {
    // A number that is added to a time stands for a timespan.
    const [x, y] = [a, b].map((each) => (typeof each === 'object' ? each : operandIn(site.casts.timespan(each))));
    return x === a && y === b ? null : apply(rule, x!, y!, site);
  }
  const [x, y] = [numberIn(a)!, numberIn(b)!];
  if (type === 'real') return rule.real(Number(x), Number(y));
  const ticks = ticksOf(rule, x, y);
  return ticks === null ? null : (type === 'datetime' ? Datetime : Timespan).of(ticks);
}

function ticksOf(rule: Arithmetic, a: Numeric, b: Numeric): bigint | null {
  if (typeof a === 'number') return scaled(b as bigint, a);
  return typeof b === 'number' ? scaled(a, rule.real(1, b)) : rule.whole(a, b);
}

/**
 * Kusto reads a dynamic operand as the type that suits the other one. Where every field is dynamic, that would cut
 * the fraction off each number, so there the value decides.
 */
function suited(operand: Formula, { type: other }: Formula, { name, casts, isTyped }: Site): Formula {
  if (operand.type !== 'dynamic' || !isTyped) return operand;
  if (isNumeric(other)) return converted(operand, other === 'real' ? other : 'long', casts);
  if (other === 'datetime') return converted(operand, name === '+' ? 'timespan' : other, casts);
  return other === 'timespan' ? converted(operand, name === '*' || name === '/' ? 'real' : other, casts) : operand;
}

function arithmetic(rule: Arithmetic): Definition {
  return (args, site) => {
    const [a, b] = [suited(args[0]!, args[1]!, site), suited(args[1]!, args[0]!, site)];
    const type = resultType(rule, a.type, b.type, site);
    return derived(type, args, (frame) => apply(rule, operandIn(a.run(frame)), operandIn(b.run(frame)), site));
  };
}

const negative: Definition = (args, site) =>
  arithmetic(RULES['*']!)([constant('long', -1n), ...args], { ...site, name: '-', isTyped: false });

export const ARITHMETIC = { ...mapValues(RULES, arithmetic), negative };
