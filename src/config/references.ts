// `${ENV}`, `$env{ENV}` and `$secret{…}`. They resolve on the worker, so their values never travel through Temporal.
import { mapStrings } from '../json/value.js';
import { messageOf, UserError } from '../model/failure.js';
import { isSecretName, type Secrets } from '../model/secrets.js';
import type { Scope } from '../schema/scope.js';
import { secretFile, type Store } from './stores.js';
import { readText } from './yaml.js';

const REFERENCES = /\$(env|secret)?\{([^{}]*)\}/g;
const WHOLE_REFERENCE = /^\$(env|secret)?\{(.*)\}$/s;

export function isReference(text: string): boolean {
  return WHOLE_REFERENCE.test(text.trim());
}

export interface ReferenceOptions {
  stores: Store[];
  baseDir: string;
  secrets: Secrets;
  /** The workers may have what this machine lacks, so a reference that does not resolve is only a warning. */
  isRemote?: boolean;
  /** So is a secret file that cannot be read. */
  awaitsSecrets?: boolean;
}

export class References {
  readonly #files = new Map<string, string>();

  constructor(private readonly options: ReferenceOptions) {}

  /** A copy of `value` with its references resolved, and the top-level keys under which one was not. */
  resolve(value: unknown, scope: Scope, wholeOnly = false): { value: unknown; unresolved: Set<string> } {
    const unresolved = new Set<string>();
    const resolved = mapStrings(value, (text, path) => {
      const here = scope.at(...path);
      const replace = (reference: string, kind: string | undefined, selector: string): string => {
        try {
          return kind === 'secret' ? this.#secret(selector) : this.#variable(selector.trim());
        } catch (error) {
          const message = `refers to ${reference}, but ${messageOf(error)
            .replace(/^Cannot/, 'cannot')
            .replace(/([^.?])$/, '$1.')}`;
          if (this.options.isRemote) here.warn(`${message} The workers must have it.`);
          else if (this.options.awaitsSecrets && error instanceof UserError)
            here.warn(`${message} What needs it fails until then.`);
          else here.error(message);
          here.mute();
          unresolved.add(String(path[0]));
          return reference;
        }
      };
      if (!wholeOnly) return text.replace(REFERENCES, replace);
      if (isReference(text)) return text.trim().replace(WHOLE_REFERENCE, replace);
      if (!text.includes('"') && text.search(REFERENCES) >= 0)
        here.warn('holds a reference inside other text, which is sent as it is. Only a whole value is resolved.');
      return text;
    });
    return { value: resolved, unresolved };
  }

  /** Whether a secret file now says something else than when it was resolved. */
  get isStale(): boolean {
    try {
      return [...this.#files].some(([file, text]) => readText(file) !== text);
    } catch {
      return true;
    }
  }

  #variable(name: string): string {
    if (!/^[\w.-]+$/.test(name))
      throw new Error('that is not one variable. To join several, write them as a YAML list');
    const value = process.env[name];
    if (value === undefined) throw new Error(`the environment variable ${name} is not set`);
    if (isSecretName(name) && !/^https?:\/\//.test(value)) this.options.secrets.add(value);
    return value;
  }

  #secret(selector: string): string {
    const file = secretFile(selector, this.options.stores, this.options.baseDir);
    const text = readText(file);
    this.#files.set(file, text);
    const value = text.replace(/[\r\n]+$/, '');
    this.options.secrets.add(value);
    return value;
  }
}

/** The insides of the `$secret{…}` references in a text. */
export function secretSelectors(text: string): string[] {
  return [...text.matchAll(REFERENCES)].flatMap(([, kind, selector = '']) => (kind === 'secret' ? selector : []));
}
