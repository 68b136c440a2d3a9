import { basename, resolve } from 'node:path';
import { withCredentials } from '../../http/preview.js';
import { fingerprint } from '../../json/digest.js';
import { printJson } from '../../json/value.js';
import { Failure, messageOf } from '../../model/failure.js';
import { isSecretName } from '../../model/secrets.js';
import { SECOND, type Window } from '../../model/window.js';
import { parse } from '../../schema/parse.js';
import type { Scope } from '../../schema/scope.js';
import { within } from '../../time/within.js';
import { formsOf, NAMED_CREDENTIALS } from '../credentials.js';
import {
  DEFAULT_INTERVAL_MS,
  endpointName,
  scheduled,
  SNAPSHOT_INTERVAL_MS,
  warnOfLateEvents,
  type OwnSchedule,
} from '../settings.js';
import type { DeviceConnectors, DeviceInput, DeviceType, Rows, Source } from '../source.js';
import { Api, authOf, retryOf } from './api.js';
import { readBatches } from './batches.js';
import { LOAD_LIMIT_MS, LOADS_TOO_LONG } from './inspect.js';
import { checkModule, type Module } from './module.js';
import { readTable, requestFor, type TableRead } from './pages.js';
import { properties, type Properties } from './properties.js';
import { queryTable } from './query.js';
import { specOf } from './spec.js';
import { findTable, type NamedTable } from './tables.js';

/** Settings such as `authType` and `keyFields` hold ordinary words, and masking those would garble every message. */
const ABOUT_A_SECRET = /(type|method|mode|name|field|ur[li]|endpoint)s?(\.\d+)*$/;

export const custom = {
  properties,
  operatorOnly: ['module'],
  hasOutsideInputs: () => true,
  compile,
} satisfies DeviceType;

async function compile(device: DeviceInput): Promise<DeviceConnectors | undefined> {
  const { scope } = device;
  const given = parse(properties, device.properties, scope);
  if (given) checkCombinations(given, scope);
  // Read on its own, so that a mistake in another property does not hide those of the module.
  const { module: file } = parse(properties.pick({ module: true }).loose(), device.properties, scope) ?? {};
  const isProbed = given?.strategy === 'WATERMARK' && !device.isOnWorker;
  const probe = isProbed ? { properties: printJson(device.properties), timeField: given.time_field } : undefined;
  const module = file && (await checkModule(resolve(device.baseDir, file), probe, scope.at('module')));
  if (!given || !module) return undefined;

  let loaded: Promise<Api> | undefined;
  const api = (): Promise<Api> =>
    (loaded ??= loadApi(module, given).catch((error: unknown) => {
      loaded = undefined;
      throw error;
    }));
  device.secrets.add(...authOf(given).secrets);
  const timing = scheduled(scheduleOf(given), given, scope);
  warnOfLateEvents(timing.schedule, scope);
  const connectors = polledTables(given.table, module.tables, device).map((table) => ({
    name: table.name,
    identity: identityOf(given, table),
    endpoint: endpointName(`${given.url}/${table.uri}`, device.secrets),
    request: fingerprint([module.digest, given.time_field, openSettings(given.settings)]),
    ...timing,
    source: sourceOf(api, table),
  }));
  // Only now, since the name of a connector's endpoint leaves out the secrets that are known, and must not change.
  NAMED_CREDENTIALS.mapLiterals({ settings: given.settings }, (secret, place) => {
    if (!ABOUT_A_SECRET.test(place)) device.secrets.add(...formsOf(secret));
    return secret;
  });
  for (const { name } of connectors.filter((connector) => module.windowless.includes(connector.name))) {
    const advice = 'Use spec.window, or set time_field and use spec.filter.';
    scope.at('strategy').warn(`is WATERMARK, but buildArgs asks for the same "${name}" in every window. ${advice}`);
  }
  return {
    connectors,
    disabled: [],
    runsCode: true,
    query(query, context) {
      const table = findTable(query.path, module.tables);
      return (async function* (): Rows {
        yield* queryTable(await api(), table, query, context);
      })();
    },
  };
}

/** At the first read, which a worker makes on another thread. */
async function loadApi(module: Module, given: Properties): Promise<Api> {
  const { hooksOf, importModule } = await import('./load.js');
  try {
    const definition = await within(LOAD_LIMIT_MS, importModule(module.file));
    if (!definition) throw new Error(LOADS_TOO_LONG);
    return new Api(given, hooksOf(definition, module, given));
  } catch (error) {
    const message = `${basename(module.file)} cannot be loaded: ${messageOf(error)}`;
    throw new Failure(message, { kind: 'config', summary: 'the module cannot be loaded' });
  }
}

function checkCombinations({ strategy, limit, time_field, auth, oauth2Config }: Properties, scope: Scope): void {
  if (limit !== undefined && strategy !== 'STATELESS')
    scope.at('limit').error(`would make ${strategy} skip the records beyond it for good. Remove it.`);
  if (time_field && strategy !== 'WATERMARK') scope.at('time_field').error('needs `strategy: WATERMARK`.');
  if (auth && oauth2Config) scope.at('auth').warn('is not sent, because oauth2Config is set.');
}

function polledTables(wanted: string[] | undefined, tables: NamedTable[], { name, scope }: DeviceInput): NamedTable[] {
  const found = (wanted ?? [name]).flatMap((text) => {
    try {
      return findTable(text, tables);
    } catch (error) {
      scope.at('table').error(`${wanted ? '' : "is not set, and the device's name "}${messageOf(error)}`);
      return [];
    }
  });
  return [...new Set(found)];
}

function scheduleOf(given: Properties): OwnSchedule {
  const { strategy, query_window } = given;
  return {
    intervalMs: strategy === 'STATELESS' ? SNAPSHOT_INTERVAL_MS : DEFAULT_INTERVAL_MS,
    windowMs: query_window * SECOND,
    delayMs: 0,
    resolution: SECOND,
    bounds: strategy === 'WATERMARK' ? 'both' : 'none',
    persistent: strategy === 'CUSTOM',
    retry: retryOf(given),
  };
}

/** An offset or a token counts within one listing, which the filter and the order define as much as the URL does. */
function identityOf({ url, strategy, filter, order, oauth2Config }: Properties, { uri }: NamedTable): string {
  return fingerprint([url, uri, strategy, filter, order, oauth2Config?.tokenUrl]);
}

function openSettings(settings: Properties['settings']): unknown {
  return Object.entries(settings).filter(([key]) => !isSecretName(key));
}

function sourceOf(load: () => Promise<Api>, table: NamedTable): Source {
  const readOf = async (window: Window): Promise<TableRead> => {
    const api = await load();
    const { strategy } = api.properties;
    const spec = specOf(api.properties, strategy === 'WATERMARK' ? window : undefined);
    return { api, table, spec, persistent: strategy === 'CUSTOM' };
  };
  return {
    async *read({ window, position }, context) {
      const read = await readOf(window);
      const inBatches = read.persistent && read.api.hooks.has('batchesForCustom');
      yield* (inBatches ? readBatches : readTable)(read, position, context);
    },
    async firstRequest(window) {
      const read = await readOf(window);
      return withCredentials(requestFor(read), read.api.endpoint.auth);
    },
  };
}
