// A response without events is an empty page only if it holds nothing else of weight: neither records that the events
// path has missed, nor the report of an error.
import type { JsonNode } from '../../json/node.js';
import { JsonPath } from '../../json/path.js';
import { Failure } from '../../model/failure.js';
import type { Secrets } from '../../model/secrets.js';
import { describeRequest } from '../request.js';
import type { HttpResponse } from '../response.js';
import { FailedCheck, isNothing } from './checks.js';

const MAX_DEPTH = 6;
/** What APIs put beside their records, to describe the request, the answer or the way to the next. */
const ASIDE =
  /(links?|warnings?|errors?)$|^(meta(data)?|responsemetadata|paging|pagination|pageinfo|notices|hints|debug|extensions|facets|aggregations|columns|fields|schema|headers|glossary|filters?|sort(by|s)?|order(by)?|query|request|param(eter)?s)$/;
/** All the keys of a link or of a remark, under whichever name they are listed. */
const REMARK_KEY = /^(rel|href|method|code|type|level|message|text|detail)$/i;
/** Under these names, even a list of plain texts is what was asked for. */
const EVENTS_KEY = /^(items|data|results|events|logs|lines|records|entries|value|resources|ids)$/i;
const ERROR_KEY = /^(errors?|error_?(message|msg|description)|fault)$/i;
const SUCCESS_KEY = /^(ok|success)$/i;
const STATUS_KEY = /^(stat|status|code|status_?code)$/i;
const MESSAGE_KEY = /^(message|msg|detail)$/i;
const TROUBLE =
  /(?<!no |without )error|exceeded|too many|denied|unauthori[sz]ed|forbidden|invalid|expired|unavailable|maintenance|failed|try again|timed out/i;
const REPORT_KEY = /^(error\w*|fault|ok|success|stat|status|code|message|details?|request_?id)$/i;
/** Where a path begins to choose among the elements of a list. */
const CHOICE = /\.?\[\s*(\*|\?|-?\d*\s*[:,\]])|\.\*/g;
/** How some APIs word an empty page as an error. */
export const NONE_FOUND =
  /\bno (\w+ ){0,2}(records?|results?|data|events?|logs?|items?|entries|rows)\b(?! (source|store|access|permission))/i;

type Answer = Pick<HttpResponse, 'request'>;

/** Where the events of a response should be. */
export interface Expected {
  paths: JsonPath[];
  /** The name under which the paths are configured. */
  setting: string;
  ignored?: JsonPath[];
}

export interface List {
  keys: string[];
  node: JsonNode;
}

/** Throws unless a response that gave no event is truly an empty page. */
export function checkEmptyPage(document: JsonNode[], expected: Expected, answer: Answer, secrets: Secrets): void {
  const { paths, setting, ignored } = expected;
  const missed = paths.map((path) => missedBy(path, document));
  const lists = missed.includes(undefined) ? undefined : missed.flatMap((each) => each!);
  const unread = lists?.find((list) => holdsRecords(list) && !isIgnored(list.keys, ignored));
  if (unread) {
    const escape = ignored ? ' If they are no events, list that path in ignoredJsonPaths.' : '';
    const written = paths.map(({ text }) => text).join(', ');
    throw unreadRecords(unread, `${setting} (${written}) finds nothing. Correct the path.${escape}`, answer, secrets);
  }
  for (const body of document) checkOutcome(body, { ignored, hasList: !lists }, answer, secrets);
}

/** The lists that a path may have been meant for, or nothing if it has reached its own. */
function missedBy(path: JsonPath, document: JsonNode[]): List[] | undefined {
  if (path.last(document)) return undefined;
  // What follows the start of a filter is the filter's own.
  const [outside = '', filter] = path.text.split(/(?<=\[\s*\?)/);
  const choices = Array.from(outside.matchAll(CHOICE), ({ index }) => index).reverse();
  for (const [later, index] of choices.entries()) {
    const stem = pathOf(path.text.slice(0, index));
    const lists = stem?.all(document).filter(({ type }) => type === 'array') ?? [];
    if (lists.length === 0) continue;
    const keys = stem!.text.match(/[^$.[\]'"]+/g) ?? [];
    if (later > 0) {
      // The inner list may be left out where it is empty.
      const firsts = lists.flatMap((list) => firstOf(list) ?? []);
      return firsts.length > 0 ? firsts.flatMap((first) => [...listsIn(first, [...keys, '*'])]) : undefined;
    }
    // A filter or an index may well choose nothing, but `[*].key` is meant to be in each record.
    const isForAll = filter === undefined && /^\.?(\*|\[\s*\*\s*\])./.test(path.text.slice(index));
    const isLacking = isForAll && lists.some(firstOf) && path.all(document).length === 0;
    return isLacking ? lists.map((node) => ({ keys, node })) : undefined;
  }
  return document.flatMap((body) => [...listsIn(body)]);
}

/** Nothing where the text was cut inside a quoted key. */
function pathOf(text: string): JsonPath | undefined {
  try {
    return new JsonPath(text);
  } catch {
    return undefined;
  }
}

/** The lists of a value that are no aside, apart from those within other lists. */
export function* listsIn(node: JsonNode, keys: string[] = []): Generator<List> {
  if (node.type === 'array') yield { keys, node };
  if (keys.length >= MAX_DEPTH) return;
  for (const [key, value] of node.entries()) {
    if (!ASIDE.test(key.toLowerCase().replace(/[^a-z]/g, ''))) yield* listsIn(value, [...keys, key]);
  }
}

/** Whether a body has several values, or a list with something in it. */
export function holdsList(document: JsonNode[]): boolean {
  return document.length > 1 || document.some((body) => [...listsIn(body)].some(({ node }) => firstOf(node)));
}

export function holdsRecords({ keys, node }: List): boolean {
  const [first, name = 'items'] = [firstOf(node), keys.at(-1)];
  if (first?.type === 'array') return firstOf(first) !== undefined;
  if (first?.type !== 'object') return first !== undefined && !isNothing(first) && EVENTS_KEY.test(name);
  const isRemark = /(messages?|info|notes)$/i.test(name) || first.get('href') !== undefined;
  return first.entries().some(([key]) => !isRemark || !REMARK_KEY.test(key));
}

function firstOf(list: JsonNode): JsonNode | undefined {
  return list.childrenInRuns().next().value?.[0];
}

/** Throws if the body is nothing but the report of an error, which a path such as `$` would take for an event. */
export function checkForError(
  [body, second]: JsonNode[],
  { ignored }: Expected,
  answer: Answer,
  secrets: Secrets,
): void {
  if (second || body?.type !== 'object' || !body.entries().every(([key]) => REPORT_KEY.test(key))) return;
  if (body.entries().some(([key]) => ERROR_KEY.test(key))) checkOutcome(body, { ignored }, answer, secrets);
}

/** Throws if a body reports an error. Beside the list that was asked for, a status or a message may be a record's. */
export function checkOutcome(
  body: JsonNode,
  { ignored, hasList }: { ignored?: JsonPath[]; hasList?: boolean },
  { request }: Answer,
  secrets: Secrets,
): void {
  const isFailed = ([key, value]: [string, JsonNode]): boolean => {
    if (ERROR_KEY.test(key)) return !isNoError(value);
    if (SUCCESS_KEY.test(key)) return /^false$/i.test(value.text);
    if (hasList) return false;
    if (STATUS_KEY.test(key)) return /^(error|fail(ed|ure)?|(?!404)[45]\d\d)$/i.test(value.text);
    return MESSAGE_KEY.test(key) && value.type === 'string' && TROUBLE.test(value.text);
  };
  const [key] = body.entries().find((entry) => isFailed(entry) && !isIgnored([entry[0]], ignored)) ?? [];
  const isBareText = !hasList && body.type === 'string' && body.text !== '';
  if ((key === undefined && !isBareText) || NONE_FOUND.test(body.json)) return;
  const escape = key && ignored ? ` If that means an empty page, list $.${key} in ignoredJsonPaths.` : '';
  const message = `The response to ${describeRequest(request)} has no events, and reports an error: ${secrets.excerpt(body.line.toString())}${escape}`;
  throw new FailedCheck(message, { kind: 'response', summary: 'response reports an error', refused: true });
}

function isNoError(value: JsonNode): boolean {
  if (value.type === 'object') return value.children().every(isNoError);
  return isNothing(value) || /^(0|ok|none|success|no ?errors?)$/i.test(value.text);
}

export function unreadRecords({ keys }: List, but: string, { request }: Answer, secrets: Secrets): Failure {
  const path = keys.map((key) => (/^(\w+|\*)$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`)).join('');
  const message = `The response to ${describeRequest(request)} has records at $${secrets.excerpt(path)}, but ${but}`;
  return new Failure(message, { kind: 'response', summary: 'events under another key' });
}

/** Whether one of the paths names this place, or one around it. */
export function isIgnored(keys: string[], ignored: JsonPath[] = []): boolean {
  return ignored.some(({ location }) => location?.every((key, index) => key === keys[index]));
}
