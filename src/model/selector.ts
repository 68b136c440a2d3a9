// How commands name devices, tenants and connectors: `okta`, `okta@acme/SystemLog`, `*@acme`, `tag:eu`.
import { fits } from './glob.js';
import { deviceOfTenant, liveDeviceOf, parseSelector } from './ids.js';

/** Several select what any of them does. One text may hold several too, with commas between them. */
export type Selector = string | string[];

export interface Selectable {
  name: string;
  tenant?: string | null;
  tags?: string[];
  /** The config no longer holds it. */
  removed?: boolean;
}

export interface Selection<Device> {
  /** In their given order, each with the names of its selected connectors, or with nothing for all. */
  selected: Map<Device, Set<string> | undefined>;
  /** The selectors that name nothing, with the devices in which a connector was looked for. */
  missed: { selector: string; devices: Device[] }[];
}

const TAG = 'tag:';

/** `connectorsOf` gives nothing for a device whose connectors are not known, which may then hold any. */
export function select<Device extends Selectable>(
  devices: Device[],
  connectorsOf: (device: Device) => string[] | undefined,
  selector: Selector,
): Selection<Device> {
  const found = new Map<Device, Set<string> | undefined>();
  const missed: Selection<Device>['missed'] = [];
  const add = (text: string): void => {
    const { device: pattern, connector } = parseSelector(text);
    const named = devicesNamed(devices, pattern);
    const holders = named.filter(
      (device) => connector === undefined || (connectorsOf(device)?.includes(connector) ?? true),
    );
    // A name may hold a comma, so the text is split only where it names nothing as a whole.
    if (holders.length === 0 && text.includes(',')) return text.split(',').forEach((part) => add(part.trim()));
    if (holders.length === 0) missed.push({ selector: text, devices: named });
    for (const device of holders) {
      const isWhole = connector === undefined || (found.has(device) && !found.get(device));
      found.set(device, isWhole ? undefined : new Set(found.get(device)).add(connector));
    }
  };
  [selector].flat().forEach(add);
  return {
    selected: new Map(devices.filter((each) => found.has(each)).map((each) => [each, found.get(each)])),
    missed,
  };
}

/** An exact name wins, unless it is only the parked past of a device that now has tenants. */
function devicesNamed<Device extends Selectable>(devices: Device[], pattern: string): Device[] {
  const exact = devices.find(({ name }) => name === pattern);
  if (exact && !exact.removed) return [exact];
  const isWanted = matcherOf(pattern);
  return devices.filter((device) => device === exact || isWanted(device));
}

function matcherOf(written: string): (device: Selectable) => boolean {
  const pattern = liveDeviceOf(written);
  const isReplay = pattern !== written;
  const at = pattern.lastIndexOf('@');
  return ({ name, tenant, tags }) => {
    const live = liveDeviceOf(name);
    if ((live !== name) !== isReplay) return false;
    if (pattern.startsWith(TAG)) return tags?.includes(pattern.slice(TAG.length)) ?? false;
    if (!tenant) return !pattern.startsWith('*@') && fits(live, pattern);
    const device = deviceOfTenant(live, tenant);
    return (
      fits(device, pattern) || (at > 0 && fits(device, pattern.slice(0, at)) && fits(tenant, pattern.slice(at + 1)))
    );
  };
}
