// `ccf_overrides`: settings and a patch for single connectors, so that a published file can stay as it is.
import { z } from 'zod';
import { isObject, type JsonObject } from '../../../json/value.js';
import { parse } from '../../../schema/parse.js';
import type { Scope } from '../../../schema/scope.js';
import { folded, lookUp, notKnown } from '../../../schema/spelling.js';
import { settings, type Settings } from '../../settings.js';
import type { Poller } from './resources.js';

const override = z
  .looseObject({
    ...settings.shape,
    patch: z.unknown().optional().describe("A JSON merge patch for the connector's properties."),
  })
  .describe('Settings for one connector. Any other key is part of the patch.');

export const overrides = z.record(z.string(), override);

export interface Overridden extends Poller {
  settings: Settings;
}

/** `written` and `scope` are those of `ccf_overrides`. */
export function withOverrides(pollers: Poller[], shared: Settings, written: unknown, scope: Scope): Overridden[] {
  const given = parse(overrides, written ?? {}, scope) ?? {};
  const names = pollers.map(({ name }) => name);
  for (const name of Object.keys(given)) {
    if (!names.some((known) => folded(known) === folded(name)))
      scope.at(name).error(`names no connector: ${notKnown(name, names)}`);
  }
  return pollers.map((poller) => {
    const { patch = {}, ...rest } = (lookUp(given, poller.name) ?? {}) as z.output<typeof override>;
    const isSetting = ([key]: [string, unknown]): boolean => key in settings.shape;
    const inline = Object.fromEntries(Object.entries(rest).filter((entry) => !isSetting(entry)));
    if (!isObject(patch)) scope.at(poller.name, 'patch').error('must be a map of keys and values.');
    // A patch may be written for the whole resource, or for its properties.
    const patches = [inline, patch].filter(isObject).flatMap(({ properties = {}, ...top }) => [top, properties]);
    return {
      ...poller,
      properties: patches.reduce(patched, poller.properties) as JsonObject,
      settings: { ...shared, ...Object.fromEntries(Object.entries(rest).filter(isSetting)) },
    };
  });
}

/** RFC 7386, with keys that match in any letter case. */
function patched(target: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const result = new Map(Object.entries(isObject(target) ? target : {}));
  for (const [written, value] of Object.entries(patch)) {
    const key = [...result.keys()].find((known) => folded(known) === folded(written)) ?? written;
    if (value === null) result.delete(key);
    else result.set(key, patched(result.get(key), value));
  }
  return Object.fromEntries(result);
}
