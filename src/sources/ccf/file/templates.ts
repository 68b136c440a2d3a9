// A file is one resource, a list of them, or a deployment template. A solution's mainTemplate.json is a template whose
// resources hold further templates.
import { mapStrings, printJson, textOf } from '../../../json/value.js';
import { folded, lookUp, textAt } from '../../../schema/spelling.js';
import { withDeploymentInputs } from './arm/deployment.js';
import { isExpression } from './arm/parse.js';
import type { Document } from './document.js';
import type { Placeholders } from './placeholders.js';

/** The packaged parts that make up a connector. Playbooks and workbooks have parameters of their own. */
const CONNECTOR_CONTENT = /dataconnector/i;

/** Every resource of a file. The defaults of its templates then serve the placeholders. */
export function resourcesIn(document: Document, placeholders: Placeholders): Document[] {
  const packaged: unknown[] = [];
  const own = new Set<string>();

  function walk({ value, scope }: Document, isPackaged: boolean): Document[] {
    if (Array.isArray(value))
      return value.flatMap((item: unknown, index) => walk({ value: item, scope: scope.at(index) }, isPackaged));
    const properties = lookUp(value, 'properties');
    const inner = lookUp(properties, 'mainTemplate');
    if (inner && !isPackaged) {
      if (!CONNECTOR_CONTENT.test(textOf(lookUp(properties, 'contentKind') ?? 'DataConnector'))) return [];
      packaged.push(inner);
      declareLists(inner, placeholders);
      const resources = mapStrings(lookUp(inner, 'resources') ?? [], installed);
      return walk({ value: resources, scope: scope.at('properties', 'mainTemplate', 'resources') }, true);
    }
    if (!isTemplate(value)) return [{ value, scope }];
    declareLists(value, placeholders);
    for (const [name, fallback] of defaultsOf(value)) {
      if (fallback === name) continue;
      own.add(folded(name));
      placeholders.setDefault(name, fallback);
    }
    return walk({ value: lookUp(value, 'resources'), scope: scope.at('resources') }, isPackaged);
  }

  const resources = walk(document, false);
  const inner = packaged.flatMap(defaultsOf).filter(([name]) => !own.has(folded(name)));
  for (const [name, fallback] of inner) {
    // One device has one value for a name, so where the parts disagree it must be given.
    const isAgreed = inner.every(
      ([other, value]) => folded(other) !== folded(name) || printJson([value]) === printJson([fallback]),
    );
    if (isAgreed && !isDummy(name, fallback)) placeholders.setDefault(name, fallback);
  }
  return resources;
}

export function isTemplate(value: unknown): boolean {
  return Array.isArray(lookUp(value, 'resources')) && !lookUp(value, 'kind');
}

/** The last part of a resource's type, in lower case, since Azure has several paths to each. */
export function typeOf(resource: unknown): string {
  return folded(textAt(resource, 'type').replace(/.*\//, ''));
}

function declareLists(template: unknown, placeholders: Placeholders): void {
  for (const [name, parameter] of Object.entries(lookUp(template, 'parameters') ?? {}))
    if (folded(textAt(parameter, 'type')) === 'array') placeholders.declareList(name);
}

/** A default that only Azure can work out is none, so its name is the user's to fill. */
function defaultsOf(template: unknown): [string, unknown][] {
  const parameters = Object.entries(lookUp(template, 'parameters') ?? {});
  return [
    ...parameters.map(([name, parameter]): [string, unknown] => [name, lookUp(parameter, 'defaultValue')]),
    ...Object.entries(lookUp(template, 'variables') ?? {}),
  ].filter(([, fallback]) => typeof fallback !== 'string' || withDeploymentInputs(fallback) === fallback);
}

/** The packager gives every field of the form a default that only stands in for a value. */
function isDummy(name: string, fallback: unknown): boolean {
  const text = folded([fallback ?? ''].flat().map(textOf).join());
  return ['', '-na-', folded(name)].includes(text) || /^enter .* value$/.test(text);
}

/** Installing a solution takes the first bracket off `[[…]`. Expressions are understood with or without it. */
function installed(text: string): string {
  return text.startsWith('[[') && text.endsWith(']') && !isExpression(text) ? text.slice(1) : text;
}
