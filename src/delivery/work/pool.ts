// Keeps the work on a page off the thread that heartbeats. Pipelines always run in the pool, since any may take long.
import { MEGABYTE } from '../../http/client.js';
import { buffersOf, bytesOf, Lines } from '../../json/lines.js';
import type { Events } from '../../model/page.js';
import { SECOND } from '../../model/window.js';
import { keysOf, type CompiledRule } from '../../store/keys/event-keys.js';
import { KeyList } from '../../store/keys/key-list.js';
import type { Origin } from '../../transform/pipelines/draft.js';
import type { EventList, Routed } from '../../transform/routed-events.js';
import { route } from '../../transform/router.js';
import type { Routing } from '../routing.js';
import type { KeyTask, RouteResult, RouteTask } from './tasks.js';
import { Threads, tookTooLong } from './threads.js';

const TIME_LIMIT_MS = 30 * SECOND;
const EVENTS_IN_A_TASK = 5000;
/** Hashing this much takes less time than a thread takes to start. */
const INLINE_KEY_BYTES = MEGABYTE;

export interface Unrouted extends EventList {
  origin: Origin;
}

const threads = new Threads(new URL('tasks.js', import.meta.url));

async function run<Result>(
  name: string,
  task: object,
  moved: Lines[],
  what: string,
  stop: AbortSignal,
): Promise<Result> {
  const end = new AbortController();
  const onStop = (): void => end.abort(stop.reason);
  let timer: NodeJS.Timeout | undefined;
  try {
    return await threads.run(name, task, buffersOf(moved), what, () => {
      stop.throwIfAborted();
      stop.addEventListener('abort', onStop);
      timer = setTimeout(() => end.abort(tookTooLong(what, TIME_LIMIT_MS)), TIME_LIMIT_MS);
      return end.signal;
    });
  } finally {
    clearTimeout(timer);
    stop.removeEventListener('abort', onStop);
  }
}

/** A thread takes some tenths of a second to load, which the first page need not wait for. */
export function startThread(): void {
  const task: KeyTask = { lines: Lines.of([]), rule: { paths: [] }, prefix: '' };
  run('keyLines', task, [], 'Starting', new AbortController().signal).catch(() => {});
}

/** Resolves with what each of `records` becomes. */
export async function routeInPool(
  { targets, flow }: Routing,
  records: Unrouted[],
  stop: AbortSignal,
): Promise<Routed[]> {
  const names = targets.map(({ name }) => name);
  if (!flow) return records.map(({ origin, ...list }) => route(flow, names, list, origin));
  const sent = records.map((record) => ({ ...record, events: Lines.of(record.events).copy() }));
  const task: RouteTask = { recipe: flow.recipe(), targets: names, records: sent };
  const moved = sent.map(({ events }) => events);
  const results = await run<RouteResult[]>('routeLines', task, moved, 'The pipelines and routes for one page', stop);
  // Taken out, since a result lives on until a full collection, and its bytes would bring on one after another.
  return results.splice(0).map(({ lists, ...rest }) => {
    const own = Array.from(
      lists,
      ([target, list]) => [target, { ...list, events: Lines.received(list.events) }] as const,
    );
    return { ...rest, lists: new Map(own) };
  });
}

export async function keysInPool(
  events: Events,
  rule: CompiledRule,
  prefix: string,
  stop: AbortSignal,
): Promise<KeyList> {
  const isSmall = events.length <= EVENTS_IN_A_TASK && bytesOf(events) <= INLINE_KEY_BYTES;
  if (isSmall && rule.paths.every(({ isLinear }) => isLinear)) return keysOf(events, rule, prefix);
  const [lines, keys] = [Lines.of(events), [] as KeyList[]];
  for (let start = 0; start < events.length; start += EVENTS_IN_A_TASK) {
    const some = lines.copy(start, start + EVENTS_IN_A_TASK);
    const task: KeyTask = { lines: some, rule: { ...rule, paths: rule.paths.map(({ text }) => text) }, prefix };
    keys.push(new KeyList(await run<Int32Array>('keyLines', task, [some], 'The dedupe keys of one page', stop)));
  }
  return KeyList.concat(keys);
}
