import { isLosslessNumber } from 'lossless-json';
import type { ScalarTag } from 'yaml';

/** Prints a number that JavaScript would round with the digits that it was written with. */
export const EXACT_NUMBERS: ScalarTag = {
  tag: 'tag:yaml.org,2002:float',
  default: true,
  identify: isLosslessNumber,
  resolve: (digits) => digits,
  stringify: ({ value }) => String(value),
};
