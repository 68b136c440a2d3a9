// Startup steps. Each is a grant whose token is what the step extracted, so the token source keeps and renews them.
import { MEGABYTE } from '../../../http/client.js';
import type { Grant, HttpContext, Issued, Token } from '../../../http/context.js';
import { parseJson, printJson, textOf, type JsonObject } from '../../../json/value.js';
import { Failure } from '../../../model/failure.js';
import { isSecretName } from '../../../model/secrets.js';
import { SECOND } from '../../../model/window.js';
import { folded } from '../../../schema/spelling.js';
import type { StepBlock } from '../definition/properties.js';
import { OAUTH_STEP, type StepOrder } from '../definition/step-order.js';
import { valuesUnder, type Values } from '../definition/template.js';
import { extract, failureAt, type Api } from './call.js';

/** Results are kept in Temporal, whose payloads are limited. */
const MAX_BYTES = MEGABYTE;
/** An extracted text this long may be a token, whatever it is called. */
const TOKEN_LENGTH = 12;

/** Servers end a login with either. */
const REFUSALS = [401, 403];

interface Outcome {
  version: 1;
  ranAt: number;
  fields: JsonObject;
}

/** The results of some steps, as they were when a request was made from them. */
export interface StepResults {
  values: Values;
  tokens: Map<string, Token>;
}

export class Steps {
  readonly #grants = new Map<string, Grant>();
  /** The steps whose kept result has been checked for being older than this process. */
  readonly #started = new Set<string>();

  constructor(
    private readonly api: Api,
    readonly order: StepOrder,
  ) {
    const { endpoint, ...shared } = api;
    if (endpoint.auth?.grant) this.#grants.set(OAUTH_STEP, endpoint.auth.grant);
    for (const [name, block] of order.blocks) {
      const earlier = order.before(name).map((other) => order.blocks.get(other));
      const credential = [shared, endpoint.auth?.secrets, endpoint.auth?.grant?.credential, earlier, block];
      this.#grants.set(name, { credential, issue: (context) => this.#issue(block, context) });
    }
  }

  /** Runs `work` with the results of the steps. After a refusal they are renewed, and it runs again. */
  async *using<Item>(
    names: string[],
    context: HttpContext,
    work: (values: Values) => AsyncIterable<Item>,
  ): AsyncGenerator<Item> {
    let results = await this.results(names, context);
    for (let isRenewed = false; ; isRenewed = true) {
      try {
        for await (const item of work(results.values)) {
          isRenewed = false;
          yield item;
        }
        return;
      } catch (error) {
        if (isRenewed || !this.#mayHelp(names, error, REFUSALS)) throw error;
        results = await this.results(names, context, results);
      }
    }
  }

  /** Like `using`, for one request. `statuses` are the answers that lead to a renewal. */
  async once<Result>(
    names: string[],
    context: HttpContext,
    work: (values: Values) => Promise<Result>,
    statuses = REFUSALS,
  ): Promise<Result> {
    const results = await this.results(names, context);
    try {
      return await work(results.values);
    } catch (error) {
      if (!this.#mayHelp(names, error, statuses)) throw error;
      return work((await this.results(names, context, results)).values);
    }
  }

  /** `names` come in the order in which they must run. */
  async results(names: string[], context: HttpContext, refused?: StepResults): Promise<StepResults> {
    const results: StepResults = { values: {}, tokens: new Map() };
    for (const name of names) {
      const token = await this.#token(
        name,
        context,
        this.#renewsOnRefusal(name) ? refused?.tokens.get(name) : undefined,
      );
      const fields = name === OAUTH_STEP ? { token: token.value } : outcomeOf(token).fields;
      context.secrets.addAcquired(...secretsIn(fields));
      results.tokens.set(name, token);
      Object.assign(results.values, valuesUnder(`steps.${name}`, fields));
    }
    return results;
  }

  /** A kept result outlives its worker, but people expect a restart to look things up again. */
  async #token(name: string, context: HttpContext, refused?: Token): Promise<Token> {
    const grant = this.#grants.get(name)!;
    const token = await context.tokens.get(grant, context, refused);
    const isOld = name !== OAUTH_STEP && !this.#started.has(name) && outcomeOf(token).ranAt < performance.timeOrigin;
    const current = isOld ? await context.tokens.get(grant, context, token) : token;
    this.#started.add(name);
    return current;
  }

  #renewsOnRefusal(name: string): boolean {
    return this.order.blocks.get(name)?.RefreshOn.includes('Unauthorized') ?? true;
  }

  #mayHelp(names: string[], error: unknown, statuses: number[]): boolean {
    const isRefusal =
      error instanceof Failure && error.traits.kind !== 'throttled' && statuses.includes(error.traits.status ?? 0);
    return isRefusal && names.some((name) => this.#renewsOnRefusal(name));
  }

  async #issue(block: StepBlock, context: HttpContext): Promise<Issued> {
    try {
      // Servers answer a nonce that was spent before with any of these.
      const earlier = this.order.before(folded(block.Name));
      const fields = await this.once(
        earlier,
        context,
        (values) => extract(this.api, block, values, context),
        [400, 401, 403],
      );
      const value = printJson({ version: 1, ranAt: Date.now(), fields } satisfies Outcome);
      if (value.length <= MAX_BYTES) return { value, lifetimeMs: lifetimeOf(block, fields) };
      const message = `It extracts more than the limit of ${MAX_BYTES / MEGABYTE} MB. Make it a Chain step.`;
      throw new Failure(message, { kind: 'config', summary: 'a step extracts too much' });
    } catch (error) {
      throw failureAt(`Step "${block.Name}" failed`, asSignIn(error));
    }
  }
}

function outcomeOf(token: Token): Outcome {
  return parseJson(token.value) as Outcome;
}

function secretsIn(fields: JsonObject): string[] {
  return Object.entries(fields).flatMap(([name, value]) =>
    isSecretName(name) || (typeof value === 'string' && value.length >= TOKEN_LENGTH) ? textOf(value) : [],
  );
}

function lifetimeOf({ RefreshInterval = Infinity, RefreshOn }: StepBlock, fields: JsonObject): number | undefined {
  const stated = RefreshOn.includes('Expiry') ? Number(textOf(fields.expires_in) || NaN) * SECOND : NaN;
  const lifetime = Math.min(RefreshInterval, stated >= 0 ? stated : Infinity);
  return Number.isFinite(lifetime) ? lifetime : undefined;
}

/** A step's refusal says nothing about the page that was wanted, and must not set off a renewal of its own. */
function asSignIn(error: unknown): unknown {
  if (!(error instanceof Failure)) return error;
  const { refused: _, status: __, ...traits } = error.traits;
  return new Failure(
    error.message,
    traits.retryable || traits.kind === 'network' ? traits : { ...traits, kind: 'credential' },
  );
}
