import type { HttpContext } from '../../http/context.js';
import { messageOf, UserError } from '../../model/failure.js';
import { SECOND } from '../../model/window.js';
import { parse } from '../../schema/parse.js';
import type { Scope } from '../../schema/scope.js';
import { notKnown } from '../../schema/spelling.js';
import { withRetries } from '../live.js';
import { originsOf, transportOf } from '../settings.js';
import type { Connector, DeviceConnectors, DeviceInput, DeviceType, Query, Rows } from '../source.js';
import { connectionCheck, isPullOnly, retryOf, seriesConnector } from './connectors.js';
import { compileAuth } from './definition/auth.js';
import { compileBinding, seriesAt, shapeOf, type Binding, type Series } from './definition/binding.js';
import { checkProperties, configuredUrls } from './definition/check.js';
import { mapCredentials, seriesCredentials } from './definition/credentials.js';
import { overridesFor, withOverrides } from './definition/environment.js';
import { properties, type Properties } from './definition/properties.js';
import { StepOrder } from './definition/step-order.js';
import type { Api } from './run/call.js';
import { readRange, type RangePage } from './run/range.js';
import { Steps } from './run/steps.js';

export const timeseries = {
  properties,
  credentials: seriesCredentials,
  hasOutsideInputs: (name) => overridesFor(name, undefined).length > 0,
  compile,
} satisfies DeviceType;

function compile(device: DeviceInput): DeviceConnectors | undefined {
  const { id, liveName, secrets, scope } = device;
  const written = withOverrides(device.properties, overridesFor(liveName, id === undefined ? id : id - 1));
  mapCredentials(written, (secret) => (typeof secret === 'string' && secrets.add(secret), secret));
  const given = parse(properties, written, scope);
  if (!given) return undefined;

  const order = new StepOrder(given, scope);
  checkProperties(given, order, scope);
  const api = apiOf(given, scope);
  secrets.add(...(api.endpoint.auth?.secrets ?? []));
  const steps = new Steps(api, order);
  const bindings = compileBindings(given, api, steps, scope);

  const connectors = collected(given, bindings, { scope, secrets });
  // Numbers only now, since the name of a connector's endpoint leaves out the secrets that are known.
  mapCredentials(written, (secret) => (secrets.add(String(secret)), secret));
  const check = connectors.length === 0 ? connectionCheck(api, steps, given, scope) : undefined;
  return {
    connectors: check ? [check] : connectors,
    disabled: [],
    bindings: given.Endpoints.map(({ BindingPath }) => BindingPath),
    query(query, context) {
      const series = seriesAt(bindings, query.path);
      return series && rowsOf(series, query, given, context);
    },
    subscribe(path) {
      const series = seriesAt(bindings, path);
      return series && seriesConnector(series, given, { scope, secrets });
    },
  };
}

function apiOf(given: Properties, scope: Scope): Api {
  const { BaseUrl, Variables, DefaultHeaders, DefaultQueryParams } = given;
  const shared = transportOf(given, given.TimeoutSeconds * SECOND);
  const transport = { ...shared, insecure: shared.insecure || given.IgnoreSslErrors };
  const auth = compileAuth(given, transport, scope.at('Auth'));
  const endpoint = { origins: originsOf(given, ...configuredUrls(given)), auth, transport };
  return { BaseUrl, Variables, DefaultHeaders, DefaultQueryParams, endpoint };
}

function compileBindings(given: Properties, api: Api, steps: Steps, scope: Scope): Binding[] {
  const bindings: Binding[] = [];
  for (const [index, block] of given.Endpoints.entries()) {
    const binding = compileBinding(block, api, steps, scope.at('Endpoints', index));
    if (!binding) continue;
    const similar = bindings.find((other) => shapeOf(other) === shapeOf(binding));
    if (similar)
      scope.at('Endpoints', index, 'BindingPath').error(`takes the same paths as "${similar.block.BindingPath}".`);
    else bindings.push(binding);
  }
  return bindings;
}

/** The bindings without parameters, and the paths under `Subscribe`. */
function collected(given: Properties, bindings: Binding[], site: Pick<DeviceInput, 'scope' | 'secrets'>): Connector[] {
  const { scope } = site;
  const fixed = bindings.filter((binding) => binding.parameters.length === 0 && !isPullOnly(binding));
  const connectors = new Map<string, Connector>();
  const add = (series: Series): void => {
    const path = series.parameters.length === 0 ? series.block.BindingPath : series.path;
    connectors.set(path, seriesConnector({ ...series, path }, given, site));
  };
  for (const binding of fixed) add({ ...binding, path: binding.block.BindingPath, values: {} });
  for (const [index, path] of given.Subscribe.entries()) {
    try {
      const series = seriesAt(bindings, path);
      if (series) add(series);
      else
        scope.at('Subscribe', index).error(
          `fits no BindingPath: ${notKnown(
            path,
            given.Endpoints.map(({ BindingPath }) => BindingPath),
          )}`,
        );
    } catch (error) {
      scope.at('Subscribe', index).error(`cannot be collected. ${messageOf(error)}`);
    }
  }
  return [...connectors.values()];
}

async function* rowsOf(series: Series, query: Query, given: Properties, context: HttpContext): Rows {
  if (query.filter !== undefined || query.aggregate !== undefined)
    throw new UserError(
      `${series.path} is a time series, which takes a range and a limit, but no filter or aggregate.`,
    );
  const window = query.window ?? { from: Date.now() - given.Subscription.Snapshot, to: Date.now() };
  const read = (after?: RangePage): AsyncIterable<RangePage> =>
    readRange(series, window, after?.position ?? null, context);
  let wanted = query.limit ?? Infinity;
  for await (const { rows } of withRetries(read, retryOf(given), context.signal)) {
    // A live read has no place for dead letters.
    const problem = rows.slice(0, wanted).find((row) => row.problem)?.problem;
    if (problem) throw problem;
    yield rows.slice(0, wanted).map(({ line }) => line);
    wanted -= rows.length;
    if (wanted <= 0) return;
  }
}
