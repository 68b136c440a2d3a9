// A device for a published connector file. The file is compiled with made-up values, to learn its windows and its oddities.
import type { JsonObject } from '../../../json/value.js';
import type { Schedule } from '../../../model/schedule.js';
import { Secrets } from '../../../model/secrets.js';
import { SECOND } from '../../../model/window.js';
import { Scope, type Problem } from '../../../schema/scope.js';
import { folded, lookUp } from '../../../schema/spelling.js';
import type { DeviceInput } from '../../source.js';
import { compileConnector, streamOf } from '../connector.js';
import { readDocument } from '../file/document.js';
import { Placeholders } from '../file/placeholders.js';
import { pollersIn, type Poller } from '../file/resources.js';
import { eventTimeOf } from './event-time.js';
import { formOf } from './form.js';
import { inputsOf, type Input } from './inputs.js';
import { noteOddities, noteSlips } from './oddities.js';
import { ruleProblems } from './rule-check.js';
import { definitionFor, quietly, type Bundle, type Rule, type SourceFile } from './solution.js';

/** It passes as a host, an id, a key and a number of minutes. */
const MADE_UP = '5';
const LEAST_DELAY_S = 120;
/** Proofpoint's stream lags by half an hour or more once it is given a start time. */
const STREAM_DELAY_S = 3600;
const LEAST_LOOKBACK_S = 900;

export interface Draft {
  file: string;
  ruleFile?: string;
  steps: string[];
  needsAws: boolean;
  inputs: Input[];
  /** By connector. */
  settings: Map<string, JsonObject>;
  /** The file's other connectors, which have another rule and so another device. */
  others: string[];
}

export interface Trial {
  /** None if the file cannot be run. */
  drafts: Draft[];
  problems: Problem[];
}

export function tryOut(bundle: Bundle): Trial {
  const { file } = bundle;
  const scope = Scope.root(() => ({ file: file.path, line: 0, isBlock: true }));
  const values: JsonObject = {};
  const placeholders = new Placeholders(values, new Set());
  const document = readDocument(file.text, placeholders, scope);
  const pollers = document ? pollersIn(document, placeholders) : [];
  const names = pollers.map(({ properties }) => quietly(lookUp(properties, 'connectorDefinitionName'), placeholders));
  const { steps, fields } = formOf(definitionFor(bundle, names).map(({ page }) => page));
  // What the form asks for is the user's to give, whatever default a template has for it.
  const inputs = inputsOf(pollers, fields).filter(
    ({ name, field }) => field ?? placeholders.valueOf(name) === undefined,
  );
  for (const { name, isUrl, choices } of inputs)
    values[name] = isUrl ? 'https://example.com' : ([...choices.keys()][0] ?? MADE_UP);

  if (pollers.some(isQueue)) values.aws = { access_key_id: MADE_UP, secret_access_key: MADE_UP };
  const device = madeUpDevice(values, scope);
  const tried = pollers.map((poller) => {
    const connector = compileConnector({ ...poller, settings: {} }, { device, placeholders });
    noteOddities(poller, connector?.schedule);
    const stream = streamOf(poller.properties, placeholders) ?? '';
    const rule = ruleFor(stream, bundle.rules, poller.scope);
    const time = rule && eventTimeOf(rule, stream);
    const settings = { ...safeSettings(poller, connector?.schedule), ...(time && { event_time: time }) };
    return { poller, ruleFile: rule?.file, settings };
  });
  noteSlips(inputs, scope);
  if (realProblems(scope).some(({ severity }) => severity === 'error'))
    return { drafts: [], problems: realProblems(scope) };

  const drafts = [...new Set(tried.map(({ ruleFile }) => ruleFile))].map((ruleFile): Draft => {
    const own = tried.filter((each) => each.ruleFile === ruleFile);
    const others = tried.filter((each) => !own.includes(each)).map(({ poller }) => poller.name);
    return {
      file: file.path,
      ruleFile: ruleFile && canRun(ruleFile, file, others, device) ? ruleFile.path : undefined,
      steps,
      needsAws: own.some(({ poller }) => isQueue(poller)),
      inputs: inputs.filter(({ connectors }) => own.some(({ poller }) => connectors.has(poller.name))),
      settings: new Map(own.map(({ poller, settings }) => [poller.name, settings])),
      others,
    };
  });
  return { drafts, problems: realProblems(scope) };
}

function isQueue({ kind }: Poller): boolean {
  return kind === 'AmazonWebServicesS3';
}

function madeUpDevice(properties: JsonObject, scope: Scope): DeviceInput {
  const names = { name: 'import', liveName: 'import' };
  return { ...names, isReplay: false, properties, unresolved: new Set(), baseDir: '.', secrets: new Secrets(), scope };
}

/** What is wrong only with a made-up value is no fault of the file. */
function realProblems({ problems }: Scope): Problem[] {
  return problems.filter(
    ({ message }) => !message.includes(`"${MADE_UP}"`) && !/must be a URL|private key/.test(message),
  );
}

function ruleFor(stream: string, rules: Rule[], scope: Scope): Rule | undefined {
  const rule = rules.find(({ flows }) => flows.some(({ streams }) => streams.includes(folded(stream))));
  if (!rule && rules.length > 0)
    scope.warn(`sends to the stream "${stream}", which no rule here takes. Its events stay as the API sends them.`);
  return rule;
}

/** A rule that cannot run is left out, since the events are of use without it. */
function canRun(rule: SourceFile, file: SourceFile, disabled: string[], device: DeviceInput): boolean {
  const problems = ruleProblems(rule, file, disabled, device);
  for (const { severity, ...problem } of problems) {
    const outcome = severity === 'error' ? ' So the rule is left out, and events stay as the API sends them.' : '';
    device.scope.problems.push({ ...problem, severity: 'warning', message: problem.message + outcome });
  }
  return problems.every(({ severity }) => severity !== 'error');
}

/** Where events are joined to a download link, that link is new in every poll, and so cannot be part of their key. */
function keyOf({ properties }: Poller): string | true {
  const steps = Object.values(lookUp(properties, 'stepCollectorConfigs') ?? {});
  const name = lookUp(steps.at(-1), 'joinedDataStepName');
  return typeof name === 'string' && lookUp(lookUp(properties, 'extra'), 'nestedTransformName') ? `$['${name}']` : true;
}

function safeSettings(poller: Poller, schedule?: Schedule): JsonObject {
  // A queue has no windows, and equal lines of a log are no repeats.
  if (isQueue(poller)) return {};
  const window = Math.ceil((schedule?.windowMs ?? 300_000) / SECOND);
  const isStream = poller.kind === 'WebSocket';
  return {
    poll_interval: window,
    ingestion_delay: Math.max((schedule?.delayMs ?? 0) / SECOND, isStream ? STREAM_DELAY_S : LEAST_DELAY_S),
    dedupe: keyOf(poller),
    lookback: schedule?.persistent || isStream ? 0 : Math.max(window, LEAST_LOOKBACK_S),
  };
}
