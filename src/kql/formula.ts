// What an expression is compiled to, and what its compiler may ask for.
import type { JsonView } from '../json/view.js';
import type { Casts } from './values/casts.js';
import { fromView, isNumeric, type Type, type Value } from './values/value.js';

/** Each value that a row has had, in the slot that the compiler gave it. */
export type Frame = Value[];

/** The slot that holds `now()`. */
export const NOW = 0;

export interface Formula {
  type: Type;
  run: (frame: Frame) => Value;
  isConstant?: boolean;
  /** Of a dynamic value that is a part of the event: finds it there, without taking it apart. */
  view?: (frame: Frame) => JsonView | undefined;
  /** It is a field of the event, whose text Azure would have parsed if it is JSON. */
  isField?: boolean;
}

/** The place in a query where a function or an operator is applied. */
export interface Site {
  name: string;
  casts: Casts;
  /** Types are not checked, and values are read as whatever the operation needs. */
  isLenient: boolean;
  /** The columns of `source` have declared types, so a dynamic value is one that its author left dynamic. */
  isTyped: boolean;
  warn(message: string): void;
}

/** Checks the arguments, and throws if they do not fit. */
export type Definition = (args: Formula[], site: Site) => Formula;

export function constant(type: Type, value: Value): Formula {
  return { type, run: () => value, isConstant: true };
}

export function viewed(view: NonNullable<Formula['view']>): Formula {
  return { type: 'dynamic', view, run: (frame) => fromView(view(frame)) };
}

export function slotted(type: Type, slot: number): Formula {
  return { type, run: (frame) => frame[slot] ?? null };
}

/** A formula that depends only on `inputs`. If they are constant, it runs once, now. */
export function derived(type: Type, inputs: Formula[], run: Formula['run']): Formula {
  return inputs.every(({ isConstant }) => isConstant) ? constant(type, run([])) : { type, run };
}

export function converted(formula: Formula, type: Type, casts: Casts): Formula {
  if (formula.type === type) return formula;
  const [cast, { run, type: from }] = [casts[type], formula];
  return derived(type, [formula], (frame) => cast(run(frame), from));
}

export function asCondition(formula: Formula, { name, isLenient }: Pick<Site, 'name' | 'isLenient'>): Formula {
  if (formula.type === 'bool' || formula.type === 'dynamic' || isLenient) return formula;
  throw new Error(`${name} needs a bool, and this is of type ${formula.type}`);
}

/** The alternatives of a choice, in the one type that holds them all. */
export function unified(formulas: Formula[], site: Site): Formula[] {
  const types = [...new Set(formulas.map(({ type }) => type))];
  const known = site.isLenient ? types : types.filter((type) => type !== 'dynamic');
  const widest = known.every(isNumeric) ? (known.includes('real') ? 'real' : 'long') : undefined;
  const common = known.length > 1 ? widest : (known[0] ?? 'dynamic');
  if (!common && !site.isLenient) site.warn(`${site.name}() mixes ${known.join(' and ')}, so its result is dynamic`);
  return formulas.map((formula) => converted(formula, common ?? 'dynamic', site.casts));
}
