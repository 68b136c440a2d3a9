// Double braces that no property can fill. An API would get them as they are, and may answer with an empty page.
import { mapStrings, type Key } from '../../../json/value.js';
import type { Scope } from '../../../schema/scope.js';
import { folded, lookUp, textAt } from '../../../schema/spelling.js';
import { isExpression } from './arm/parse.js';
import { positionAt } from './credentials.js';
import { leftoversIn } from './placeholders.js';

/** `written` still has its placeholders, since a value that fills one may hold any text. */
export function checkUnfilled(written: unknown, scope: Scope, base: Key[] = []): void {
  mapStrings(written, (text, path) => {
    // KQL may quote braces, and format() doubles them to mean one.
    if (/kql\s*$/i.test(String(path.at(-1))) || (isExpression(text) && /\bformat\s*\(/i.test(text))) return;
    if (leftoversIn(text).length === 0) return;
    const here = scope.at(...path);
    // A credential's own text is never shown.
    const shown = positionAt([...base, ...path]) === 'field' ? '{{…}}' : leftoversIn(text)[0];
    const block = path.slice(0, -2).reduce((value, key) => lookUp(value, String(key)), written);
    if (folded(String(path.at(-1))) === 'authorization' && computesBasic(block))
      here.warn(`holds ${shown}, which is no placeholder. The computed header is sent in its place.`);
    else
      here.error(
        `holds ${shown}, which is no placeholder, and would be sent as it is. Write {{name}} there, and give the device that property.`,
      );
  });
}

function computesBasic(auth: unknown): boolean {
  return ['IsCredentialsInHeaders', 'IsClientSecretInHeader'].some((key) => folded(textAt(auth, key)) === 'true');
}
