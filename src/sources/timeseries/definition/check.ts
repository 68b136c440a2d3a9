// What `validate` finds beyond the shape of the properties: URLs, references, and settings that need each other.
import { mapStrings } from '../../../json/value.js';
import { isHttpUrl } from '../../../schema/fields.js';
import type { Scope } from '../../../schema/scope.js';
import { folded, nearest } from '../../../schema/spelling.js';
import { urlOf } from '../run/call.js';
import type { CallBlock, EndpointBlock, Properties } from './properties.js';
import type { StepOrder } from './step-order.js';
import { referencesIn, valuesUnder } from './template.js';

const IN_BRACES = /(?<!\$)\{((?:from|to|(?:params|vars|steps|chain|fanout)\.[\w.-]+))\}/i;

const namesUnder = (prefix: string, fields: Record<string, unknown>): string[] =>
  Object.keys(valuesUnder(prefix, fields));

export function checkProperties(given: Properties, order: StepOrder, scope: Scope): void {
  checkBaseUrl(given, scope.at('BaseUrl'));
  const variables = namesUnder('vars', given.Variables);
  const shared = [...variables, ...order.givers.keys()];
  checkReferences(given.BaseUrl, variables, scope.at('BaseUrl'));
  for (const [index, step] of given.Steps.entries()) {
    checkCall(step, shared, scope.at('Steps', index));
    if (step.RefreshOn.includes('Expiry') && !Object.keys(step.Extract).map(folded).includes('expires_in'))
      scope.at('Steps', index, 'RefreshOn').error('has Expiry, which needs a field expires_in under Extract.');
  }
  const anywhere = given.Endpoints.flatMap((block, index) =>
    checkEndpoint(block, shared, scope.at('Endpoints', index)),
  );
  for (const key of ['DefaultHeaders', 'DefaultQueryParams'] as const)
    checkReferences(given[key], anywhere, scope.at(key));
}

/** The URLs that the config itself names. One whose origin a parameter or an answer decides is not among them. */
export function configuredUrls(given: Properties): string[] {
  return pathsOf(given)
    .map((path) => urlOf(given, path))
    .filter(isHttpUrl);
}

function pathsOf({ Steps, Endpoints }: Properties): string[] {
  const calls = [...Steps, ...Endpoints.flatMap((block) => [block, ...block.Chain])];
  return [...calls.map(({ Path }) => Path), ...Endpoints.flatMap(({ Sse }) => Sse?.StreamPath ?? [])];
}

function checkBaseUrl(given: Properties, scope: Scope): void {
  if (given.BaseUrl !== undefined) {
    const base = urlOf(given, '');
    if (!isHttpUrl(base) || /[?#\s]/.test(base))
      scope.error('must be a URL that starts with https:// or http://, with no query.');
    return;
  }
  const relative = pathsOf(given).find((path) => !/^(https?:|\/\[(steps|chain)\.)/i.test(urlOf(given, path)));
  if (relative) scope.error(`is missing, and the path "${relative}" needs it.`);
}

/** Returns the references that its main request may use. */
function checkEndpoint(block: EndpointBlock, shared: string[], scope: Scope): string[] {
  const parameters = referencesIn(block.BindingPath).map((name) => `params.${name}`);
  if (new Set(parameters).size < parameters.length) scope.at('BindingPath').error('has two parameters of one name.');
  const known = [...shared, ...parameters, 'from', 'to'];
  for (const [index, step] of block.Chain.entries()) {
    checkCall(step, known, scope.at('Chain', index));
    if (block.Chain.findIndex(({ Name }) => folded(Name) === folded(step.Name)) < index)
      scope.at('Chain', index, 'Name').error('is also the name of another chain step.');
    known.push(...namesUnder(`chain.${step.Name}`, step.Extract));
  }
  checkReferences(block.Sse?.StreamPath, known, scope.at('Sse', 'StreamPath'));
  if (block.FanOut !== undefined) {
    if (/^(steps|chain)\./i.test(block.FanOut)) checkReferences(`[${block.FanOut}]`, known, scope.at('FanOut'));
    else scope.at('FanOut').error('must name a list that a step extracts, as in chain.sensors.ids.');
    known.push('fanout.item');
  }
  checkCall(block, known, scope);

  for (const key of block.Pagination.Type === 'Cursor' ? (['NextCursorPath', 'NextCursorParam'] as const) : []) {
    if (!block.Pagination[key]) scope.at('Pagination', key).error('is missing. Cursor pagination needs it.');
  }
  return known;
}

function checkCall(call: CallBlock, known: string[], scope: Scope): void {
  for (const key of ['Path', 'Headers', 'Body'] as const) checkReferences(call[key], known, scope.at(key));
}

function checkReferences(templates: unknown, known: string[], scope: Scope): void {
  mapStrings(templates, (text, path) => {
    const here = scope.at(...path);
    for (const name of referencesIn(text).filter((reference) => !known.includes(reference))) {
      here.error(`refers to [${name}], which is not known here. ${adviceOn(name, known)}`);
    }
    const [braced, name] = IN_BRACES.exec(text) ?? [];
    if (braced) here.warn(`holds ${braced}, which is sent as it is. A reference has square brackets: [${name}].`);
  });
}

function adviceOn(name: string, known: string[]): string {
  const meant = nearest(name, known) ?? known.find((other) => other.endsWith(`.${name}`));
  if (meant) return `Did you mean [${meant}]?`;
  const choices =
    known.length > 0 ? `Use one of: ${[...new Set(known)].map((other) => `[${other}]`).join(', ')}. ` : '';
  return `${choices}To send the brackets themselves, put the text in Variables, or write %5B and %5D in a URL.`;
}
