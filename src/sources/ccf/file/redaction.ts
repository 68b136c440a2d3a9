// The credentials of a CCF device: placeholders in credential positions, and literals that stand there.
import { applyEdits, findNodeAtLocation, parse, parseTree, visit, type Edit } from 'jsonc-parser';
import { mapStrings, mapValues, textOf, type JsonObject, type Key } from '../../../json/value.js';
import { isSecretName } from '../../../model/secrets.js';
import { folded, lookUp } from '../../../schema/spelling.js';
import { NAMED_CREDENTIALS, type Credentials, type Replace } from '../../credentials.js';
import { mapCredentialParameters, parameterSecretNames, placeholdersByPosition, positionAt } from './credentials.js';
import { placeholderNames, Placeholders } from './placeholders.js';

/** The properties that hold parts of a connector file, and the path at which each part would stand. */
const PARTS: Partial<Record<string, Key[]>> = { ccf_config: [], ccf_auth: ['auth'], ccf_overrides: [] };
const STRINGS_AND_TOKENS = /"(?:[^"\\\n]|\\.)*"|\{\{[^{}"]*\}\}/g;
const CLOUD_CREDENTIAL = /^(client_secret|sas|sas_token|credentials)$/i;

export const ccfCredentials: Credentials = {
  names(properties) {
    const none = new Placeholders({}, new Set());
    const [config, auth, overrides] = Object.keys(PARTS).map((key): unknown =>
      parse(none.fillBare(textOf(lookUp(properties, key) ?? ''))),
    );
    const parts = [config, { auth }, overrides];
    const { field, header } = placeholdersByPosition(parts);
    // A Push connector's secret stands in no file.
    const names = new Set([...field, ...header, ...parameterSecretNames(parts), 'client_secret']);
    return Object.keys(properties).filter((key) => names.has(folded(key)));
  },

  mapLiterals(properties, replace): JsonObject {
    return mapValues(properties, (value, key) => {
      const base = PARTS[folded(key)];
      if (['aws', 'tls'].includes(folded(key))) return NAMED_CREDENTIALS.mapLiterals({ [key]: value }, replace)[key];
      if (['azure', 'gcp'].includes(folded(key)))
        return mapStrings(value, (text, path) =>
          CLOUD_CREDENTIAL.test(String(path[0]).trim()) ? replace(text, [key, ...path].join('.').toLowerCase()) : text,
        );
      if (!base) return value;
      const change: Replace = (secret, place) => replace(secret, `${key}.${place}`.toLowerCase());
      if (typeof value === 'string') return inText(value, base, change);
      return mapStrings(value, (text, path) =>
        mapLiteralsAt(text, [...base, ...path], (secret) => change(secret, path.join('.'))),
      );
    });
  },
};

/** Changes the credentials that the text at `path` spells out. */
function mapLiteralsAt(text: string, path: Key[], change: (secret: string) => string): string {
  const position = positionAt(path);
  // "Accept: application/json" stands where a credential could, and is none.
  const mayBeSecret = position === 'header' || folded(String(path.at(-2))) === 'tls';
  const isCredential = position === 'field' || (mayBeSecret && isSecretName(String(path.at(-1))));
  const ifLiteral = (value: string): string => (placeholderNames(value).length === 0 ? change(value) : value);
  return isCredential ? ifLiteral(text) : mapCredentialParameters(text, path, ifLiteral);
}

/** Only the credentials change, so the text keeps its layout and comments. */
function inText(text: string, base: Key[], replace: Replace): string {
  const json = text.replace(STRINGS_AND_TOKENS, (token) =>
    token.startsWith('"') ? token : 'null'.padEnd(token.length),
  );
  const root = parseTree(json);
  const edits: Edit[] = [];
  visit(json, {
    onLiteralValue(value: unknown, offset, length, _line, _column, pathOf) {
      const [first, ...rest] = pathOf();
      const written = typeof value === 'number' ? json.slice(offset, offset + length) : value;
      if (typeof written !== 'string') return;
      // By name, so that a secret stays with its connector when the array is reordered.
      const name =
        typeof first === 'number' ? (findNodeAtLocation(root!, [first, 'name'])?.value as unknown) : undefined;
      const place = [textOf(name ?? first), ...rest].join('.');
      const replaced = mapLiteralsAt(written, [...base, ...pathOf()], (secret) => replace(secret, place));
      if (replaced !== written) edits.push({ offset, length, content: JSON.stringify(replaced) });
    },
  });
  return applyEdits(text, edits);
}
