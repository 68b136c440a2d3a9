import { UserError } from '../../model/failure.js';

export interface NamedTable {
  name: string;
  uri: string;
  method: string;
  args?: string[];
}

/** The table of that name, or else the only one with that uri. Throws a `UserError`. */
export function findTable(wanted: string, tables: NamedTable[]): NamedTable {
  const named = tables.find(({ name }) => name === wanted);
  const matches = named ? [named] : tables.filter(({ uri }) => bare(uri) === bare(wanted));
  if (matches.length === 1) return matches[0]!;
  throw new UserError(
    matches.length === 0
      ? `"${wanted}" is neither the name nor the uri of a table. The connector has: ${listed(tables)}.`
      : `"${wanted}" matches more than one table: ${listed(matches)}. Name one of them, or give its full uri.`,
  );
}

function bare(uri: string): string {
  return uri.replace(/^\/+|\/+$/g, '');
}

function listed(tables: NamedTable[]): string {
  return tables.map(({ name, method, uri }) => `${name} (${method} ${uri})`).join(', ');
}
