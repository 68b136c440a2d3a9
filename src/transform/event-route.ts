// Where one event, or one row of a rule, ends up. A failure ends only the branch that it is on.
import type { ByteText } from '../json/byte-text.js';
import { messageOf } from '../model/failure.js';
import type { Condition } from './pipelines/condition.js';
import type { Draft } from './pipelines/draft.js';
import type { Step } from './pipelines/processor.js';

export interface Route {
  name: string;
  if?: Condition;
  pipelines?: Step;
  targets: string[];
}

export interface RoutePlan {
  pipelines?: Step;
  routes: Route[];
  targetPipelines: Map<string, Step | undefined>;
  /** A target takes either a rule's rows or raw events. */
  takes: (target: string) => boolean;
}

/** In the pipelines of this target, or else on this route, or else before any route. */
export interface Branch {
  route?: string;
  target?: string;
}

const NO_TARGETS: readonly string[] = [];

export class EventRoute {
  readonly copies: { target: string; line: ByteText }[] = [];
  readonly failures: (Branch & { reason: string })[] = [];
  /** The targets that it was rerouted to, and that do not take its kind. */
  readonly unknownTargets: string[] = [];
  /** A processor has dropped it, on one branch at least. */
  isDropped = false;
  /** The route that the event is on. */
  #route?: string;

  constructor(
    private readonly plan: RoutePlan,
    draft: Draft,
  ) {
    if (plan.pipelines && !this.#survives(draft, plan.pipelines, NO_TARGETS)) return;
    for (const each of plan.routes) {
      this.#route = each.name;
      if (!this.#matches(each, draft)) continue;
      const own = each.pipelines ? draft.copy() : draft;
      if (each.pipelines && !this.#survives(own, each.pipelines, NO_TARGETS)) continue;
      for (const target of each.targets) this.#send(target, own, NO_TARGETS);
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
  #send(target: string, given: Draft, passed: readonly string[]): void {
    const pipelines = passed.includes(target) ? undefined : this.plan.targetPipelines.get(target);
    const draft = pipelines ? given.copy() : given;
    if (pipelines && !this.#survives(draft, pipelines, [...passed, target])) return;
    const { line } = draft;
    for (const copy of this.copies) if (copy.target === target && copy.line === line) return;
    this.copies.push({ target, line });
  }

  #survives(draft: Draft, pipelines: Step, passed: readonly string[]): boolean {
    try {
      pipelines(draft);
    } catch (error) {
      this.failures.push({ reason: messageOf(error), route: this.#route, target: passed.at(-1) });
      draft.fate = 'dropped';
    }
    for (const { target, draft: copy } of draft.rerouted) {
      if (this.plan.takes(target)) this.#send(target, copy, passed);
      else this.unknownTargets.push(target);
    }
    if (draft.fate === 'dropped') this.isDropped = true;
    return draft.fate !== 'dropped';
  }
}
