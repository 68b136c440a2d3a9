// Writes a ready config for a published connector file. The file is compiled with made-up values, to learn its
// windows and its oddities.
import { Document, isMap, isScalar } from 'yaml';
import type { JsonObject } from '../../../json/value.js';
import type { Schedule } from '../../../model/schedule.js';
import { Secrets } from '../../../model/secrets.js';
import { SECOND } from '../../../model/window.js';
import { Scope, type Problem } from '../../../schema/scope.js';
import { lookUp } from '../../../schema/spelling.js';
import { compileConnector } from '../connector.js';
import { readDocument } from '../file/document.js';
import { Placeholders } from '../file/placeholders.js';
import { pollersIn, type Poller } from '../file/resources.js';
import { inputsOf, type Input } from './inputs.js';
import { noteOddities, noteSlips } from './oddities.js';

/** It passes as a host, an id, a key and a number of minutes. */
const MADE_UP = '5';
const LEAST_DELAY_S = 120;
const LEAST_LOOKBACK_S = 900;

const REASONS: Record<string, string> = {
  poll_interval: 'Seconds between polls: one query window, which spares the quota.',
  ingestion_delay: 'Seconds by which windows stay behind the present, as APIs show events late.',
  dedupe: "Drop what was delivered before. A JSONPath to the event's id, such as $.id, is surer than true.",
  lookback: 'Seconds of the recent past to read again, for events that came later still.',
  ccf_overrides: 'Where a connector needs other settings than those above.',
};

export interface Imported {
  /** Absent if the file cannot be run. */
  config?: string;
  problems: Problem[];
}

/** `file` is how the config will name the connector file. */
export function importConnectors(text: string, file: string, name: string): Imported {
  const scope = Scope.root(() => ({ file, line: 0, isBlock: true }));
  const values: JsonObject = {};
  const placeholders = new Placeholders(values, new Set());
  const document = readDocument(text, placeholders, scope);
  const pollers = document ? pollersIn(document, placeholders) : [];
  const inputs = inputsOf(pollers).filter((input) => placeholders.valueOf(input.name) === undefined);
  for (const input of inputs)
    values[input.name] = input.isUrl ? 'https://example.com' : ([...input.choices][0] ?? MADE_UP);

  const device = {
    name,
    liveName: name,
    isReplay: false,
    properties: values,
    unresolved: new Set<string>(),
    baseDir: '.',
    secrets: new Secrets(),
    scope,
  };
  const settings = pollers.map((poller) => {
    const connector = compileConnector({ ...poller, settings: {} }, { device, placeholders });
    noteOddities(poller, connector?.schedule);
    return [poller.name, { ...safeSettings(connector?.schedule), dedupe: keyOf(poller) }] as const;
  });
  noteSlips(inputs, scope);
  // What is wrong only with a made-up value is no fault of the file.
  const problems = scope.problems.filter(
    ({ message }) => !message.includes(`"${MADE_UP}"`) && !/must be a URL/.test(message),
  );
  if (problems.some(({ severity }) => severity === 'error')) return { problems };
  return { problems, config: print(file, name, inputs, settings, problems) };
}

/** Where events are joined to a download link, that link is new in every poll, and so cannot be part of their key. */
function keyOf({ properties }: Poller): string | true {
  const steps = Object.values(lookUp(properties, 'stepCollectorConfigs') ?? {});
  const name = lookUp(steps.at(-1), 'joinedDataStepName');
  return typeof name === 'string' && lookUp(lookUp(properties, 'extra'), 'nestedTransformName') ? `$['${name}']` : true;
}

function safeSettings(schedule?: Schedule): JsonObject {
  const window = Math.ceil((schedule?.windowMs ?? 300_000) / SECOND);
  return {
    poll_interval: window,
    ingestion_delay: Math.max((schedule?.delayMs ?? 0) / SECOND, LEAST_DELAY_S),
    dedupe: true,
    lookback: schedule?.persistent ? 0 : Math.max(window, LEAST_LOOKBACK_S),
  };
}

function print(
  file: string,
  name: string,
  inputs: Input[],
  settings: (readonly [string, JsonObject])[],
  oddities: Problem[],
): string {
  const shared = settings[0]![1];
  const differences = settings
    .map(
      ([connector, own]) => [connector, Object.entries(own).filter(([key, value]) => shared[key] !== value)] as const,
    )
    .flatMap(([connector, entries]) => (entries.length > 0 ? [[connector, Object.fromEntries(entries)] as const] : []));
  const properties = {
    ccf_config_file: file,
    ...Object.fromEntries(inputs.map((input) => [input.name, valueFor(input, name)])),
    ...shared,
    ...(differences.length > 0 && { ccf_overrides: Object.fromEntries(differences) }),
  };
  const targets = [{ name: 'archive', type: 'file', properties: { location: './events' } }];
  const config = new Document({ devices: [{ id: 1, name, type: 'ccf', properties }], targets });
  const steps =
    'Fill in the blank values and set the variables. Then run `pollard validate`, `pollard test` and `pollard run`.';
  config.commentBefore = [steps, ...oddities.map(({ message }) => `Warning: ${message}`)]
    .map((line) => ` ${line.replace(/\s+/g, ' ')}`)
    .join('\n');

  const map = config.getIn(['devices', 0, 'properties']);
  for (const { key } of isMap(map) ? map.items : []) {
    if (!isScalar(key)) continue;
    const input = inputs.find((each) => each.name === key.value);
    const comment = input ? hintFor(input) : REASONS[String(key.value)];
    if (comment) key.commentBefore = ` ${comment}`;
  }
  return config.toString({ nullStr: '', lineWidth: 0 });
}

const isCode = ({ places }: Input): boolean => [...places].some((place) => /authorizationcode$/i.test(place));

function valueFor(input: Input, device: string): unknown {
  if (isCode(input)) return '';
  if (input.isList && input.choices.size > 0) return [...input.choices];
  const variable = `${device}_${input.name}`
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .replace(/\W+/g, '_')
    .toUpperCase();
  return input.isSecret ? `\${${variable.replace(/^\d/, '_$&')}}` : null;
}

function hintFor(input: Input): string {
  if (isCode(input)) return 'Leave this empty, and give the consent with `pollard auth login`.';
  const choices = input.choices.size > 0 ? ` The file looks for: ${[...input.choices].join(', ')}.` : '';
  return `${input.isUrl ? 'A URL with https://, for' : 'For'} ${[...input.places].slice(0, 3).join(', ')}.${choices}`.replace(
    /\s+/g,
    ' ',
  );
}
