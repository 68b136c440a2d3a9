// The delivery part of the config file: where each device's events go.
import type { z } from 'zod';
import { textOf } from '../json/value.js';
import { parse } from '../schema/parse.js';
import type { Scope } from '../schema/scope.js';
import { lookUp, notKnown } from '../schema/spelling.js';
import { references, routeEntry, targetEntry } from './entries.js';
import { pipelineEntry, Pipelines } from './pipelines/pipelines.js';
import { inOrder, type Step } from './pipelines/processor.js';
import type { Route, Routing } from './routing.js';
import type { Target, TargetSite } from './target.js';
import { TARGET_TYPES } from './targets/index.js';

/** The file's sections as they were written. References in `targets` have been resolved. */
export interface DeliverySections {
  targets: unknown[];
  routes: unknown[];
  pipelines: unknown[];
}

/** The device whose delivery is wanted, and its place in the file. */
export interface Sender {
  name: string;
  /** Of a replay, the live device, whose routes take its events too. */
  subject?: string;
  pipelines: unknown[];
  scope: Scope;
}

type Section<Entry> = Map<string, { entry?: Entry; scope: Scope }>;

const DEFAULT_TARGET = { name: 'events', type: 'file' };

export class Layout {
  readonly #declared: Section<z.output<typeof targetEntry>>;
  readonly #pipelines: Pipelines;
  /** Those that are switched on. */
  readonly #targets = new Map<string, Target>();
  readonly #targetPipelines = new Map<string, Step | undefined>();
  /** Absent when the file has none. */
  readonly #routes?: (Route & { devices: RegExp[] })[];
  /** The targets that some pipeline reroutes to. */
  readonly #destinations = new Set<string>();
  readonly #isSound: boolean;

  /** `scope` is the whole file. */
  constructor({ targets, routes, pipelines }: DeliverySections, site: Omit<TargetSite, 'name'>, scope: Scope) {
    this.#declared = sectionOf('target', targetEntry, targets.length > 0 ? targets : [DEFAULT_TARGET], scope);
    this.#pipelines = new Pipelines(sectionOf('pipeline', pipelineEntry, pipelines, scope), (name, here) =>
      this.#destination(name, here),
    );
    for (const [name, { entry, scope: here }] of this.#declared) {
      if (!entry?.status) continue;
      const target = TARGET_TYPES[entry.type].compile(entry.properties, { ...site, name }, here.at('properties'));
      if (target) this.#targets.set(name, target);
      this.#targetPipelines.set(name, this.#chain(entry.pipelines, here));
    }
    if (routes.length > 0) this.#routes = this.#compileRoutes(sectionOf('route', routeEntry, routes, scope));
    // A target may be missing without an error, where its reference is left to the workers.
    this.#isSound = scope.errorCount === 0 && this.#targets.size === this.#targetPipelines.size;
  }

  /** The names of the targets that are switched on. */
  get targetNames(): string[] {
    return [...this.#targets.keys()];
  }

  targetNamed(name: string): Target | undefined {
    return this.#targets.get(name);
  }

  /** For events that belong to no device, and go to one target through its own pipelines. */
  routingTo(name: string): Routing | undefined {
    return this.#targets.has(name) ? this.#routing(undefined, [{ name, targets: [name] }]) : undefined;
  }

  routingFor({ name, subject = name, pipelines, scope }: Sender): Routing {
    const own = this.#chain(parse(references, pipelines, scope.at('pipelines')) ?? [], scope);
    const routes = this.#routes?.filter(({ devices }) => devices.some((each) => each.test(name) || each.test(subject)));
    const routing = this.#routing(own, routes ?? [{ name: 'default', targets: this.targetNames }]);
    if (routing.targets.length === 0 && this.#isSound) {
      const lack = routes ? 'no route to a target that is switched on' : 'no target that is switched on';
      scope.error(`has ${lack}, so its events would be lost.`);
    }
    return routing;
  }

  #routing(pipelines: Step | undefined, routes: Route[]): Routing {
    const named = routes.flatMap((route) => route.targets);
    const steps = [
      pipelines,
      ...routes.map((route) => route.pipelines),
      ...named.map((name) => this.#targetPipelines.get(name)),
    ];
    const hasPipelines = steps.some(Boolean);
    const reached = new Set([...named, ...(hasPipelines ? this.#destinations : [])]);
    const targets = [...this.#targets.values()].filter(({ name }) => reached.has(name));
    const isPlain = !hasPipelines && routes.every((route) => !route.if);
    return isPlain ? { targets } : { targets, flow: { pipelines, routes, targetPipelines: this.#targetPipelines } };
  }

  #compileRoutes(section: Section<z.output<typeof routeEntry>>): (Route & { devices: RegExp[] })[] {
    return [...section].flatMap(([name, { entry, scope }]) => {
      if (!entry?.status) return [];
      entry.targets.forEach((target, index) => this.#checkTarget(target, scope.at('targets', index)));
      if (entry.targets.length + entry.pipelines.length === 0) scope.at('targets').error('is missing.');
      return {
        name,
        if: entry.if,
        devices: (entry.devices.length > 0 ? entry.devices : ['*']).map(wildcard),
        pipelines: this.#chain(entry.pipelines, scope),
        targets: entry.targets.filter((target) => this.#targets.has(target)),
      };
    });
  }

  #chain(names: string[], scope: Scope): Step | undefined {
    const steps = names.map((name, index) => this.#pipelines.pipeline(name, scope.at('pipelines', index)));
    return steps.length > 0 ? inOrder(steps) : undefined;
  }

  #checkTarget(name: string, scope: Scope): void {
    if (!this.#declared.has(name)) scope.error(notKnown(name, [...this.#declared.keys()]));
  }

  #destination(name: string, scope: Scope): string {
    this.#checkTarget(name, scope);
    if (this.#declared.get(name)?.entry?.status === false) scope.error('is switched off, so the events would be lost.');
    this.#destinations.add(name);
    return name;
  }
}

/** An entry with an error keeps its name, so that what refers to it is not reported too. */
function sectionOf<Entry>(kind: string, schema: z.ZodType<Entry>, written: unknown[], root: Scope): Section<Entry> {
  const section: Section<Entry> = new Map();
  for (const [index, item] of written.entries()) {
    const name = textOf(lookUp(item, 'name') ?? '').trim();
    const scope = name ? root.at(`${kind}s`, index).about(kind, name) : root.at(`${kind}s`, index);
    const entry = parse(schema, item, scope);
    if (section.has(name)) scope.at('name').error(`is also the name of another ${kind}.`);
    else if (name) section.set(name, { entry, scope });
  }
  return section;
}

function wildcard(pattern: string): RegExp {
  return new RegExp(`^${pattern.replace(/[\\^$.+?()[\]{}|]/g, '\\$&').replaceAll('*', '.*')}$`, 's');
}
