// What starting a config would do to the devices that run.
import pLimit from 'p-limit';
import { revisionOf, type DeviceConfig, type LoadedDevice } from '../config/device.js';
import { renamedFrom } from '../model/plan.js';
import type { Cluster } from './cluster.js';
import { connectorsOf, findDevice, type FoundDevice } from './directory.js';
import { devicesLeftOut } from './start.js';

const REPLACES_SAVE = 'the file replaces a change that was made by a save';

export interface PlannedChange {
  device: string;
  connector: string | null;
  action: 'start' | 'change' | 'keep' | 'park' | 'lose position' | 'lose dedupe keys' | 'rename' | 'replace save';
  detail: string;
}

export async function planStart(cluster: Cluster, devices: LoadedDevice[]): Promise<PlannedChange[]> {
  const changes: PlannedChange[] = [];
  for (const loaded of devices)
    changes.push(...(await changesOf(cluster, loaded, await findDevice(cluster, loaded.config.entry.name))));
  for (const { name } of await devicesLeftOut(
    cluster,
    devices.map(({ config }) => config),
  )) {
    changes.push({
      device: name,
      connector: null,
      action: 'park',
      detail: 'it is not in the file; its cursors are kept',
    });
  }
  return changes;
}

export function firstStartOf({ config, device }: LoadedDevice): PlannedChange {
  const detail = device ? device.connectors.map(({ name }) => name).join(', ') : 'it is switched off';
  return { device: config.entry.name, connector: null, action: 'start', detail };
}

async function changesOf(cluster: Cluster, loaded: LoadedDevice, running?: FoundDevice): Promise<PlannedChange[]> {
  if (!running?.revision) return [firstStartOf(loaded)];
  const change = (action: PlannedChange['action'], detail: string, connector: string | null = null): PlannedChange => ({
    device: running.name,
    connector,
    action,
    detail,
  });
  if (running.revision === revisionOf(loaded.config, cluster.keyring) && !running.removed)
    return [change('keep', 'nothing has changed')];

  const changes = [
    running.origin === 'save' ? change('replace save', REPLACES_SAVE) : change('change', 'cursors are kept'),
  ];
  const connectors = loaded.device?.connectors ?? [];
  const found = await connectorsOf(cluster, [running]);
  const left = running.members.filter(
    (member) => !member.removed && connectors.every(({ name }) => name !== member.name),
  );
  const renamed = new Set<string>();
  for (const { name, template, identity, endpoint, dedupe } of connectors) {
    const own = running.members.find((member) => member.name === name);
    const predecessor = own
      ? undefined
      : renamedFrom({ template, workflow: loaded.device?.replay ? 'replay' : 'connector' }, left);
    if (predecessor) {
      renamed.add(predecessor.name);
      changes.push(change('rename', `it takes over the cursor of "${predecessor.name}"`, name));
    } else if (!own || own.removed) {
      changes.push(change('start', own ? 'from its old cursor' : 'it is new', name));
    }
    const { memo } = found.find(({ member }) => member === (own ?? predecessor)) ?? {};
    if (memo && memo.identity !== identity)
      changes.push(
        change('lose position', 'its endpoint or tenant changes, which drops its saved page and token', name),
      );
    if (dedupe && memo?.endpoint && memo.endpoint !== endpoint)
      changes.push(change('lose dedupe keys', 'its dedupe keys stay with the endpoint that gave them', name));
  }
  for (const { name } of left.filter((member) => !renamed.has(member.name)))
    changes.push(change('park', 'it is gone or switched off; its cursor is kept', name));
  return changes;
}

/** One for each device whose running config came from a save. */
export async function saveWarnings(cluster: Cluster, configs: DeviceConfig[]): Promise<string[]> {
  const running = await pLimit(16).map(configs, ({ entry }) => findDevice(cluster, entry.name));
  return running.flatMap((found) => (found?.origin === 'save' ? `${found.name}: ${REPLACES_SAVE}.` : []));
}
