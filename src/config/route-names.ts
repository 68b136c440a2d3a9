// A route that names nothing takes nothing, and the events that were meant for it go elsewhere or nowhere.
import { routeEntry } from '../delivery/entries.js';
import { deviceOfTenant } from '../model/ids.js';
import { globMatcher } from '../model/glob.js';
import { parse } from '../schema/parse.js';
import { Scope } from '../schema/scope.js';
import { nearest, textAt } from '../schema/spelling.js';
import type { LoadedDevice } from './device.js';

const COMPARISON = /\b_ingest\.(device|tenant|connector)\s*(?:[=!]=\s*('[^'\\]*'|"[^"\\]*")|in\s*(\[[^\]]*\]))/g;

/** Warns of each name that the config lacks. It is no error, so that a route cannot hold up a tenant's removal. */
export function checkRouteNames(routes: unknown[], devices: LoadedDevice[], root: Scope): void {
  const senders = devices.map(({ config: { entry, tenant }, device }) => ({
    tenant,
    names: [tenant === undefined ? entry.name : deviceOfTenant(entry.name, tenant), entry.name, device?.liveName ?? []],
  }));
  const known = {
    device: [...new Set(senders.flatMap(({ names }) => names.flat()))],
    tenant: [...new Set(senders.flatMap(({ tenant }) => tenant ?? []))],
    connector: connectorNames(devices),
  };

  for (const [index, written] of routes.entries()) {
    const route = parse(routeEntry, written, Scope.root());
    if (!route?.status) continue;
    const scope = root.at('routes', index).about('route', route.name);
    const isKnown = (kind: keyof typeof known, pattern: string, here: Scope): boolean => {
      if (!known[kind] || known[kind].some(globMatcher([pattern]))) return true;
      here.warn(`names "${pattern}", which is no ${kind} of this config.${adviceOn(pattern, known[kind])}`);
      return false;
    };
    const areKnown = [
      ...route.devices.map((pattern, place) => isKnown('device', pattern, scope.at('devices', place))),
      ...route.tenants.map((pattern, place) => isKnown('tenant', pattern, scope.at('tenants', place))),
    ];
    if (areKnown.every(Boolean) && route.devices.length > 0 && route.tenants.length > 0) {
      const [isDevice, isTenant] = [globMatcher(route.devices), globMatcher(route.tenants)];
      if (!senders.some(({ names, tenant }) => tenant !== undefined && isTenant(tenant) && names.flat().some(isDevice)))
        scope.warn('takes no events, because none of its devices has one of its tenants.');
    }
    for (const [, kind, one, list] of textAt(written, 'if').matchAll(COMPARISON)) {
      for (const [quoted] of (one ?? list!).matchAll(/'[^']*'|"[^"]*"/g))
        if (quoted.length > 2) isKnown(kind as keyof typeof known, quoted.slice(1, -1), scope.at('if'));
    }
  }
}

/** Nothing where some device's connectors are not known here. */
function connectorNames(devices: LoadedDevice[]): string[] | undefined {
  if (devices.some(({ device }) => !device?.connectors.length)) return undefined;
  const names = devices.flatMap(({ device }) => [...device!.connectors.map(({ name }) => name), ...device!.disabled]);
  return [...new Set(names)];
}

function adviceOn(pattern: string, known: string[]): string {
  if (/^tags?:/i.test(pattern)) return ' A route cannot select by tag.';
  if (pattern.includes('/')) return ` To select a connector, write: if: _ingest.connector == 'NAME'.`;
  const meant = nearest(pattern, known);
  return meant === undefined ? '' : ` Did you mean "${meant}"?`;
}
