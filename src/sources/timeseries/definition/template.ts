// Square-bracket templates. A value is escaped for the place where it lands, and is never read as a template itself.
import { isObject, mapStrings, textOf } from '../../../json/value.js';
import { isHttpUrl } from '../../../schema/fields.js';
import { folded } from '../../../schema/spelling.js';

/** It starts like a name, which leaves `[0]`, `[*]`, `[5m]` and `[::1]` alone. */
export const REFERENCE = /\[([\p{L}_$][\p{L}\p{N}_$. -]*)\]/gu;

/** What references stand for, by their folded names: `from`, `vars.plant`, `steps.login.token`. */
export type Values = Record<string, unknown>;

/** The fields as values whose names start with `prefix`. */
export function valuesUnder(prefix: string, fields: Record<string, unknown>): Values {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [folded(`${prefix}.${name}`), value]));
}

/** The folded names that the texts inside `templates` refer to. */
export function referencesIn(templates: unknown): string[] {
  const names: string[] = [];
  mapStrings(templates, (text) => names.push(...[...text.matchAll(REFERENCE)].map(([, name = '']) => folded(name))));
  return names;
}

export function canFill(template: string, values: Values): boolean {
  return referencesIn(template).every((name) => Object.hasOwn(values, name));
}

type Escape = (text: string, name: string, before: string) => string;

/** A list is written with commas. A reference without a value stays as it is. */
export function fill(template: string, values: Values, escape: Escape = (text) => text): string {
  return template.replace(REFERENCE, (token, written: string, offset: number) => {
    const name = folded(written);
    if (!Object.hasOwn(values, name)) return token;
    const texts = [values[name]].flat().map(textOf);
    return texts.map((text) => escape(text, name, template.slice(0, offset))).join(',');
  });
}

/** Before the query, a variable may be any part of the URL. A lookup may give its start. All else is one component. */
export function fillUrl(template: string, values: Values): string {
  return fill(template, values, (text, name, before) => {
    if (name.startsWith('vars.') && !before.includes('?')) return text;
    return before === '' && /^(steps|chain)\./.test(name) && isHttpUrl(text) ? text : encodeURIComponent(text);
  });
}

/** A text that is one reference to a list or an object becomes that list or object. */
export function fillBody(body: unknown, values: Values): unknown {
  return mapStrings(body, (text) => {
    const [name = ''] = referencesIn(text);
    const isInjected = folded(text) === `[${name}]` && (Array.isArray(values[name]) || isObject(values[name]));
    return isInjected ? values[name] : fill(text, values);
  });
}
