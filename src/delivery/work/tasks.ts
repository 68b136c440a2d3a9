// The work on a page, as a thread of the pool does it: pure functions of the page's bytes.
import { move, transferableSymbol, valueSymbol } from 'piscina';
import { buffersOf, Lines, type SentLines } from '../../json/lines.js';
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

type SentList = Omit<EventList, 'events'> & { events: SentLines };

export interface RouteTask {
  recipe: string;
  targets: string[];
  records: (SentList & { origin: Origin })[];
}

export interface RouteResult extends Omit<Routed, 'lists'> {
  lists: Map<string, SentList>;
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

/** The pool answers with the `RouteResult` of each record, and moves their events rather than copy them. */
export function routeLines({ recipe, targets, records }: RouteTask): unknown {
  const results = records.map(({ origin, events, tables }) =>
    route(flowOf(recipe), targets, { events: Lines.received(events), tables }, origin),
  );
  const moved = buffersOf(results.flatMap(({ lists }) => Array.from(lists.values(), ({ events }) => events)));
  return move({ [valueSymbol]: results satisfies RouteResult[], [transferableSymbol]: moved } as never);
}

export function keyLines({ lines, rule, prefix }: KeyTask): Int32Array {
  return keysOf(Lines.received(lines), { ...rule, paths: rule.paths.map((text) => new JsonPath(text)) }, prefix).words;
}
