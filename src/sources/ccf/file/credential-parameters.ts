// Credentials that travel as parameters: in a map of them, in the query of a URL, or in a body's template.
import { mapStrings, textOf, type Key } from '../../../json/value.js';
import { mapUrlPasswords } from '../../../model/secrets.js';
import { folded } from '../../../schema/spelling.js';
import type { Literal } from '../../credentials.js';
import { outlinesOf } from './arm/outline.js';
import { isExpression } from './arm/parse.js';
import { inputsIn } from './credentials.js';
import { placeholderNames } from './placeholders.js';

/** Narrower than the names of headers, since parameters such as `projectKey` and `pageToken` are common. */
const CREDENTIAL_PARAMETER = /^((api|access|auth|refresh)?[_-]?(key|token)|[\w-]*(secret|password))$/i;
const PARAMETERS_KEY = /parameters(template)?\s*$/i;
const URL_KEY = /(endpoint|ur[li])\s*$/i;
const QUERY_VALUE = /(?<=(?:^|[?&])([\w-]+)=)[^&#]+/g;
const MEMBER_OR_BRACE = /(?<=["']([\w-]+)["']\s*:\s*(["']))(?:\\.|(?!\2)[^\\])+|[{}]/g;

/** `name` is the parameter's, where one text may hold several. */
export type Change = (value: Literal, name?: string) => Literal;

/** In an inner object, a bare `key` mostly says what to sort or filter by. */
function isCredential(name: string, isInner = false): boolean {
  return CREDENTIAL_PARAMETER.test(name) && !(isInner && folded(name) === 'key');
}

/** Changes each parameter that is named like a credential: the whole text at `path`, or values inside it. */
export function mapCredentialParameters(text: Literal, path: Key[], change: Change): Literal {
  const key = String(path.at(-1));
  const map = path.slice(0, -1).findLastIndex((each) => PARAMETERS_KEY.test(String(each)));
  if (map >= 0 && isCredential(key, map < path.length - 2)) return change(text);
  if (typeof text !== 'string' || (!URL_KEY.test(key) && !PARAMETERS_KEY.test(key))) return text;
  const outlines = outlinesIn(text);
  if (!outlines) return inQueryOrBody(text, change);

  // In an expression a value may stand far from its name, so it is looked for by its text.
  const values = new Set<string>();
  for (const outline of outlines) inQueryOrBody(outline, (value) => (values.add(textOf(value)), value));
  const written = [...values].map((value) => value.replaceAll("'", "''").replace(/\W/g, '\\$&'));
  const anyValue = new RegExp(`(?<=['"=])(?:${written.join('|')})(?=['"&#])`, 'g');
  return values.size === 0 ? text : text.replace(anyValue, (value) => textOf(change(value)));
}

function inQueryOrBody(text: string, change: Change): string {
  if (!/^\s*(\[|\{\s*['"])/.test(text) || isExpression(text))
    return text.replace(QUERY_VALUE, (value, name: string) =>
      isCredential(name) ? textOf(change(value, name)) : value,
    );
  let depth = 0;
  return text.replace(MEMBER_OR_BRACE, (value, name?: string) => {
    if (name === undefined) depth += value === '{' ? 1 : -1;
    return name !== undefined && isCredential(name, depth > 1) ? textOf(change(value, name)) : value;
  });
}

/** Nothing unless the text is an expression that can be read. */
function outlinesIn(text: string): string[] | undefined {
  try {
    return isExpression(text) ? outlinesOf(text) : undefined;
  } catch {
    return undefined;
  }
}

/** The placeholders that fill such parameters, or a URL's password. One that is also part of a host or a path is no secret. */
export function parameterSecretNames(document: unknown): string[] {
  const names: string[] = [];
  const open = new Set<string>();
  const note = (value: Literal): string => (names.push(...inputsIn(textOf(value)).map(folded)), '');
  mapStrings(document, (written, path) => {
    const key = String(path.at(-1));
    if (!path.some((each) => PARAMETERS_KEY.test(String(each))) && !URL_KEY.test(key)) return;
    for (const text of outlinesIn(written) ?? [written]) {
      if (URL_KEY.test(key))
        for (const name of placeholderNames(mapUrlPasswords(text.split('?')[0]!, note, note))) open.add(folded(name));
      mapCredentialParameters(text, path, note);
    }
  });
  return names.filter((name) => !open.has(name));
}
