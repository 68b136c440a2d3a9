// The values that a connector file asks its user for, and what can be told about each from where it stands.
import { mapStrings } from '../../../json/value.js';
import { isSecretName } from '../../../model/secrets.js';
import { folded } from '../../../schema/spelling.js';
import { polledPart } from '../connector.js';
import { inputsIn, positionAt, secretNames } from '../file/credentials.js';
import { placeholderNames } from '../file/placeholders.js';
import type { Poller } from '../file/resources.js';

export interface Input {
  name: string;
  /** The fields in which it occurs. */
  places: Set<string>;
  /** The texts that the file compares it with. */
  choices: Set<string>;
  isSecret: boolean;
  isList: boolean;
  /** It begins a URL, and so needs a scheme. */
  isUrl: boolean;
}

export function inputsOf(pollers: Poller[]): Input[] {
  const parts = pollers.map(({ properties, switches }) => ({ ...switches, ...polledPart(properties) }));
  const secrets = secretNames(parts);
  const inputs = new Map<string, Input>();
  mapStrings(parts, (text, path) => {
    for (const name of placeholderNames(text)) {
      const input = inputs.get(folded(name)) ?? {
        name,
        places: new Set(),
        choices: new Set(),
        isSecret: secrets.includes(folded(name)) && (positionAt(path) === 'field' || isSecretName(name)),
        isList: false,
        isUrl: false,
      };
      inputs.set(folded(name), input);
      const use = String.raw`\('${name.replace(/\W/g, '\\$&')}'\)`;
      const compared = text.matchAll(
        new RegExp(String.raw`(contains|equals)\(parameters${use}(?:\[0\])?,\s*'([^']*)'`, 'gi'),
      );
      for (const [, test, choice = ''] of compared) {
        if (choice !== name) input.choices.add(choice);
        input.isList ||= test === 'contains';
      }
      input.places.add(path.slice(1).slice(-2).join('.'));
      input.isSecret ||= secrets.includes(folded(name)) && positionAt(path) === 'field';
      input.isList ||= text.includes(`${name}|list`);
      input.isUrl ||=
        /(endpoint|ur[li])$/i.test(String(path.at(-1))) && !text.includes('://') && inputsIn(text)[0] === name;
    }
  });
  return [...inputs.values()];
}
