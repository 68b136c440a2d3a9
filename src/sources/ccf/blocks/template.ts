// Text with holes: body templates, URLs, and the variables that are filled for each request.
import { escapeJson } from '../../../json/value.js';
import type { Escape } from '../file/placeholders.js';

const QUOTED = /"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'/gs;
/** `{_Name}` is built in, and `$name$` is a column of a nested step. `$name|path$` keeps its slashes. */
const VARIABLE = /\{_(\w+)\}|\$([A-Za-z_]\w*)(\|path)?\$/gi;

/** Templates are only like JSON: their strings may be single-quoted, and hold raw line breaks. This makes them JSON. */
export function normalizeTemplate(template: string): string {
  if (!/^\s*(\[|\{\s*['"}])/.test(template)) return template;
  return template.replace(QUOTED, (_, double?: string, single?: string) => {
    const content = (double ?? single ?? '').replace(/\\.|["\p{Cc}]/gsu, (part) => {
      if (part.length === 1) return escapeJson(part);
      return part === "\\'" ? "'" : part;
    });
    return `"${content}"`;
  });
}

/** Inside one of the template's strings a value is text. Outside them it is JSON, such as a number. */
export const escapeInTemplate: Escape = (value, before) => {
  if (/^[\w.$-]+=/.test(before)) return encodeURIComponent(value);
  const isInString = (before.replace(/\\./gs, '').split('"').length - 1) % 2 === 1;
  return isInString ? escapeJson(value) : value;
};

/** A value may be a whole URL or a host, but in a path it cannot start a query, and in a query it is one value. */
export const escapeInUrl: Escape = (value, before) => {
  if (before.includes('?')) return /=[^&]*$/.test(before) ? encodeURIComponent(value) : value;
  return /[^/:]\//.test(before) ? value.replace(/[?#]/g, encodeURIComponent) : value.trim();
};

/** What an API said may be a whole link, or a path that follows a base. Anywhere else it is one segment or one value. */
export const escapeColumnInUrl: Escape = (value, before) => {
  if (before === '' || (value.startsWith('/') && /^[^?]*[^/?]$/.test(before))) return value;
  const encoded = encodeURIComponent(value).replace(/^\.\.?$/, (dots) => dots.replaceAll('.', '%2E'));
  return before.endsWith('://') ? encoded.replace('%3A', ':') : encoded;
};

/** The variables of one request, by name in lower case. */
export type Variables = Partial<Record<string, string>>;

export function columnKey(name: string): string {
  return `$${name.toLowerCase()}`;
}

/** In one pass, so that a value is never searched for further variables. */
export function fillVariables(text: string, variables: Variables, escape?: Escape, escapeColumn = escape): string {
  return text.replace(VARIABLE, (token, name: string | undefined, column: string, asPath: unknown, offset: number) => {
    const key = name?.toLowerCase() ?? columnKey(column);
    const value = Object.hasOwn(variables, key) ? variables[key] : undefined;
    if (value === undefined) return token;
    const escaped = (part: string): string => (name ? escape : escapeColumn)?.(part, text.slice(0, offset)) ?? part;
    return asPath ? value.split('/').map(escaped).join('/') : escaped(value);
  });
}

export function variableNames(text: string): string[] {
  return [...text.matchAll(VARIABLE)].flatMap(([, name]) => name ?? []);
}

export function columnNames(text: string): string[] {
  return [...text.matchAll(VARIABLE)].flatMap(([, , column]) => column ?? []);
}
