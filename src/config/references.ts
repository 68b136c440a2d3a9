// `${ENV}`, `$env{ENV}` and `$secret{…}`. They resolve on the worker, so their values never travel through Temporal.
import { mapStrings } from '../json/value.js';
import { messageOf, UserError } from '../model/failure.js';
import { isSecretName, type Secrets } from '../model/secrets.js';
import type { Scope } from '../schema/scope.js';
import { isReference, mapReferences, referencesIn, variable, type Reference } from './reference-syntax.js';
import { placeOf, type Store } from './stores.js';
import { StoreValues } from './stores/values.js';
import { readText } from '../schema/text-file.js';

const SALT = /salt|pepper|hmac/i;

export interface ReferenceOptions {
  stores: Store[];
  baseDir: string;
  secrets: Secrets;
  /** Until they are read, a reference to a store on the network stays as it is, which suits only a check of the config. */
  values?: StoreValues;
  /** The workers may have what this machine lacks, so a reference that does not resolve is only a warning. */
  isRemote?: boolean;
  /** So is a secret that cannot be read. */
  awaitsSecrets?: boolean;
}

export interface Resolved {
  /** A copy, with its references resolved. */
  value: unknown;
  /** The top-level keys under which a reference was not. */
  unresolved: Set<string>;
  /** A store on the network has yet to be asked for one. */
  isWaiting: boolean;
}

export class References {
  readonly values: StoreValues;
  readonly #files = new Map<string, string>();

  constructor(private readonly options: ReferenceOptions) {
    this.values = options.values ?? new StoreValues();
  }

  resolve(value: unknown, scope: Scope, wholeOnly = false): Resolved {
    const unresolved = new Set<string>();
    let isWaiting = false;
    const resolved = mapStrings(value, (text, path) => {
      const here = scope.at(...path);
      if (wholeOnly && !isReference(text) && !text.includes('"') && referencesIn(text).length > 0)
        here.warn('holds a reference inside other text, which is sent as it is. Only a whole value is resolved.');
      const replace = (reference: Reference): string => {
        const found = this.#valueOf(reference, String(path.at(-1)), here);
        if (typeof found === 'string') return found;
        isWaiting ||= found === undefined;
        here.mute();
        unresolved.add(String(path[0]));
        // It now stands where a credential should, and would be masked in the very message that names it.
        this.options.secrets.exempt(reference.written);
        return reference.written;
      };
      return mapReferences(text, replace, wholeOnly);
    });
    return { value: resolved, unresolved, isWaiting };
  }

  /** Whether a secret now says something else than when it was resolved. */
  get isStale(): boolean {
    try {
      return this.values.isStale || [...this.#files].some(([file, text]) => readText(file) !== text);
    } catch {
      return true;
    }
  }

  /** Null if there is none, and undefined if its store has not been asked yet. */
  #valueOf({ written, isSecret, selector }: Reference, field: string, scope: Scope): string | null | undefined {
    try {
      return isSecret ? this.#secret(selector) : this.#variable(selector, field);
    } catch (error) {
      const message = `refers to ${written}, but ${messageOf(error)
        .replace(/^Cannot/, 'cannot')
        .replace(/([^.?])$/, '$1.')}`;
      if (this.options.isRemote) scope.warn(`${message} The workers must have it.`);
      else if (this.options.awaitsSecrets && error instanceof UserError)
        scope.warn(`${message} What needs it fails until then.`);
      else scope.error(message);
      return null;
    }
  }

  #variable(name: string, field: string): string {
    const value = variable(name);
    const isSecret = [name, field].some((each) => isSecretName(each) || SALT.test(each));
    if (isSecret && !/^https?:\/\//.test(value)) this.options.secrets.add(value);
    return value;
  }

  #secret(selector: string): string | undefined {
    const { stores, baseDir, secrets } = this.options;
    const place = placeOf(selector, stores, baseDir);
    const value = 'file' in place ? this.#file(place.file) : this.values.get(place, baseDir);
    secrets.add(value);
    return value;
  }

  #file(file: string): string {
    const text = readText(file);
    this.#files.set(file, text);
    return text.replace(/[\r\n]+$/, '');
  }
}
