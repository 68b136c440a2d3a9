// The work on a page, as a thread of the pool does it: pure functions of the page's bytes.
import { Lines, type SentLines } from '../../json/lines.js';
import { JsonPath } from '../../json/path.js';
import { parseJson } from '../../json/value.js';
import { Scope } from '../../schema/scope.js';
import { keysOf } from '../../store/keys/event-keys.js';
import type { KeyRule } from '../../store/keys/spaces.js';
import type { Origin } from '../../transform/pipelines/draft.js';
import type { EventList, Routed } from '../../transform/routed-events.js';
import { route, type Flow } from '../../transform/router.js';
import { Layout, type Recipe } from '../layout.js';

const MOST_FLOWS = 200;

export interface RouteTask {
  recipe: string;
  targets: string[];
  lines: SentLines;
  tables?: EventList['tables'];
  origin: Origin;
}

export interface RouteResult extends Omit<Routed, 'lists'> {
  lists: (Omit<EventList, 'events'> & { target: string; lines: SentLines })[];
}

export interface KeyTask {
  lines: SentLines;
  rule: KeyRule;
  prefix: string;
}

const flows = new Map<string, Flow>();

function flowOf(recipe: string): Flow {
  if (flows.size > MOST_FLOWS) flows.clear();
  if (!flows.has(recipe)) {
    const { sections, site, from } = parseJson(recipe) as Recipe;
    // Its problems were reported when the config was compiled.
    const layout = new Layout(sections, site, Scope.root());
    flows.set(
      recipe,
      (typeof from === 'string' ? layout.routingTo(from) : layout.routingFor(from, Scope.root()))!.flow!,
    );
  }
  return flows.get(recipe)!;
}

export function routeLines({ recipe, targets, lines, tables, origin }: RouteTask): RouteResult {
  const { lists, ...rest } = route(flowOf(recipe), targets, { events: Lines.received(lines), tables }, origin);
  return {
    ...rest,
    lists: Array.from(lists, ([target, { events, ...list }]) => ({ ...list, target, lines: events })),
  };
}

export function keyLines({ lines, rule, prefix }: KeyTask): Int32Array {
  return keysOf(Lines.received(lines), { ...rule, paths: rule.paths.map((text) => new JsonPath(text)) }, prefix).words;
}
