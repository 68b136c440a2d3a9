// A device for a published file. It is compiled with made-up values, to learn its windows and likely mistakes.
import type { JsonObject } from '../../../json/value.js';
import type { Schedule } from '../../../model/polling/schedule.js';
import { SECOND } from '../../../model/window.js';
import { errorsAmong, Scope, type Problem } from '../../../schema/scope.js';
import { lookUp } from '../../../schema/spelling.js';
import type { DeviceInput } from '../../source.js';
import { compileConnector, streamOf } from '../connector.js';
import { readDocument } from '../file/document.js';
import { MOST_WORK, Placeholders } from '../file/placeholders.js';
import { quietly } from '../file/resolve.js';
import { pollersIn, type Kind, type Poller } from '../file/resources.js';
import { isBuiltIn, streamAmong } from '../rules.js';
import { eventTimeOf } from './event-time.js';
import { formOf } from './form.js';
import { inputsOf, type Input } from './inputs.js';
import { warnOfLikelyMistakes, warnOfMisspellings } from './likely-mistakes.js';
import { SIGN_INS } from './sign-ins.js';
import { definitionFor, type Bundle, type Rule, type SourceFile } from './solution.js';
import { madeUpDevice, ruleProblems } from './trial.js';

/** The first passes as an id, a key and a number of minutes, and the second as the end of a host's name. */
const MADE_UP = ['5', 'made-up'] as const;
/** The file is compiled once for each choice of its form, so it may do that much more work than at a start. */
const MOST_TRIALS = 10;
const LEAST_DELAY_S = 120;
/** Proofpoint's stream lags by half an hour or more once it is given a start time. */
const STREAM_DELAY_S = 3600;

export interface Draft {
  file: string;
  ruleFile?: string;
  steps: string[];
  /** Those of its connectors. */
  kinds: Kind[];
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
  const placeholders = new Placeholders(values, new Set(), MOST_TRIALS * MOST_WORK);
  const document = readDocument(file.text, placeholders, scope);
  const pollers = document ? pollersIn(document, placeholders) : [];
  const names = pollers.map(({ properties }) => quietly(lookUp(properties, 'connectorDefinitionName'), placeholders));
  const { steps, fields } = formOf(definitionFor(bundle, names).map(({ page }) => page));
  // What the form asks for is the user's to give, whatever default a template has for it.
  const inputs = inputsOf(pollers, fields).filter(
    ({ name, field }) => field ?? placeholders.valueOf(name) === undefined,
  );
  for (const { name, isUrl, choices, field } of inputs)
    values[name] = isUrl ? 'https://example.com' : (field?.preset ?? [...choices.keys()][0] ?? MADE_UP[0]);

  // Two inputs that name queues must not name the same one.
  if (pollers.some(({ kind }) => kind === 'StorageAccountBlobContainer'))
    for (const { name, places, isUrl } of inputs)
      if ([...places].every((place) => /dlqUri$/i.test(place)))
        values[name] = isUrl ? 'https://example.com/dead' : 'dead';
  for (const { kind } of pollers) Object.assign(values, { ...SIGN_INS[kind]?.madeUp, ...values });
  for (const input of inputs) {
    const users = pollers.filter(({ name }) => input.connectors.has(name));
    if (!input.isUrl) tryValues(input, values, () => errorsOf(users, values, placeholders), scope);
  }
  const device = madeUpDevice(values, scope);
  const tried = pollers.map((poller) => {
    const connector = compileConnector({ ...poller, settings: {} }, { device, placeholders });
    warnOfLikelyMistakes(poller, connector?.schedule);
    const stream = streamOf(poller.properties, placeholders) ?? '';
    const rule = ruleFor(stream, bundle.rules, poller.scope);
    const time = rule && eventTimeOf(rule, stream);
    const settings = { ...safeSettings(poller, connector?.schedule), ...(time && { event_time: time }) };
    return { poller, ruleFile: rule?.file, settings, isChecked: connector !== undefined };
  });
  warnOfMisspellings(inputs, scope);
  if (realProblems(scope.problems).some(({ severity }) => severity === 'error'))
    return { drafts: [], problems: realProblems(scope.problems) };
  for (const { poller } of tried.filter(({ isChecked }) => !isChecked))
    poller.scope.warn('can be checked in full only with its real values. Fill them in, and run `pollard validate`.');

  const drafts = [...new Set(tried.map(({ ruleFile }) => ruleFile))].map((ruleFile): Draft => {
    const own = tried.filter((each) => each.ruleFile === ruleFile);
    const others = tried.filter((each) => !own.includes(each)).map(({ poller }) => poller.name);
    return {
      file: file.path,
      ruleFile: ruleFile && canRun(ruleFile, file, others, device) ? ruleFile.path : undefined,
      steps,
      kinds: [...new Set(own.map(({ poller }) => poller.kind))],
      inputs: inputs.filter(({ connectors }) => own.some(({ poller }) => connectors.has(poller.name))),
      settings: new Map(own.map(({ poller, settings }) => [poller.name, settings])),
      others,
    };
  });
  return { drafts, problems: realProblems(scope.problems) };
}

/**
 * Gives an input the value with which the file does best. A choice that cannot run is no fault of the file while another
 * can: it is told of, and no longer offered.
 */
function tryValues({ name, choices, field }: Input, values: JsonObject, errors: () => Problem[], scope: Scope): void {
  if (choices.size === 0 && errors().length === 0) return;
  // Without a form, the file names only the choices that it treats apart, and any other may serve.
  const candidates = new Set([String(values[name]), ...choices.keys(), ...(field?.options ? [] : MADE_UP)]);
  const trials = Array.from(candidates, (choice) => {
    values[name] = choice;
    const all = errors();
    return { choice, count: all.length, real: realProblems(all).map(({ message }) => message) };
  });
  const [best, ...others] = trials.sort((a, b) => a.real.length - b.real.length || a.count - b.count);
  values[name] = best!.choice;
  for (const { choice, real } of others) {
    const reason = real.find((message) => !best!.real.includes(message));
    if (reason === undefined || !choices.delete(choice)) continue;
    scope.warn(`The choice "${choice}" for "${name}" cannot be run: ${reason}`);
    if (field?.preset === choice) field.preset = undefined;
  }
}

function errorsOf(pollers: Poller[], values: JsonObject, placeholders: Placeholders): Problem[] {
  const scope = Scope.root();
  const device = madeUpDevice(values, scope);
  for (const poller of pollers) compileConnector({ ...poller, scope, settings: {} }, { device, placeholders });
  return errorsAmong(scope.problems);
}

/** What is wrong only with a made-up value is no fault of the file. */
function realProblems(problems: Problem[]): Problem[] {
  return problems.filter(
    ({ message }) =>
      !MADE_UP.some((value) => message.includes(`"${value}"`)) && !/must be a URL|private key/.test(message),
  );
}

function ruleFor(stream: string, rules: Rule[], scope: Scope): Rule | undefined {
  const rule = rules.find(({ flows }) => flows.some(({ streams }) => streamAmong(streams, stream) !== undefined));
  if (isBuiltIn(stream))
    scope.warn(`sends to the built-in stream "${stream}", which only Azure can shape into its table's columns.`);
  else if (!rule && rules.length > 0)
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

/** It sets no lookback, since only the default one adapts. */
function safeSettings(poller: Poller, schedule?: Schedule): JsonObject {
  // Neither a queue nor a sender has windows, and equal lines of a log are no repeats.
  if (poller.kind !== 'RestApiPoller' && poller.kind !== 'WebSocket') return {};
  const window = Math.ceil((schedule?.windowMs ?? 300_000) / SECOND);
  const isStream = poller.kind === 'WebSocket';
  return {
    poll_interval: window,
    ingestion_delay: Math.max((schedule?.delayMs ?? 0) / SECOND, isStream ? STREAM_DELAY_S : LEAST_DELAY_S),
    dedupe: keyOf(poller),
  };
}
