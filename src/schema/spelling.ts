import { distance } from 'fastest-levenshtein';
import { isObject, textOf } from '../json/value.js';

/** The form in which two spellings of a key or a name are equal. */
export function folded(text: string): string {
  return text.trim().toLowerCase();
}

/** The same however the words of a name are joined. */
export function lettersOf(name: string): string {
  return folded(name).replace(/[\s_-]/g, '');
}

/** An object's value for `key`, however either is spelled. */
export function lookUp(object: unknown, key: string): unknown {
  if (!isObject(object)) return undefined;
  if (Object.hasOwn(object, key)) return object[key];
  return Object.entries(object).find(([other]) => folded(other) === folded(key))?.[1];
}

/** That value as trimmed text, which is empty if there is none. */
export function textAt(object: unknown, key: string): string {
  return textOf(lookUp(object, key) ?? '').trim();
}

/** That value as a list. A single value is a list of one. */
export function listAt(object: unknown, key: string): unknown[] {
  return [lookUp(object, key) ?? []].flat();
}

/** A copy without the `keys`, however either is spelled. */
export function withoutKeys<Value>(object: Record<string, Value>, keys: string[]): Record<string, Value> {
  const unwanted = keys.map(folded);
  return Object.fromEntries(Object.entries(object).filter(([key]) => !unwanted.includes(folded(key))));
}

/** The known word that `word` is probably a misspelling of. */
export function nearest(word: string, known: readonly string[]): string | undefined {
  const ranked = known.map((other) => ({ other, edits: editsBetween(folded(word), folded(other)) }));
  const [best] = ranked.sort((a, b) => a.edits - b.edits);
  return best && best.edits <= Math.max(1, Math.min(3, word.length / 3)) ? best.other : undefined;
}

/** Two neighbours that have changed places are one slip. */
function editsBetween(word: string, other: string): number {
  const edits = distance(word, other);
  const at = edits === 2 ? word.split('').findIndex((letter, index) => letter !== other[index]) : -1;
  return at >= 0 && other === `${word.slice(0, at)}${word[at + 1]}${word[at]}${word.slice(at + 2)}` ? 1 : edits;
}

/** The end of a message about a word that should have been one of `known`. */
export function notKnown(word: string, known: readonly string[]): string {
  const meant = nearest(word, known);
  if (meant !== undefined) return `"${word}" is not known. Did you mean "${meant}"?`;
  return `"${word}" is not known. ${known.length > 0 ? `Use one of: ${known.join(', ')}.` : 'None is defined.'}`;
}
