// Calls into the operator's code. Whatever goes wrong there becomes a failure that names the hook and its place.
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../model/failure.js';
import { MINUTE, SECOND } from '../../model/window.js';
import { describeDuration } from '../../model/wording.js';
import type { ConnectorDefinition, ReadSpec } from './definition.js';
import type { Dialect } from './dialect.js';

export const REQUIRED_HOOKS = ['buildArgs', 'extractRecords', 'hasNextPage', 'nextPageState'] as const;
export const OPTIONAL_HOOKS = ['ping', 'invokeApi', 'evaluate', 'evaluateTupleStream', 'batchesForCustom'] as const;

type RequiredHook = (typeof REQUIRED_HOOKS)[number];
type OptionalHook = (typeof OPTIONAL_HOOKS)[number];
type Hook = RequiredHook | OptionalHook;
type Arguments<Name extends Hook> = Parameters<NonNullable<ConnectorDefinition[Name]>>;

const LONGEST_HOOK_MS = 10 * MINUTE;
/** A little more than a request in flight gets. */
const STOP_GRACE_MS = 3 * SECOND;

export class Hooks {
  constructor(
    private readonly definition: ConnectorDefinition,
    private readonly file: string,
    private readonly dialect: Dialect,
  ) {}

  has(hook: OptionalHook): boolean {
    return this.definition[hook] !== undefined;
  }

  call<Name extends RequiredHook>(hook: Name, ...args: Arguments<Name>): unknown {
    const result = this.#invoke(hook, args);
    if (!(result instanceof Promise)) return result;
    // Its rejection would end the whole worker.
    result.catch(() => {});
    throw this.failure(hook, 'returned a promise. It must not be async: do what takes time in invokeApi.');
  }

  /** A hook that never settles must neither stall its connector unseen, nor hold up a stop. */
  async wait<Name extends OptionalHook>(hook: Name, stop: AbortSignal, ...args: Arguments<Name>): Promise<unknown> {
    const settled = new AbortController();
    const deadline = async (): Promise<never> => {
      await sleep(LONGEST_HOOK_MS, undefined, { signal: AbortSignal.any([stop, settled.signal]) }).catch(() =>
        sleep(STOP_GRACE_MS, undefined, { signal: settled.signal }),
      );
      throw this.failure(
        hook,
        `did not finish ${stop.aborted ? 'on a stop' : `in ${describeDuration(LONGEST_HOOK_MS)}`}.`,
      );
    };
    try {
      return await Promise.race([this.#invoke(hook, args), deadline()]);
    } catch (error) {
      throw this.#thrown(hook, error);
    } finally {
      settled.abort();
    }
  }

  /** The first items of a list or a stream that a hook has returned, or nothing if it is neither. */
  async collect(hook: Hook, result: unknown, limit = Infinity): Promise<unknown[] | undefined> {
    if (typeof result !== 'object' || !result || !(Symbol.iterator in result || Symbol.asyncIterator in result))
      return undefined;
    const items: unknown[] = [];
    try {
      for await (const item of result as AsyncIterable<unknown>) if (items.push(item) >= limit) break;
    } catch (error) {
      throw this.#thrown(hook, error);
    }
    return items;
  }

  /** Runs `use`, which turns a hook's result into something, and blames the hook if that fails. */
  using<Result>(hook: Hook, use: () => Result): Result {
    try {
      return use();
    } catch (error) {
      if (error instanceof Failure || !(error instanceof Error)) throw error;
      throw this.failure(hook, `returned a value that cannot be used: ${error.message}`);
    }
  }

  /** `what` goes on from the hook's name. */
  failure(hook: Hook, what: string): Failure {
    const message = `The hook ${hook} of ${basename(this.file)} ${what}`;
    return new Failure(message, { kind: 'config', summary: `hook ${hook} failed` });
  }

  #invoke(hook: Hook, args: unknown[]): unknown {
    try {
      return Reflect.apply(this.definition[hook]!, this.dialect.self, this.#inDialect(hook, args));
    } catch (error) {
      throw this.#thrown(hook, error);
    }
  }

  #inDialect(hook: Hook, args: unknown[]): unknown[] {
    const takesSpec = hook === 'buildArgs' || hook.startsWith('evaluate');
    return takesSpec ? args.with(1, this.dialect.spec(args[1] as ReadSpec)) : args;
  }

  /** The failure of a request that the hook sent stays what it is, so that it is retried as any other. */
  #thrown(hook: Hook, error: unknown): Failure {
    if (error instanceof Failure) return error;
    return this.failure(hook, `threw ${String(error)}${placeOf(error, this.file)}`);
  }
}

/** The line of `file` that an error came through, as the end of a message. */
export function placeOf(error: unknown, file: string): string {
  const name = basename(file);
  const frames = error instanceof Error ? (error.stack ?? '').split('\n').filter((line) => /^\s+at /.test(line)) : [];
  const line = frames
    .map((frame) => /[\\/]([^\\/]+):(\d+):\d+\)?$/.exec(frame))
    .find((match) => match?.[1] === name || match?.[1] === encodeURI(name))?.[2];
  return line === undefined ? '' : ` (at ${name}:${line})`;
}
