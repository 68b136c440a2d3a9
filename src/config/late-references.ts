// References that are resolved when a target is written to, since only then is the connector or the table known.
import type { Resolve } from '../delivery/own-secrets.js';
import { Scope } from '../schema/scope.js';
import type { References } from './references.js';

export function lateResolver(references: References): Resolve {
  return async (reference, scope) => {
    // The first try only notes what a store on the network has to be asked for.
    references.resolve(reference, Scope.root());
    await references.values.readLacking();
    const { value, unresolved } = references.resolve(reference, scope);
    return unresolved.size === 0 ? (value as string) : undefined;
  };
}

/** The text with a name in place of each placeholder, so that the references in it can be found. */
export function withAnyNames(text: string): string {
  return text.replace(/\{\{\s*_ingest\.[^{}]*\}\}/gi, 'name');
}
