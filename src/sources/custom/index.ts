import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { withCredentials } from '../../http/preview.js';
import { fingerprint } from '../../json/digest.js';
import { messageOf } from '../../model/failure.js';
import { isSecretName } from '../../model/secrets.js';
import { DAY, SECOND, type Window } from '../../model/window.js';
import { parse } from '../../schema/parse.js';
import type { Scope } from '../../schema/scope.js';
import {
  DEFAULT_INTERVAL_MS,
  endpointName,
  scheduled,
  SNAPSHOT_INTERVAL_MS,
  warnOfLateEvents,
  type OwnSchedule,
} from '../settings.js';
import type { DeviceConnectors, DeviceInput, DeviceType, Source } from '../source.js';
import { Api } from './api.js';
import { readBatches } from './batches.js';
import { loadModule } from './module.js';
import { readTable, requestFor, type TableRead } from './pages.js';
import { properties, type Properties } from './properties.js';
import { queryTable } from './query.js';
import { specOf } from './spec.js';
import { findTable, type NamedTable } from './tables.js';

export const custom = { properties, operatorOnly: ['module'], compile } satisfies DeviceType;

async function compile(device: DeviceInput): Promise<DeviceConnectors | undefined> {
  const { scope } = device;
  const given = parse(properties, device.properties, scope);
  if (given) checkCombinations(given, scope);
  // Read on its own, so that a mistake in another property does not hide those of the module.
  const { module: file } = parse(properties.pick({ module: true }).loose(), device.properties, scope) ?? {};
  const module =
    file &&
    (await loadModule(
      resolve(device.baseDir, file),
      { ...given?.settings, url: given?.url, settings: given?.settings },
      scope.at('module'),
    ));
  if (!given || !module) return undefined;

  const api = new Api(given, module.hooks);
  device.secrets.add(...api.endpoint.auth.secrets);
  const timing = scheduled(scheduleOf(api), given, scope);
  warnOfLateEvents(timing.schedule, scope);
  const connectors = polledTables(given.table, module.tables, device).map((table) => ({
    name: table.name,
    identity: identityOf(given, table),
    endpoint: endpointName(`${given.url}/${table.uri}`, device.secrets),
    request: fingerprint([module.digest, given.time_field, openSettings(given.settings)]),
    ...timing,
    source: sourceOf(api, table),
  }));
  if (given.strategy === 'WATERMARK' && !device.isOnWorker) {
    for (const { name } of connectors.filter(({ source }) => ignoresWindow(source))) {
      const advice = 'Use spec.window, or set time_field and use spec.filter.';
      scope.at('strategy').warn(`is WATERMARK, but buildArgs asks for the same "${name}" in every window. ${advice}`);
    }
  }
  return {
    connectors,
    disabled: [],
    runsCode: true,
    query: (query, context) => queryTable(api, findTable(query.path, module.tables), query, context),
  };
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

function ignoresWindow(source: Source): boolean {
  const requestAt = (to: number): unknown => source.firstRequest({ from: to - DAY, to });
  try {
    return isDeepStrictEqual(requestAt(Date.now()), requestAt(Date.now() - DAY));
  } catch {
    // A hook that throws is for the poll to report.
    return false;
  }
}

function scheduleOf({ properties: { strategy, query_window }, retry }: Api): OwnSchedule {
  return {
    intervalMs: strategy === 'STATELESS' ? SNAPSHOT_INTERVAL_MS : DEFAULT_INTERVAL_MS,
    windowMs: query_window * SECOND,
    delayMs: 0,
    resolution: SECOND,
    bounds: strategy === 'WATERMARK' ? 'both' : 'none',
    persistent: strategy === 'CUSTOM',
    retry,
  };
}

/** An offset or a token counts within one listing, which the filter and the order define as much as the URL does. */
function identityOf({ url, strategy, filter, order, oauth2Config }: Properties, { uri }: NamedTable): string {
  return fingerprint([url, uri, strategy, filter, order, oauth2Config?.tokenUrl]);
}

function openSettings(settings: Properties['settings']): unknown {
  return Object.entries(settings).filter(([key]) => !isSecretName(key));
}

function sourceOf(api: Api, table: NamedTable): Source {
  const { strategy } = api.properties;
  const readOf = (window: Window): TableRead => ({
    api,
    table,
    spec: specOf(api.properties, strategy === 'WATERMARK' ? window : undefined),
    persistent: strategy === 'CUSTOM',
  });
  const read = strategy === 'CUSTOM' && api.hooks.has('batchesForCustom') ? readBatches : readTable;
  return {
    read: ({ window, position }, context) => read(readOf(window), position, context),
    firstRequest: (window) => withCredentials(requestFor(readOf(window)), api.endpoint.auth),
  };
}
