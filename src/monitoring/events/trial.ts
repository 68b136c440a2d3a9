// Runs stored events through a running device's pipelines, or through processors that somebody has typed. Nothing is
// saved or delivered.
import { compileAlone, type Device, type DeviceConfig } from '../../config/device.js';
import { referencesIn } from '../../config/reference-syntax.js';
import type { References } from '../../config/references.js';
import { parseYaml } from '../../config/yaml.js';
import { Layout } from '../../delivery/layout.js';
import type { Routing } from '../../delivery/routing.js';
import { routeInPool } from '../../delivery/work/pool.js';
import { mapStrings, type Key } from '../../json/value.js';
import type { Encrypted } from '../../model/encrypted.js';
import { UserError } from '../../model/failure.js';
import { groupedBy } from '../../model/grouping.js';
import type { Scope } from '../../schema/scope.js';
import { folded, lookUp, textAt } from '../../schema/spelling.js';
import type { ConnectorName } from '../../store/history.js';
import type { Store } from '../../store/store.js';
import type { Stream } from '../../store/streams.js';
import { sourceOf, type Routed } from '../../transform/routed-events.js';
import { streamsOfConnector } from '../streams.js';
import { eventsById, searchEvents, type StoredEvent } from './search.js';

const EVENTS = { usual: 20, most: 100 };
const LONGEST_TEXT = 64_000;
const RESULT = 'result';
/** A pipeline of the config would hardly have this name. */
const TYPED = '(tried)';

export interface TrialOrder {
  /** A list, as YAML or JSON. They take the place of the device's pipelines and routes, and follow its rule. */
  processors?: string;
  /** By default, the latest events that hold `grep`. */
  ids?: string[];
  grep?: string;
  limit?: number;
}

export interface TriedEvent extends Pick<StoredEvent, 'id' | 'collectedAt'> {
  before: string;
  after: { target: string; table: string | null; event: string }[];
  failures: { target: string; reason: string }[];
  fate: 'sent' | 'filtered' | 'unrouted' | 'failed';
}

export async function tryPipeline(
  store: Store,
  name: ConnectorName,
  { processors, ids, grep, limit = EVENTS.usual }: TrialOrder,
  signal: AbortSignal,
): Promise<{ pipelines: string[]; events: TriedEvent[] }> {
  if ((ids?.length ?? limit) > EVENTS.most) throw new UserError(`A trial takes at most ${EVENTS.most} events.`);
  const streams = await streamsOfConnector(store, name);
  const config = await configOf(store, streams);
  const { device, references } = await compileAlone(config, store.database.dataDir);
  const routing = processors === undefined ? device!.routing : routingThrough(processors, config, device!, references);
  const stored = ids
    ? await eventsById(store, streams, ids, signal)
    : (await searchEvents(store, streams, { grep, limit }, signal)).events;

  const tried = new Map<string, TriedEvent>();
  for (const own of groupedBy(stored, ({ collectedAt, window }) => `${collectedAt} ${window.from} ${window.to}`)) {
    const { connector, window, collectedAt } = own[0];
    const origin = { device: device!.name, tenant: device!.tenant, connector, window, collectedAt };
    const events = own.map(({ event }) => Buffer.from(event));
    const routed = (await routeInPool(routing, [{ events, origin }], signal))[0]!;
    own.forEach((event, index) => tried.set(event.id, resultOf(event, index, routed, device!)));
  }
  return { pipelines: config.shared.pipelines.map(nameIn), events: stored.map(({ id }) => tried.get(id)!) };
}

const nameIn = (entry: unknown): string => textAt(entry, 'name');

async function configOf(store: Store, streams: Stream[]): Promise<DeviceConfig> {
  const [stream] = streams.filter(({ revision }) => revision).sort((a, b) => a.part.length - b.part.length);
  const stored = stream && (await store.streams.configOf(stream));
  if (!stored) throw new UserError('That connector has not polled yet, so there are no events to try.');
  return store.cipher.decrypt(stored.sealed as Encrypted<DeviceConfig>);
}

function resultOf(stored: StoredEvent, index: number, { lists, failed, unsent }: Routed, device: Device): TriedEvent {
  const shown = (text: string): string => device.secrets.scrub(text);
  const after = [...lists].flatMap(([target, list]) =>
    [...list.events].flatMap((event, row) =>
      sourceOf(list, row) === index
        ? { target, table: list.tables?.[row] ?? null, event: shown(event.toString()) }
        : [],
    ),
  );
  const failures = failed.flatMap(({ source, target, reason }) =>
    source === index ? { target, reason: shown(reason) } : [],
  );
  const nowhere = (['filtered', 'unrouted'] as const).find((fate) => unsent[fate].includes(index));
  const fate = nowhere ?? (failures.length > 0 ? 'failed' : 'sent');
  return { id: stored.id, collectedAt: stored.collectedAt, before: shown(stored.event), after, failures, fate };
}

/** Whoever types the processors sees what they make, so they reach nothing that the device's own do not. */
function routingThrough(text: string, { shared }: DeviceConfig, device: Device, references: References): Routing {
  if (text.length > LONGEST_TEXT) throw new UserError(`The processors are longer than ${LONGEST_TEXT} characters.`);
  const { value, scope: typedScope } = parseYaml(text, 'processors');
  const typed = lookUp(value, 'processors') ?? value;
  refuseProblems(typedScope);
  refuseNewReferences(typed, shared.pipelines, typedScope);
  refuseProblems(typedScope);

  const scope = typedScope.locatedBy(([, , key, ...path]) =>
    key === 'processors' ? typedScope.at(...(typed === value ? [] : [key]), ...path).location : undefined,
  );
  const written = [...shared.pipelines, { name: TYPED, processors: text.trim() === '' ? [] : typed }];
  // A secret that was put into an event could be changed there, until it is no longer known as one.
  const pipelines = mapStrings(references.resolve(written, scope.at('pipelines')).value, (resolved, path) =>
    isAt(path, 'redact', 'key') ? resolved : device.secrets.scrub(resolved),
  ) as unknown[];
  const onlyFiles: string[] = [];
  mapStrings(pipelines.slice(0, -1), (file, path) => /(^|_)file$/i.test(String(path.at(-1))) && onlyFiles.push(file));

  // The targets only give their names to a reroute, and are never opened.
  const names = new Set([RESULT, ...shared.targets.map(nameIn)]);
  const targets = Array.from(names, (name) => ({ name, type: 'console' }));
  const sections = { targets, routes: [{ name: RESULT, targets: [RESULT] }], pipelines };
  const layout = new Layout(sections, { baseDir: shared.baseDir, dataDir: '', onlyFiles }, scope);
  const { name, tenant, labels, rules } = device;
  const routing = layout.routingFor({ name, tenant, labels, rules, pipelines: [TYPED] }, scope);
  refuseProblems(scope, (message) => device.secrets.scrub(message));
  return routing;
}

function isAt(path: Key[], ...last: string[]): boolean {
  return last.every((key, index) => folded(String(path.at(index - last.length))) === key);
}

function refuseNewReferences(typed: unknown, pipelines: unknown[], scope: Scope): void {
  const known = new Set<string>();
  mapStrings(pipelines, (text) => referencesIn(text).map(({ written }) => known.add(written)));
  mapStrings(typed, (text, path) => {
    for (const { written } of referencesIn(text).filter((each) => !known.has(each.written)))
      scope.at(...path).error(`refers to ${written}, but a trial resolves only what the device's pipelines refer to.`);
  });
}

function refuseProblems({ problems }: Scope, scrub = (message: string): string => message): void {
  const lines = problems
    .filter(({ severity }) => severity === 'error')
    .map(({ line, message }) => `Line ${line ?? 1}: ${scrub(message.replace(`pipeline "${TYPED}": `, ''))}`);
  if (lines.length > 0) throw new UserError(lines.join('\n'));
}
