// Turns the IETF.Http plugins of an appsettings.json into a config file.
import { Document } from 'yaml';
import { isObject, mapValues, textOf, type JsonObject } from '../../json/value.js';
import { Scope } from '../../schema/scope.js';
import { folded, listAt, lookUp, textAt, withoutKeys } from '../../schema/spelling.js';
import { EXACT_NUMBERS } from '../../schema/yaml-numbers.js';
import { readDocument } from '../ccf/file/document.js';
import { Placeholders } from '../ccf/file/placeholders.js';
import { mapCredentials } from './definition/credentials.js';
import { overridesFor } from './definition/environment.js';
import { referencesIn } from './definition/template.js';

/** The keys that describe a plugin's instance, and not its API. */
const INSTANCE_KEYS = ['id', 'type', 'name', 'displayname', 'description', 'enabled', 'config', 'settings'];

/** Returns nothing if the text is not such a file. */
export function importAppSettings(text: string): string | undefined {
  const settings = readDocument(text, new Placeholders({}, new Set()), Scope.root())?.value;
  const all = listAt(settings, 'Plugins');
  const plugins = all.filter(isObject).filter((plugin) => folded(textAt(plugin, 'Type')) === 'ietf.http');
  if (plugins.length === 0) return undefined;

  const names = new Set<string>();
  const variables = new Set<string>();
  const devices = plugins.map((plugin) => {
    const index = all.indexOf(plugin);
    const name = unique(textOf(lookUp(plugin, 'Id') || 'series').replaceAll('/', '-'), '-', names);
    const properties = mapCredentials(propertiesOf(plugin), (_, key, path) => {
      const set = overridesFor(name, index).findLast((each) => folded(each.path.join()) === folded(path.join()));
      if (set) return `\${${set.variable}}`;
      const variable = `${name}_${folded(key) === 'value' ? 'ApiKey' : key}`
        .replace(/([a-z])([A-Z])/g, '$1_$2')
        .replace(/\W+/g, '_');
      return `\${${unique(variable.toUpperCase().replace(/^\d/, '_$&'), '_', variables)}}`;
    }) as JsonObject;
    const isOff = folded(textAt(plugin, 'Enabled')) === 'false';
    const description = lookUp(plugin, 'Description') ?? undefined;
    return { id: index + 1, name, description, type: 'timeseries', ...(isOff && { status: false }), properties };
  });

  const document = new Document({ devices }, { customTags: [EXACT_NUMBERS] });
  for (const [index, { properties }] of devices.entries()) {
    (document.getIn(['devices', index, 'properties']) as { comment?: string }).comment = subscribeHint(properties);
  }
  const secrets = [
    ' Set these environment variables to the secrets, which were not copied:',
    ...[...variables].map((name) => `   ${name}`),
  ];
  document.commentBefore = [
    ' Imported from appsettings.json. Check it with `pollard validate`, and read a range with `pollard query`.',
    ' With no targets, collected rows go to files under <data-dir>/events.',
    ...(variables.size > 0 ? secrets : []),
  ].join('\n');
  return document.toString({ lineWidth: 0 });
}

/** The secret of each type of `Auth`, which a file leaves out when the environment supplies it. */
const SECRETS_OF: Record<string, string[]> = {
  Bearer: ['Token'],
  Basic: ['Password'],
  ApiKey: ['Value'],
  OAuth2ClientCredentials: ['ClientSecret'],
  OAuth2RefreshToken: ['RefreshToken'],
  OAuth2Password: ['Password'],
};

function propertiesOf(plugin: JsonObject): JsonObject {
  const nested = ['Config', 'Settings'].map((key) => lookUp(plugin, key)).find(isObject);
  const own = withoutKeys(plugin, INSTANCE_KEYS);
  return mapValues(withoutNulls({ ...own, ...nested }), (value, key) => {
    if (folded(key) !== 'auth' || !isObject(value)) return value;
    const given = Object.fromEntries(Object.entries(withoutNulls(value)).filter(([, field]) => field !== ''));
    const needed = (lookUp(SECRETS_OF, textAt(given, 'Type')) ?? []) as string[];
    return {
      ...given,
      ...Object.fromEntries(needed.filter((field) => !lookUp(given, field)).map((field) => [field, ''])),
    };
  });
}

function withoutNulls(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));
}

function subscribeHint(properties: JsonObject): string | undefined {
  const paths = listAt(properties, 'Endpoints').map((block) => textOf(lookUp(block, 'BindingPath')));
  const open = paths.filter((path) => referencesIn(path).length > 0);
  if (open.length === 0) return undefined;
  const intro =
    ' Bindings without parameters are collected. To collect these too, list them with values for the brackets:';
  return [intro, ' Subscribe:', ...open.map((path) => `   - ${path}`)].join('\n');
}

function unique(name: string, separator: string, taken: Set<string>): string {
  let candidate = name;
  for (let number = 2; taken.has(candidate); number++) candidate = `${name}${separator}${number}`;
  taken.add(candidate);
  return candidate;
}
