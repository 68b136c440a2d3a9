// The credentials of a CCF device: placeholders in credential positions, and literals that stand there.
import { applyEdits, findNodeAtLocation, parse, parseTree, visit, type Edit } from 'jsonc-parser';
import {
  exactNumber,
  mapScalars,
  mapValues,
  parseJson,
  printJson,
  textOf,
  type JsonObject,
  type Key,
} from '../../../json/value.js';
import { isSecretName, MASK } from '../../../model/secrets.js';
import { folded, lookUp, textAt } from '../../../schema/spelling.js';
import { NAMED_CREDENTIALS, type Credentials, type Literal, type Replace } from '../../credentials.js';
import { mapCredentialParameters, parameterSecretNames, type Change } from './credential-parameters.js';
import { inputsIn, placeholdersByPosition, positionAt } from './credentials.js';
import { placeholderNames, Placeholders } from './placeholders.js';
import { quietly } from './resolve.js';

/** The properties that hold parts of a connector file, and the path at which each part would stand. */
const PARTS: Partial<Record<string, Key[]>> = { ccf_config: [], ccf_auth: ['auth'], ccf_overrides: [] };
const STRINGS_AND_TOKENS = /"(?:[^"\\\n]|\\.)*"|\{\{[^{}"]*\}\}/g;
const CLOUD_CREDENTIAL = /^(client_secret|sas|sas_token|credentials)$/i;
/** What each request fills in: a built-in variable, or a column of the step before. */
const VARIABLE = /\{_\w+\}|^([\w-]+ )?\$\w+\$$/;

export const ccfCredentials: Credentials = {
  names(properties) {
    const parts = partsOf(properties);
    const { field, header } = placeholdersByPosition(parts);
    const users = keysAsUsers(parts, new Placeholders(properties, new Set())).flatMap(inputsIn).map(folded);
    // A Push connector's secret stands in no file.
    const names = new Set([...field, ...header, ...users, ...parameterSecretNames(parts), 'client_secret']);
    return Object.keys(properties).filter((key) => names.has(folded(key)));
  },

  mapLiterals(properties, replace): JsonObject {
    const users = keysAsUsers(partsOf(properties), new Placeholders(properties, new Set()));
    return mapValues(properties, (value, key) => {
      const base = PARTS[folded(key)];
      if (['aws', 'tls'].includes(folded(key))) return NAMED_CREDENTIALS.mapLiterals({ [key]: value }, replace)[key];
      if (['azure', 'gcp'].includes(folded(key)))
        return mapScalars(value, (text, path) =>
          CLOUD_CREDENTIAL.test(String(path[0]).trim()) ? replace(text, [key, ...path].join('.').toLowerCase()) : text,
        );
      if (!base) return value;
      const change: Replace = (secret, place) => replace(secret, `${key}.${place}`.toLowerCase());
      const text = inText(textOf(value), base, users, change);
      return typeof value === 'string' ? text : parseJson(text);
    });
  },
};

function partsOf(properties: JsonObject): unknown[] {
  const none = new Placeholders({}, new Set());
  const [config, auth, overrides] = Object.keys(PARTS).map((key): unknown =>
    parse(none.fillBare(textOf(lookUp(properties, key) ?? ''))),
  );
  return [config, { auth }, overrides];
}

/** The Basic user names that have no password, as written. Some APIs take their key that way. */
function keysAsUsers(value: unknown, placeholders: Placeholders): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const auth = lookUp(value, 'auth');
  const user = lookUp(auth, 'UserName');
  // A patch need not repeat the type.
  const isKey = user && /^(basic)?$/i.test(textAt(auth, 'type')) && !quietly(lookUp(auth, 'Password'), placeholders);
  return Object.values(value)
    .flatMap((item) => keysAsUsers(item, placeholders))
    .concat(isKey ? textOf(user) : []);
}

/** The credentials that the parts of a connector file spell out. An auth block tells its user name by itself. */
export function literalsIn(parts: unknown): Literal[] {
  const literals: Literal[] = [];
  mapScalars(parts, (text, path) => mapLiteralsAt(text, path, [], (secret) => (literals.push(secret), secret)));
  return literals;
}

/** Changes the credentials that the text at `path` spells out. `users` are the user names that are keys. */
function mapLiteralsAt(text: Literal, path: Key[], users: string[], change: Change): Literal {
  // A save may add a password to a user name that is still masked.
  const isKeyAsUser = folded(String(path.at(-1))) === 'username' && (text === MASK || users.includes(textOf(text)));
  const position = isKeyAsUser ? 'field' : positionAt(path);
  // "Accept: application/json" stands where a credential could, and is none.
  const mayBeSecret = position === 'header' || folded(String(path.at(-2))) === 'tls';
  const isCredential = position === 'field' || (mayBeSecret && isSecretName(String(path.at(-1))));
  const ifLiteral: Change = (value, name) =>
    placeholderNames(textOf(value)).length > 0 || (position !== 'field' && VARIABLE.test(textOf(value)))
      ? value
      : change(value, name);
  return isCredential ? ifLiteral(text) : mapCredentialParameters(text, path, ifLiteral);
}

/** Only the credentials change, so the text keeps its layout and comments. */
function inText(text: string, base: Key[], users: string[], replace: Replace): string {
  const json = text.replace(STRINGS_AND_TOKENS, (token) =>
    token.startsWith('"') ? token : 'null'.padEnd(token.length),
  );
  const root = parseTree(json);
  // A list's items go by name, so that a secret stays with its connector when the list is reordered.
  const nameOf = (key: Key, depth: number, path: Key[]): string =>
    textOf((typeof key === 'number' && findNodeAtLocation(root!, [...path.slice(0, depth + 1), 'name'])?.value) || key);
  const edits: Edit[] = [];
  visit(json, {
    onLiteralValue(value: string | number | boolean | null, offset, length, _line, _column, pathOf) {
      const path = pathOf();
      const written = typeof value === 'number' ? exactNumber(json.slice(offset, offset + length)) : value;
      if (written === null || typeof written === 'boolean') return;
      const replaced = mapLiteralsAt(written, [...base, ...path], users, (secret, parameter) =>
        replace(
          secret,
          path
            .map(nameOf)
            .concat(parameter ?? [])
            .join('.'),
        ),
      );
      if (replaced !== written) edits.push({ offset, length, content: printJson(replaced) });
    },
  });
  return applyEdits(text, edits);
}
