// Which places in a connector file hold credentials.
import { mapStrings, type Key } from '../../../json/value.js';
import { folded } from '../../../schema/spelling.js';
import { inputsOf, isExpression, parseExpression } from './arm/parse.js';
import { placeholderNames } from './placeholders.js';

const CREDENTIAL_FIELDS = [
  'password',
  'passwordvalue',
  'passwordattributevalue',
  'apikey',
  'clientsecret',
  'authorizationcode',
  'usertoken',
  'refreshtoken',
  'accesstoken',
  'clienttoken',
  'accesskeysecret',
  'jwtpem',
];
/** Those of the S3 kind, which has no auth block. */
const AWS_FIELDS = ['awsaccesskey', 'awssecretkey'];
const HEADER_MAPS = ['headers', 'tokenendpointheaders', 'jwttokenendpointheaders'];

/** What stands at a path into a connector file: a credential field of an auth block, a header's value, or neither. */
export function positionAt(path: Key[]): 'field' | 'header' | undefined {
  const [key = '', parent = '', grandparent = ''] = path.map((part) => folded(String(part))).reverse();
  if (HEADER_MAPS.includes(parent) && (grandparent === 'auth' || (grandparent === 'request' && parent === 'headers')))
    return 'header';
  const isPairValue = grandparent === 'auth' && parent === 'password' && key === 'value';
  return isPairValue || AWS_FIELDS.includes(key) || (parent === 'auth' && CREDENTIAL_FIELDS.includes(key))
    ? 'field'
    : undefined;
}

/** The placeholders whose values end up in a text. */
export function inputsIn(text: string): string[] {
  try {
    const tokens = placeholderNames(text.replace(/parameters|variables/gi, ''));
    return isExpression(text) ? [...inputsOf(parseExpression(text)), ...tokens] : placeholderNames(text);
  } catch {
    return placeholderNames(text);
  }
}

/** The placeholders of a document, by what stands at their places. */
export function placeholdersByPosition(document: unknown): Record<'field' | 'header' | 'url', Set<string>> {
  const found = { field: new Set<string>(), header: new Set<string>(), url: new Set<string>() };
  mapStrings(document, (text, path) => {
    const position = positionAt(path) ?? (/endpoint$/i.test(String(path.at(-1))) ? 'url' : undefined);
    if (position) for (const name of inputsIn(text)) found[position].add(folded(name));
  });
  return found;
}

/** The placeholders whose values are kept out of messages. */
export function secretNames(document: unknown): string[] {
  const { field, header, url } = placeholdersByPosition(document);
  // A tenant that a header repeats from the URL is no secret, and masking it would garble every message.
  return [...field, ...[...header].filter((name) => !url.has(name))];
}
