// Which startup steps a request needs, and in which order they run. Steps go by their folded names.
import type { Scope } from '../../../schema/scope.js';
import { folded, notKnown } from '../../../schema/spelling.js';
import type { Properties, StepBlock } from './properties.js';
import { referencesIn, valuesUnder } from './template.js';

/** The step that an OAuth2 `Auth` block stands for. */
export const OAUTH_STEP = '__auth';

export class StepOrder {
  readonly blocks = new Map<string, StepBlock>();
  /** The step that gives each reference, such as `steps.login.token`, its value. */
  readonly givers = new Map<string, string>();
  readonly #needs = new Map<string, string[]>();
  /** The steps that every request needs: those of the defaults, and those that run only for their effect. */
  readonly #always: string[];

  constructor({ Steps, Auth, DefaultHeaders, DefaultQueryParams, Endpoints }: Properties, scope: Scope) {
    if (Auth.Type.startsWith('OAuth2')) this.#add(OAUTH_STEP, { token: true });
    for (const [index, block] of Steps.entries()) {
      if (this.#needs.has(folded(block.Name)))
        scope.at('Steps', index, 'Name').error('is also the name of another step.');
      this.blocks.set(folded(block.Name), block);
      this.#add(folded(block.Name), block.Extract);
    }
    for (const [index, block] of Steps.entries()) {
      const named = block.DependsOn.filter((name) => {
        if (this.#needs.has(folded(name))) return true;
        return scope.at('Steps', index, 'DependsOn').error(
          notKnown(
            name,
            Steps.map(({ Name }) => Name),
          ),
        );
      });
      this.#needs.set(folded(block.Name), [
        ...named.map(folded),
        ...this.#namedIn([block.Path, block.Headers, block.Body]),
      ]);
    }
    this.#reportCycle(scope);

    // The steps behind the defaults sign in, so every other step comes after them.
    const signIn = this.withDependencies(this.#namedIn([DefaultHeaders, DefaultQueryParams]));
    const fanOuts = Endpoints.map(({ FanOut }) => `[${FanOut}]`);
    const used = new Set([...[...this.#needs.values()].flat(), ...this.#namedIn([Endpoints, fanOuts])]);
    this.#always = [...signIn, ...[...this.blocks.keys()].filter((name) => !used.has(name))];
    for (const name of this.blocks.keys()) if (!signIn.includes(name)) this.#needs.get(name)!.push(...signIn);
  }

  get all(): string[] {
    return this.withDependencies([...this.#needs.keys()]);
  }

  /** The steps to run before requests with these templates. */
  neededBy(templates: unknown): string[] {
    return this.withDependencies([...this.#always, ...this.#namedIn(templates)]);
  }

  before(name: string): string[] {
    return this.withDependencies([name]).slice(0, -1);
  }

  /** The steps, each after all that it needs. */
  withDependencies(names: string[]): string[] {
    const visited = new Set<string>();
    const visit = (name: string): string[] => {
      if (visited.has(name)) return [];
      visited.add(name);
      return [...this.#needs.get(name)!.flatMap(visit), name];
    };
    return names.flatMap(visit);
  }

  #add(name: string, fields: Record<string, unknown>): void {
    this.#needs.set(name, []);
    for (const reference of Object.keys(valuesUnder(`steps.${name}`, fields))) this.givers.set(reference, name);
  }

  #namedIn(templates: unknown): string[] {
    return referencesIn(templates).flatMap((reference) => this.givers.get(reference) ?? []);
  }

  #reportCycle(scope: Scope): void {
    const names = [...this.blocks.keys()];
    const leadsTo = (from: string, to: string): boolean => this.withDependencies(this.#needs.get(from)!).includes(to);
    const first = names.find((name) => leadsTo(name, name));
    if (first === undefined) return;
    const circle = names.filter((name) => leadsTo(first, name) && leadsTo(name, first));
    const listed = circle.map((name) => `"${this.blocks.get(name)!.Name}"`).join(', ');
    scope
      .at('Steps', names.indexOf(first))
      .error(`is in a cycle, so it can never run first: ${listed}. Remove a DependsOn or a [steps.…] reference.`);
  }
}
