// Takes a page of events through a device's pipelines and routes, to what each target should get.
import { messageOf } from '../model/failure.js';
import { sourceOf, type DeadLetter, type Load, type Routed } from './load.js';
import type { Condition } from './pipelines/condition.js';
import { Draft, ingestOf, type Origin } from './pipelines/draft.js';
import type { Step } from './pipelines/processor.js';
import type { Target } from './target.js';

export interface Route {
  name: string;
  if?: Condition;
  pipelines?: Step;
  targets: string[];
}

/** How one device's events reach their targets. */
export interface Routing {
  /** All that its events may reach. */
  targets: Target[];
  /** Absent where every target gets every event as it is. */
  flow?: Flow;
  /** The entries of the config that it is made of, by their places in their sections. */
  uses?: Record<'targets' | 'routes' | 'pipelines', number[]>;
}

export interface Flow {
  pipelines?: Step;
  routes: Route[];
  targetPipelines: Map<string, Step | undefined>;
  /** Events take only the route of this name. */
  onlyRoute?: string;
  /** What a thread compiles it from, as JSON. */
  recipe(): string;
}

/** A pure function of the events, so it can run in any thread. */
export function route(
  { targets, flow }: { targets: Pick<Target, 'name'>[]; flow?: Flow },
  load: Load,
  origin: Origin,
): Routed {
  if (!flow) return { loads: new Map(targets.map(({ name }) => [name, load])), deadLetters: [] };
  const loads = new Map(targets.map(({ name }) => [name, { events: [] as Buffer[], sources: [] as number[] }]));
  const deadLetters: DeadLetter[] = [];
  const ingest = ingestOf(origin);
  for (const [index, event] of load.events.entries()) {
    const source = sourceOf(load, index);
    const { copies, failures } = new Journey(flow, Draft.of(event, ingest));
    for (const { target, line } of copies) {
      loads.get(target)?.events.push(line);
      loads.get(target)?.sources.push(source);
    }
    for (const failure of failures) deadLetters.push({ source, event, stage: 'pipeline', ...failure });
  }
  return { loads, deadLetters };
}

/** Where one event ends up. A failure ends only the branch that it is on. */
class Journey {
  readonly copies: { target: string; line: Buffer }[] = [];
  readonly failures: Pick<DeadLetter, 'reason' | 'route' | 'target'>[] = [];
  /** The route that the event is on. */
  #route?: string;

  constructor(
    private readonly flow: Flow,
    draft: Draft,
  ) {
    if (!this.#survives(draft, flow.pipelines, [])) return;
    for (const each of flow.routes) {
      if (each.name !== (flow.onlyRoute ?? each.name)) continue;
      const copy = draft.copy();
      this.#route = each.name;
      if (!this.#matches(each, copy) || !this.#survives(copy, each.pipelines, [])) continue;
      for (const target of each.targets) this.#send(target, copy.copy(), []);
    }
  }

  #matches({ name, if: holds }: Route, draft: Draft): boolean {
    try {
      return holds?.(draft) ?? true;
    } catch (error) {
      this.failures.push({ reason: `route "${name}": ${messageOf(error)}`, route: name });
      return false;
    }
  }

  /** `passed` are the targets whose pipelines have had it. They do not run twice, so reroutes cannot loop. */
  #send(target: string, draft: Draft, passed: string[]): void {
    const pipelines = passed.includes(target) ? undefined : this.flow.targetPipelines.get(target);
    if (!this.#survives(draft, pipelines, [...passed, target])) return;
    const { line } = draft;
    const isRepeat = this.copies.some((copy) => copy.target === target && copy.line.equals(line));
    if (!isRepeat) this.copies.push({ target, line });
  }

  #survives(draft: Draft, pipelines: Step | undefined, passed: string[]): boolean {
    try {
      pipelines?.(draft);
    } catch (error) {
      this.failures.push({ reason: messageOf(error), route: this.#route, target: passed.at(-1) });
      draft.fate = 'dropped';
    }
    for (const rerouted of draft.rerouted) this.#send(rerouted.target, rerouted.draft, passed);
    return draft.fate !== 'dropped';
  }
}
