// What one target gets of one record of the log.
import { Lines } from '../json/lines.js';
import type { RecordBody } from '../store/bodies.js';
import type { LogRecord } from '../store/record.js';
import { sourceOf, type FailedEvent, type EventList, type Routed } from '../transform/routed-events.js';
import type { Routing, StreamConfig } from './routing.js';
import { RouteQueue } from './work/route-queue.js';

export interface Share {
  record: LogRecord;
  body: RecordBody;
  list: EventList<Lines>;
  failed: FailedEvent[];
  /** Absent where no rule, pipeline or route has run. */
  routed?: Omit<Routed, 'lists' | 'failed'>;
  /** Absent likewise. The targets that get a row or a dead letter of an event. */
  reachOf?(source: number, table?: string): string[];
  /** Why the record cannot be read. Its share is then empty. */
  damage?: string;
  /** Of dead letters: when each event happened, as far as that was known. */
  times?: (number | undefined)[];
  /** Of dead letters: a name for each, which stays when those before it are closed. */
  names?: string[];
}

/** The readers of one stream route each record once between them, for as long as the log has it in memory. */
const routedBodies = new WeakMap<RecordBody, { routing: Routing; routed: Promise<Routed> }>();
const queues = new WeakMap<StreamConfig, RouteQueue>();

/** With `tables`, each event makes only the rows of its table. */
export async function shareOf(
  { record, body, tables }: Pick<Share, 'record' | 'body'> & Pick<EventList, 'tables'>,
  config: StreamConfig,
  target: string,
  signal: AbortSignal,
): Promise<Share> {
  const { device, tenant, connector, routing } = config;
  const { events } = body;
  if (!routing.flow) return { record, body, list: { events }, failed: [] };
  if (routedBodies.get(body)?.routing !== routing) {
    const window = { from: record.since, to: record.until };
    const origin = { device, tenant, connector, window, collectedAt: record.collectedAt };
    if (queues.get(config)?.signal !== signal) queues.set(config, new RouteQueue(routing, signal));
    const routed = queues.get(config)!.route({ events, tables, origin });
    routedBodies.set(body, { routing, routed });
    routed.catch(() => routedBodies.delete(body));
  }
  const { lists, failed, ...routed } = await routedBodies.get(body)!.routed;
  let reach: Map<string, Set<string>> | undefined;
  const reachOf = (source: number, table?: string): string[] => [
    ...((reach ??= reachIn(lists, failed)).get(keyOf(source, table)) ?? []),
  ];
  const own = failed
    .filter((each) => each.target === target)
    .map((each) => {
      const reached = reachOf(each.source, each.table);
      return reached[0] === target ? { ...each, reached } : each;
    });
  return { record, body, list: lists.get(target)!, failed: own, routed, reachOf };
}

function keyOf(source: number, table = ''): string {
  return `${source} ${table}`;
}

/** For each event and table. The targets that it has failed for come first. */
function reachIn(lists: Routed['lists'], failed: FailedEvent[]): Map<string, Set<string>> {
  const reach = new Map<string, Set<string>>();
  const add = (key: string, target: string): unknown =>
    reach.get(key)?.add(target) ?? reach.set(key, new Set([target]));
  for (const { source, table, target } of failed) add(keyOf(source, table), target);
  for (const [target, list] of lists)
    for (const row of list.events.keys()) add(keyOf(sourceOf(list, row), list.tables?.[row]), target);
  return reach;
}

export function damagedShare(record: LogRecord, damage: string): Share {
  const events = Lines.of([]);
  return { record, body: { events, place: '' }, list: { events }, failed: [], damage };
}
