// Sorts the files of a solution, or of many. Their names follow no rule, so each is known by the types of its resources.
import { basename, dirname, normalize, relative, sep } from 'node:path';
import { Scope } from '../../../schema/scope.js';
import { folded, listAt, lookUp, textAt } from '../../../schema/spelling.js';
import { streamOf } from '../connector.js';
import { readDocument } from '../file/document.js';
import { Placeholders } from '../file/placeholders.js';
import { quietly } from '../file/resolve.js';
import { isTemplate, resourcesIn, typeOf } from '../file/templates.js';

/** A file without one of these words is no part of a connector, and need not be parsed. */
export const CONNECTOR_WORDS =
  /RestApiPoller|dcrConfig|sqsUrls|subscriptionNames|queueUri|"WebSocket"|dataCollectionRules"|dataConnectorDefinitions"/i;
const POLLER_WORDS = /RestApiPoller|dcrConfig/i;

export interface SourceFile {
  /** As the config will name it. */
  path: string;
  text: string;
}

/** A data collection rule. */
export interface Rule {
  file: SourceFile;
  declarations: unknown;
  flows: { streams: string[]; query: string }[];
}

export interface Definition {
  file: SourceFile;
  /** What a poller may call it, in lower case. */
  names: string[];
  /** Its `connectorUiConfig`. */
  page: unknown;
}

/** A file of connectors, with the rules and definitions around it, nearest first. */
export interface Bundle {
  file: SourceFile;
  rules: Rule[];
  definitions: Definition[];
}

interface Contents extends Bundle {
  hasConnectors: boolean;
  streams: string[];
  isTemplate: boolean;
}

/** `files` are those of one solution. */
export function bundlesIn(files: SourceFile[]): Bundle[] {
  const contents = files.map(contentsOf);
  const kept = contents.filter((each) => each.hasConnectors && !each.isTemplate);
  // A template repeats the files from which it was made. The packaged one is the one that Sentinel installs.
  const templates = contents.filter((each) => each.hasConnectors && each.isTemplate);
  for (const template of templates.sort((a, b) => Number(isPackaged(b.file)) - Number(isPackaged(a.file)))) {
    const isRepeated = kept.some(({ streams }) => streams.some((stream) => template.streams.includes(stream)));
    if (!isRepeated) kept.push(template);
  }
  return kept.map(({ file }) => {
    const rank = (other: Contents): number =>
      other.file === file ? -1 : 2 * stepsBetween(file, other.file) + Number(other.isTemplate);
    const near = contents.toSorted((a, b) => rank(a) - rank(b));
    return { file, rules: near.flatMap(({ rules }) => rules), definitions: near.flatMap((each) => each.definitions) };
  });
}

/** In a checkout of Azure/Azure-Sentinel, the folder of the solution that a file belongs to. Elsewhere, none. */
export function solutionOf(path: string): string | undefined {
  const parts = normalize(path).split(sep);
  const end = parts.findLastIndex((part) => /^(data ?connectors|package)$/i.test(part));
  return end < 0 ? undefined : parts.slice(0, end).join(sep) || '.';
}

/** The definition that one of `names` refers to, or else the only one beside the file. */
export function definitionFor({ file, definitions }: Bundle, names: string[]): Definition[] {
  const named = names.flatMap((name) => definitions.find((each) => each.names.includes(folded(name))) ?? []);
  if (named.length > 0) return [...new Set(named)];
  return definitions.filter((each) => stepsBetween(file, each.file) === 0).slice(0, 1);
}

function contentsOf(file: SourceFile): Contents {
  const placeholders = new Placeholders({}, new Set());
  const document = readDocument(file.text, placeholders, Scope.root());
  const resources = document ? resourcesIn(document, placeholders).map(({ value }) => value) : [];
  const ofType = (type: string): unknown[] => resources.filter((resource) => typeOf(resource) === type);
  const connectors = [...ofType('dataconnectors'), ...ofType('')]
    .map((resource) => ({ kind: textAt(resource, 'kind'), properties: lookUp(resource, 'properties') }))
    .filter(
      ({ kind, properties }) =>
        POLLER_WORDS.test(kind) || ['dcrConfig', 'request', 'sqsUrls'].some((key) => lookUp(properties, key)),
    );
  return {
    file,
    // A connector file that cannot be read is reported, and not passed over.
    hasConnectors: document ? connectors.length > 0 : POLLER_WORDS.test(file.text),
    streams: connectors.flatMap(({ properties }) => streamOf(properties ?? {}, placeholders) ?? []),
    isTemplate: document ? isTemplate(document.value) : isPackaged(file),
    rules: ofType('datacollectionrules').map((resource) => ruleOf(resource, file, placeholders)),
    definitions: ofType('dataconnectordefinitions').map((resource) => {
      const page = lookUp(lookUp(resource, 'properties'), 'connectorUiConfig');
      const names = [lookUp(page, 'id'), lookUp(resource, 'name'), lookUp(page, 'title')];
      return { file, page, names: names.map((name) => folded(quietly(name, placeholders).replace(/.*\//, ''))) };
    }),
  };
}

function ruleOf(resource: unknown, file: SourceFile, placeholders: Placeholders): Rule {
  const properties = lookUp(resource, 'properties');
  const flows = listAt(properties, 'dataFlows').map((flow) => ({
    streams: listAt(flow, 'streams').map((stream) => folded(quietly(stream, placeholders))),
    query: quietly(lookUp(flow, 'transformKql'), placeholders),
  }));
  return { file, declarations: lookUp(properties, 'streamDeclarations'), flows };
}

function isPackaged({ path }: SourceFile): boolean {
  return folded(basename(path)) === 'maintemplate.json';
}

function stepsBetween(a: SourceFile, b: SourceFile): number {
  return relative(dirname(a.path), dirname(b.path)).split(sep).filter(Boolean).length;
}
