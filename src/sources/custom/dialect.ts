// Hooks written for C3 AI's REST connectors call `spec.filter()`, `this.config()` and `PingResult.make()`. Since
// `spec.filter` cannot be both a text and a function, a module gets each of these only if its source uses it.
import type { PingResult, ReadSpec } from './definition.js';

export interface Dialect {
  /** What hooks get as `this`. */
  self: object;
  spec(spec: ReadSpec): object;
}

export function dialectOf(source: string, definition: object, config: object): Dialect {
  if (/\bPingResult\.make\b/.test(source) && !('PingResult' in globalThis))
    Object.defineProperty(globalThis, 'PingResult', { value: { make: (result: PingResult) => result } });
  const isCalled = (name: string): boolean =>
    new RegExp(String.raw`^(?!\s*(//|/?\*)).*\.${name}\(\s*\)`, 'm').test(source);
  const lacksConfig = isCalled('config') && !('config' in definition);
  const called = (['filter', 'order', 'limit'] as const).filter(isCalled);
  return {
    self: lacksConfig ? (Object.create(definition, { config: { value: () => config } }) as object) : definition,
    spec: (spec) => ({ ...spec, ...Object.fromEntries(called.map((name) => [name, () => spec[name]])) }),
  };
}
