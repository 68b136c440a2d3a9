// Takes events through a device's rule, pipelines and routes, to what each target should get.
import { Lines, LinesBuilder } from '../json/lines.js';
import { JsonView } from '../json/view.js';
import type { Column, RunOptions } from '../kql/query.js';
import { sourceRow } from '../kql/transform.js';
import { messageOf } from '../model/failure.js';
import { EventRoute, type Branch, type Route, type RoutePlan } from './event-route.js';
import { Draft, ingestOf, type Origin } from './pipelines/draft.js';
import type { Step } from './pipelines/processor.js';
import type { Value } from './pipelines/value.js';
import { sourceOf, type EventList, type Routed } from './routed-events.js';
import { ruleFor, tablesOf, type Rule, type TableFlows } from './rule.js';

/** In place of a table: the way to the raw targets. No table has this name. */
const RAW = '';

export interface Flow {
  rules?: Rule[];
  labels?: Record<string, string>;
  /** The targets whose events skip the rules. */
  rawTargets?: Set<string>;
  pipelines?: Step;
  routes: Route[];
  targetPipelines: Map<string, Step | undefined>;
  /** The targets that an event may come to from a branch on, by its routes or by a reroute. */
  reachOf(branch: Branch): string[];
  /** What a thread compiles it from, as JSON. */
  recipe(): string;
}

/**
 * A pure function of the events, so it can run in any thread. An event that `list` gives a table is a dead letter,
 * and makes only that table's rows.
 */
export function route(flow: Flow | undefined, targets: string[], list: EventList, origin: Origin): Routed {
  const events = Lines.of(list.events);
  if (!flow) return { ...nothingUnsent(), lists: new Map(targets.map((name) => [name, { ...list, events }])) };
  const router = new Router(flow, targets, origin);
  events.eachAsText((text, start, end, nth) =>
    router.take(JsonView.within(text, start, end), sourceOf(list, nth), list.tables?.[nth]),
  );
  return router.finish();
}

function nothingUnsent(): Omit<Routed, 'lists'> {
  return { failed: [], filtered: 0, unrouted: 0, unsent: { filtered: [], unrouted: [] }, unconverted: {} };
}

/** The way of one table's rows, or of the events themselves. */
interface Way {
  table?: string;
  plan: RoutePlan;
  ingest: Value;
}

type Outcome = Pick<EventRoute, 'copies' | 'failures'>;

class Router {
  readonly #lists: Map<string, { lines: LinesBuilder; sources: number[]; tables: string[] }>;
  readonly #routed = nothingUnsent();
  /** Absent where a rule's rows are all that any target wants. */
  readonly #unshaped?: Way;
  readonly #shaped: (Way & TableFlows)[] = [];
  readonly #hasRule: boolean;
  readonly #options: RunOptions;
  /** These three are about the present event. Several flows may read the same column. */
  readonly #badColumns = new Set<string>();
  #isForAnyTarget = false;
  #isDropped = false;

  constructor(
    private readonly flow: Flow,
    private readonly targets: string[],
    origin: Origin,
  ) {
    this.#lists = new Map(targets.map((name) => [name, { lines: new LinesBuilder(), sources: [], tables: [] }]));
    const onUnconverted = ({ name, type }: Column): void => void this.#badColumns.add(`${name} (${type})`);
    this.#options = { now: origin.collectedAt, onUnconverted };
    const rule = ruleFor(origin.connector, flow.rules);
    const isRaw = (target: string): boolean => !rule || flow.rawTargets?.has(target) === true;
    const isShaped = (target: string): boolean => !isRaw(target);
    this.#hasRule = rule !== undefined;
    if (targets.some(isRaw))
      this.#unshaped = { table: rule && RAW, plan: planOf(flow, isRaw), ingest: ingestOf(origin, flow.labels) };
    if (rule && targets.some(isShaped)) {
      const plan = planOf(flow, isShaped);
      this.#shaped = tablesOf(rule).map((each) => ({
        ...each,
        plan,
        ingest: ingestOf(origin, flow.labels, each.table),
      }));
    }
  }

  take(event: JsonView, source: number, onlyTable?: string): void {
    this.#isForAnyTarget = this.#isDropped = false;
    if (this.#hasRule) this.#shape(event, source, onlyTable);
    else if (this.#unshaped) this.#add(this.#unshaped, this.#follow(this.#unshaped, event), source);
    if (this.#isForAnyTarget) return;
    const fate = this.#isDropped ? 'filtered' : 'unrouted';
    this.#routed[fate]++;
    this.#routed.unsent[fate].push(source);
  }

  finish(): Routed {
    const lists = Array.from(
      this.#lists,
      ([name, { lines, ...list }]) => [name, { ...list, events: lines.take() }] as const,
    );
    return { ...this.#routed, lists: new Map(lists) };
  }

  #shape(event: JsonView, source: number, onlyTable?: string): void {
    const raw = (onlyTable ?? RAW) === RAW ? this.#unshaped : undefined;
    const asItCame = raw && this.#follow(raw, event);
    if (raw) this.#add(raw, asItCame!, source);
    const ways = onlyTable === undefined ? this.#shaped : this.#shaped.filter(({ table }) => table === onlyTable);
    if (onlyTable !== undefined && !raw && ways.length === 0) {
      const reason = `the config no longer has ${onlyTable === RAW ? 'a raw target' : `a flow to the table ${onlyTable}`}`;
      for (const target of this.targets) this.#fail(source, target, onlyTable, reason);
    }

    const fields = sourceRow(event);
    let rowCount = 0;
    for (const way of ways) {
      const all: Outcome = { copies: [], failures: [] };
      const unknownTargets = new Set<string>();
      try {
        for (const row of way.rowsOf(fields, this.#options)) {
          const own = this.#follow(way, JsonView.of(row));
          all.copies.push(...own.copies);
          all.failures.push(...own.failures);
          for (const target of own.unknownTargets) unknownTargets.add(target);
          rowCount++;
        }
      } catch (error) {
        all.failures.push({ reason: `the transform for ${way.table} failed: ${messageOf(error)}` });
      }
      this.#add(way, all, source);
      for (const target of unknownTargets) {
        if (asItCame?.copies.some((copy) => copy.target === target)) continue;
        this.#fail(source, target, way.table, `a row was rerouted to "${target}", which takes only raw events`);
      }
    }
    if (ways.length > 0 && rowCount === 0) this.#isDropped = true;
    const { unconverted } = this.#routed;
    for (const column of this.#badColumns) unconverted[column] = (unconverted[column] ?? 0) + 1;
    if (this.#badColumns.size > 0) this.#badColumns.clear();
  }

  #follow({ plan, ingest }: Way, event: JsonView): EventRoute {
    const followed = new EventRoute(plan, new Draft(event, ingest));
    this.#isDropped ||= followed.isDropped;
    return followed;
  }

  /** A dead letter holds the whole event. So that a resend repeats nothing, its target gets no other row of it now. */
  #add({ table, plan }: Way, outcome: Outcome, source: number): void {
    const failed = outcome.failures.length > 0 ? this.#failedTargets(plan, outcome) : undefined;
    for (const [target, reason] of failed ?? []) this.#fail(source, target, table, reason);
    for (const { target, line } of outcome.copies) {
      const list = this.#lists.get(target);
      if (!list || failed?.has(target)) continue;
      this.#isForAnyTarget = true;
      list.lines.addText(line);
      list.sources.push(source);
      if (table) list.tables.push(table);
    }
  }

  /** Those that the failed branches lead to. One that only a reroute leads to is spared if it has its copy. */
  #failedTargets({ routes, takes }: RoutePlan, { copies, failures }: Outcome): Map<string, string> {
    const failed = new Map<string, string>();
    for (const failure of failures) {
      const onRoutes = routes.filter(({ name }) => name === (failure.route ?? name)).flatMap(({ targets }) => targets);
      const ahead = failure.target === undefined ? onRoutes : [failure.target];
      const reach = this.flow.reachOf(failure).filter((target) => takes(target) && this.#lists.has(target));
      const lacking = reach.filter(
        (target) => ahead.includes(target) || copies.every((copy) => copy.target !== target),
      );
      for (const target of lacking.length > 0 ? lacking : reach)
        if (!failed.has(target)) failed.set(target, failure.reason);
    }
    return failed;
  }

  #fail(source: number, target: string, table: string | undefined, reason: string): void {
    this.#isForAnyTarget = true;
    this.#routed.failed.push({ source, target, table, reason });
  }
}

/** The part of a flow that leads to the targets that `takes` is true of. */
function planOf({ pipelines, routes, targetPipelines }: Flow, takes: RoutePlan['takes']): RoutePlan {
  const own = routes
    .filter(({ targets }) => targets.length === 0 || targets.some(takes))
    .map((each) => ({ ...each, targets: each.targets.filter(takes) }));
  return { pipelines, routes: own, targetPipelines, takes };
}
