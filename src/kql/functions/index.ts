import type { Definition } from '../formula.js';
import { ARITHMETIC } from './arithmetic.js';
import { CHOICE } from './choice.js';
import { COMPARISONS } from './comparisons.js';
import { DYNAMIC } from './dynamic.js';
import { FORMATS } from './formats.js';
import { geoLocation } from './geo.js';
import { NUMBERS } from './numbers.js';
import { TEXT } from './text.js';
import { TIME } from './time.js';

export const OPERATORS: Record<string, Definition> = { ...ARITHMETIC, ...COMPARISONS };
export const FUNCTIONS: Record<string, Definition> = {
  ...CHOICE,
  ...NUMBERS,
  ...TIME,
  ...TEXT,
  ...DYNAMIC,
  ...FORMATS,
  geo_location: geoLocation(),
};
