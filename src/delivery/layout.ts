// The delivery part of the config file: where each device's events go.
import type { z } from 'zod';
import { fingerprint } from '../json/digest.js';
import { printJson } from '../json/value.js';
import { globMatcher } from '../model/glob.js';
import { parse } from '../schema/parse.js';
import type { Scope } from '../schema/scope.js';
import { notKnown, textAt } from '../schema/spelling.js';
import { references, routeEntry, targetEntry } from './entries.js';
import { compileTarget, type Resolve } from '../targets/own-secrets.js';
import { pipelineEntry, Pipelines, type FileAccess } from '../transform/pipelines/pipelines.js';
import { inOrder, type Step } from '../transform/pipelines/processor.js';
import type { Branch, Route } from '../transform/event-route.js';
import type { Routing } from './routing.js';
import type { Rule } from '../transform/rule.js';
import type { Target, TargetSite } from '../targets/target.js';
import { TARGET_TYPES } from '../targets/index.js';

/** The file's sections as they were written. References in `targets` have been resolved. */
export interface DeliverySections {
  targets: unknown[];
  routes: unknown[];
  pipelines: unknown[];
}

/** The device whose delivery is wanted. */
export interface Sender {
  name: string;
  /** Of a replay, the live device, whose routes take its events too. */
  liveName?: string;
  /** Its name is then `device@tenant`. */
  tenant?: string;
  labels?: Record<string, string>;
  pipelines: unknown[];
  rules?: Rule[];
}

/** All that another thread needs to compile the same routing: for a device, or to one target. */
export interface Recipe {
  sections: DeliverySections;
  site: Omit<TargetSite, 'name'> & FileAccess;
  from: Sender | string;
}

type Section<Entry> = Map<string, { entry?: Entry; index: number; scope: Scope }>;

interface DeclaredRoute extends Route {
  /** Absent for one that is not in the file. */
  index?: number;
  /** Absent where it takes any. */
  devices?: (name: string) => boolean;
  tenants?: (name: string) => boolean;
  /** What it names, which includes targets that are switched off. */
  names: { pipelines: string[]; targets: string[] };
}

const DEFAULT_TARGET = { name: 'events', type: 'file' };

export class Layout {
  readonly #declared: Section<z.output<typeof targetEntry>>;
  readonly #declaredPipelines: Section<z.output<typeof pipelineEntry>>;
  readonly #pipelines: Pipelines;
  /** Those that are switched on. */
  readonly #targets = new Map<string, Target>();
  readonly #targetPipelines = new Map<string, Step | undefined>();
  /** Absent when the file has none. */
  readonly #routes?: DeclaredRoute[];
  readonly #isSound: boolean;

  /** `scope` is the whole file. */
  constructor(
    private readonly sections: DeliverySections,
    private readonly site: Recipe['site'],
    scope: Scope,
    resolve?: Resolve,
  ) {
    const { targets, routes, pipelines } = sections;
    this.#declared = sectionOf('target', targetEntry, targets.length > 0 ? targets : [DEFAULT_TARGET], scope);
    this.#declaredPipelines = sectionOf('pipeline', pipelineEntry, pipelines, scope);
    this.#pipelines = new Pipelines(this.#declaredPipelines, this.#checkDestination.bind(this), site);

    for (const [name, { entry, scope: here }] of this.#declared) {
      if (!entry?.status) continue;
      const { type, properties, raw } = entry;
      const target = compileTarget(TARGET_TYPES[type], properties, { ...site, name }, here.at('properties'), resolve);
      if (target) this.#targets.set(name, { ...target, isRaw: raw || target.isRaw });
      this.#targetPipelines.set(name, this.#chain(entry.pipelines, here));
    }
    if (routes.length > 0) this.#routes = this.#compileRoutes(sectionOf('route', routeEntry, routes, scope));
    // A target may be missing without an error, where its reference is left to the workers.
    this.#isSound = scope.errorCount === 0 && this.#targets.size === this.#targetPipelines.size;
  }

  /** The names of the targets that are switched on. */
  get targetNames(): string[] {
    return [...this.#targetPipelines.keys()];
  }

  targetNamed(name: string): Target | undefined {
    return this.#targets.get(name);
  }

  /** For events that belong to no device, and go to one target through its own pipelines. */
  routingTo(name: string): Routing | undefined {
    return this.#targets.has(name) ? this.#routing(name, [], undefined, [plainRoute(name, [name])]) : undefined;
  }

  /** `scope` is the device's own. */
  routingFor(sender: Sender, scope: Scope): Routing {
    const { name, liveName = name, tenant } = sender;
    const names = [name, liveName, tenant === undefined ? name : name.slice(0, -`@${tenant}`.length)];
    const takes = ({ devices, tenants }: DeclaredRoute): boolean =>
      (!devices || names.some(devices)) && (!tenants || (tenant !== undefined && tenants(tenant)));
    const own = parse(references, sender.pipelines, scope.at('pipelines')) ?? [];
    const routes = this.#routes?.filter(takes);
    const routing = this.#routing(
      sender,
      own,
      this.#chain(own, scope),
      routes ?? [plainRoute('default', this.targetNames)],
    );
    if (routing.targets.length === 0 && this.#isSound) {
      const lack = routes ? 'no route to a target that is switched on' : 'no target that is switched on';
      scope.error(`has ${lack}, so its events would be lost.`);
    }
    return routing;
  }

  #routing(from: Recipe['from'], own: string[], pipelines: Step | undefined, routes: DeclaredRoute[]): Routing {
    const reach = this.#reachOf(own, routes);
    const indexes = (section: Section<unknown>, names: Set<string>): number[] =>
      [...names].flatMap((name) => section.get(name)?.index ?? []).sort((a, b) => a - b);
    const uses = {
      targets: indexes(this.#declared, reach.targets),
      routes: routes.flatMap(({ index }) => index ?? []),
      pipelines: indexes(this.#declaredPipelines, reach.pipelines),
    };
    const targets = [...reach.targets].flatMap((name) => this.#targets.get(name) ?? []);
    const rawTargets = new Set(targets.filter(({ isRaw }) => isRaw).map(({ name }) => name));
    const rules = typeof from === 'string' || rawTargets.size === targets.length ? undefined : from.rules;
    if (!rules?.length && reach.pipelines.size === 0 && routes.every((route) => !route.if))
      return { targets, uses, digest: () => '' };

    let text: string | undefined;
    const part = (key: keyof DeliverySections): unknown[] =>
      uses[key].flatMap((index) => this.sections[key][index] ?? []);
    const sections = { targets: part('targets'), routes: part('routes'), pipelines: part('pipelines') };
    const recipe = (): string => (text ??= printJson({ sections, site: this.site, from } satisfies Recipe));
    const reachOf = ({ route, target }: Branch): string[] => {
      if (target !== undefined) return [...this.#reachOf([], [plainRoute(target, [target])]).targets];
      return [
        ...(route === undefined
          ? reach
          : this.#reachOf(
              [],
              routes.filter(({ name }) => name === route),
            )
        ).targets,
      ];
    };
    const targetPipelines = this.#targetPipelines;
    const ofTargets = targets.map(({ name }) => this.#declared.get(name)?.entry?.pipelines);
    return {
      targets,
      uses,
      flow: {
        rules,
        labels: typeof from === 'string' ? undefined : from.labels,
        rawTargets,
        pipelines,
        routes,
        targetPipelines,
        reachOf,
        recipe,
      },
      digest: () => fingerprint([rules, own, sections.routes, sections.pipelines, ofTargets]),
    };
  }

  /** A pipeline may send events to a target, whose own pipelines may do so again. */
  #reachOf(own: string[], routes: DeclaredRoute[]): { pipelines: Set<string>; targets: Set<string> } {
    const reach = this.#pipelines.reachOf([...own, ...routes.flatMap(({ names }) => names.pipelines)]);
    const targets = new Set([...routes.flatMap(({ names }) => names.targets), ...reach.targets]);
    for (const name of targets) {
      const { entry } = this.#declared.get(name) ?? {};
      const further = this.#pipelines.reachOf(entry?.status ? entry.pipelines : []);
      for (const pipeline of further.pipelines) reach.pipelines.add(pipeline);
      for (const target of further.targets) targets.add(target);
    }
    return { pipelines: reach.pipelines, targets };
  }

  #compileRoutes(section: Section<z.output<typeof routeEntry>>): DeclaredRoute[] {
    return [...section].flatMap(([name, { entry, index, scope }]) => {
      if (!entry?.status) return [];
      entry.targets.forEach((target, place) => this.#checkTarget(target, scope.at('targets', place)));
      if (entry.targets.length + entry.pipelines.length === 0) scope.at('targets').error('is missing.');
      return {
        name,
        index,
        names: entry,
        if: entry.if,
        devices: entry.devices.length > 0 ? globMatcher(entry.devices) : undefined,
        tenants: entry.tenants.length > 0 ? globMatcher(entry.tenants) : undefined,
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

  #checkDestination(name: string, scope: Scope): void {
    this.#checkTarget(name, scope);
    if (this.#declared.get(name)?.entry?.status === false) scope.error('is switched off, so the events would be lost.');
  }
}

function plainRoute(name: string, targets: string[]): DeclaredRoute {
  return { name, targets, names: { pipelines: [], targets } };
}

/** An entry with an error keeps its name, so that what refers to it is not reported too. */
function sectionOf<Entry>(kind: string, schema: z.ZodType<Entry>, written: unknown[], root: Scope): Section<Entry> {
  const section: Section<Entry> = new Map();
  for (const [index, item] of written.entries()) {
    const name = textAt(item, 'name');
    const scope = name ? root.at(`${kind}s`, index).about(kind, name) : root.at(`${kind}s`, index);
    const entry = parse(schema, item, scope);
    if (section.has(name)) scope.at('name').error(`is also the name of another ${kind}.`);
    else if (name) section.set(name, { entry, index, scope });
  }
  return section;
}
