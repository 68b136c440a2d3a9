import { z } from 'zod';
import { isObject, textOf } from '../../json/value.js';
import type { Schedule } from '../../model/polling/schedule.js';
import { parse } from '../../schema/parse.js';
import { folded, lookUp, nearest } from '../../schema/spelling.js';
import { formsOf } from '../credentials.js';
import { settings, warnOfLateEvents } from '../settings.js';
import type { DeviceConnectors, DeviceInput, DeviceType } from '../source.js';
import { azureSettings } from './blob/connector.js';
import { compileConnector } from './connector.js';
import { parameterSecretNames } from './file/credential-parameters.js';
import { secretNames } from './file/credentials.js';
import { readDocument } from './file/document.js';
import { overrides, withOverrides } from './file/overrides.js';
import { Placeholders } from './file/placeholders.js';
import { ccfCredentials, literalsIn } from './file/redaction.js';
import { isDisabled, pollersIn, type Poller } from './file/resources.js';
import { checkUnfilled } from './file/unfilled-placeholders.js';
import { gcpSettings } from './pubsub/credentials.js';
import { pushSettings } from './push/connector.js';
import { furtherStreams } from './push/streams.js';
import { readRules, ruleSettings } from './rules.js';
import { awsSettings } from './s3/block.js';

const properties = z
  .looseObject({
    ccf_config: z.unknown().optional().describe('The connector file as text: one connector, or an array of them.'),
    ccf_config_file: z.string().optional().describe('The connector file, in place of ccf_config.'),
    ccf_auth: z.unknown().optional().describe('An auth block, as text, for the connectors that have none.'),
    ccf_overrides: overrides.optional().describe('By connector name: settings, and a patch for the connector.'),
    aws: z.union([awsSettings, z.string()]).optional(),
    gcp: z.union([gcpSettings, z.string()]).optional(),
    azure: z.union([azureSettings, z.string()]).optional(),
    entra: z.union([pushSettings.shape.entra.unwrap(), z.string()]).optional(),
    ...ruleSettings.shape,
    ...settings.shape,
  })
  .describe(
    'Polls the connectors of a Sentinel PollingConfig.json. Any other property fills the placeholder of its name.',
  );

export const ccf = {
  properties,
  files: { ccf_config_file: 'ccf_config', dcr_file: 'dcr' },
  operatorOnly: ['geoip_file'],
  wholeReferences: true,
  credentials: ccfCredentials,
  compile,
} satisfies DeviceType;

/** `ownKeys` are the properties that a type built on this one has besides. */
function compile(device: DeviceInput, ownKeys: string[] = []): DeviceConnectors | undefined {
  const { scope } = device;
  const given = parse(properties, device.properties, scope) ?? {};
  const placeholders = new Placeholders(device.properties, device.unresolved);
  const [config, sharedAuth] = ['ccf_config', 'ccf_auth'].map((key) => {
    const written = lookUp(device.properties, key) ?? '';
    return written === '' ? undefined : readDocument(textOf(written), placeholders, scope.at(key));
  });
  if (!config) {
    const text = lookUp(device.properties, 'ccf_config');
    if (text === '') scope.at('ccf_config').error('is empty.');
    else if (!text) scope.at('ccf_config').error('is missing. Name the connector file in ccf_config_file.');
    return undefined;
  }
  if (sharedAuth && !isObject(sharedAuth.value)) sharedAuth.scope.error('must be one auth block: a JSON object.');
  if (sharedAuth) checkUnfilled(sharedAuth.value, sharedAuth.scope, ['auth']);

  const written = lookUp(device.properties, 'ccf_overrides');
  const own = pollersIn(config, placeholders);
  const further = furtherStreams(own, device, placeholders);
  const all = [...own, ...further.map(({ poller }) => poller)];
  const pollers = withOverrides(all, given, written, scope.at('ccf_overrides'));
  const parts = [config.value, { auth: sharedAuth?.value }, written];
  const secrets = secretNames(parts);
  device.secrets.add(...secrets.map((name) => placeholders.textOf(name)));
  const off = pollers.filter((poller) => isDisabled(poller, placeholders)).map(({ name }) => name);
  const disabled = [
    ...new Set([...off, ...further.filter(({ from }) => off.includes(from)).map(({ poller }) => poller.name)]),
  ];
  const enabled = pollers.filter(({ name }) => !disabled.includes(name));
  if (pollers.length > 0 && enabled.length === 0)
    config.scope.error('has every connector disabled. Enable one, or set the status of the device to false.');
  const connectors = enabled.flatMap((poller) => {
    const connector = compileConnector(poller, { device, placeholders, sharedAuth, secretNames: secrets });
    if (connector && !device.isReplay) warnOfWeakSchedule(connector.schedule, poller);
    return connector ?? [];
  });
  // Only now, since the name of a connector's endpoint leaves out the secrets that are known, and must not change.
  device.secrets.add(...parameterSecretNames(parts).map((name) => placeholders.textOf(name)));
  device.secrets.add(...literalsIn(parts).flatMap(formsOf));
  const rules = readRules(
    device,
    enabled.filter(({ name }) => connectors.some((each) => each.name === name)),
    placeholders,
  );

  const pushKeys = own.some(({ kind }) => kind === 'Push') ? Object.keys(pushSettings.shape) : [];
  warnOfUnused(device, placeholders, [...Object.keys(properties.shape), ...pushKeys, ...ownKeys]);
  return { connectors, rules, disabled };
}

/** Any name may be a placeholder's, so a misspelled setting would otherwise pass in silence. */
function warnOfUnused({ properties: written, scope }: DeviceInput, placeholders: Placeholders, known: string[]): void {
  for (const key of Object.keys(written)) {
    if (known.includes(folded(key)) || placeholders.isMentioned(key)) continue;
    const meant = nearest(key, known);
    scope.at(key).warn(`is not a setting, and no placeholder has its name.${meant ? ` Did you mean "${meant}"?` : ''}`);
  }
}

function warnOfWeakSchedule(schedule: Schedule, { kind, scope }: Poller): void {
  const { bounds, persistent, deduplicated, lookbackMs } = schedule;
  if (kind === 'WebSocket' && bounds === 'none') {
    scope.warn('sends no start time, so it misses what is sent while it is not connected.');
  } else if (kind === 'WebSocket' && !deduplicated) {
    scope.warn('starts each connection before the end of the last, which repeats events. Set dedupe.');
  } else if (persistent) {
    if (lookbackMs) scope.warn('follows a persistent cursor, so lookback does not apply to it.');
  } else if (bounds === 'none') {
    if (!deduplicated)
      scope.warn('has no time window and no cursor, so each poll may bring the same events again. Set dedupe.');
  } else {
    warnOfLateEvents(schedule, scope);
  }
}
