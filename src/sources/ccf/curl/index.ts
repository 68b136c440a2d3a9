// `import --curl`: tries a request, and writes a config with a connector that pages, follows time and deduplicates.
import { Document, isMap, isScalar } from 'yaml';
import { DEFAULT_TRANSPORT } from '../../../http/client.js';
import { splitQuery, type HttpRequest } from '../../../http/request.js';
import { certificatesOf, tlsBlock, withPemFiles } from '../../../http/tls.js';
import type { JsonObject } from '../../../json/value.js';
import { UserError } from '../../../model/failure.js';
import { Secrets } from '../../../model/secrets.js';
import { counted } from '../../../model/wording.js';
import { parse } from '../../../schema/parse.js';
import { errorsAmong, Scope } from '../../../schema/scope.js';
import { comment } from '../import/config.js';
import { madeUpDevice } from '../import/trial.js';
import { ccf } from '../index.js';
import { parseCurl } from './command.js';
import { withoutCredentials, type Credential } from './credentials.js';
import { Listing, type Notes } from './events.js';
import { atFirstPage, PagingFinder } from './paging.js';
import { Prober } from './probe.js';
import { findWindow, UNQUOTED, type Timing } from './window.js';

/** Seconds between polls, which spare the quota of an API that nobody has asked about it. */
const POLL_INTERVAL_S = { withWindow: 60, without: 900 };

export interface CurlImport {
  config: string;
  /** What could not be found out. The config's comments say it too. */
  doubts: string[];
}

export async function importCurl(text: string, givenName?: string): Promise<CurlImport> {
  const command = parseCurl(text);
  const name = givenName ?? deviceNameOf(command.request.url);
  const secrets = new Secrets();
  secrets.add(command.request.headers.authorization?.replace(/^\S+ +/, ''));
  for (const { value } of withoutCredentials(command.request, name, command.variables).credentials) secrets.add(value);
  const [findings, doubts]: [string[], string[]] = [[], []];
  const notes: Notes = {
    found: (note) => findings.push(secrets.scrub(note)),
    doubt: (note) => doubts.push(secrets.scrub(note)),
  };

  const prober = new Prober(command.request, transportOf(command.tls), secrets);
  const request = atFirstPage(command.request);
  if (request !== command.request)
    notes.found('The command asked for a later page. The connector begins at the first.');
  const first = await prober.first(request);
  const listing = new Listing(first, notes);
  const pager = new PagingFinder(request, listing, prober, notes);
  const paging = await pager.find(first);
  const timing = await findWindow({ request, first, listing, prober, notes });
  if (prober.isCutShort) notes.doubt('Not everything could be tried, since the API failed or the requests ran out.');

  const timed = timing?.withVariables(pager.request) ?? pager.request;
  const { request: open, auth, credentials } = withoutCredentials(timed, name, command.variables);
  if (open.headers.cookie ?? auth?.ApiKeyName === 'cookie')
    notes.doubt("The command has a browser's cookies, which will expire. Use a key of the API, if it has any.");
  const response = { eventsJsonPaths: [listing.path.text], ...(listing.isLines && { format: 'jsonl' }) };
  const connector = {
    name: /([\w-]*[a-z][\w-]*)(\.\w+)?\W*$/i.exec(new URL(open.url).pathname.replace(/%7B.*%7D/g, ''))?.[1] ?? 'events',
    kind: 'RestApiPoller',
    properties: { auth, request: { ...requestBlockOf(open), ...timing?.options }, paging, response },
  };
  const properties = {
    ...Object.fromEntries(credentials.map(({ property, reference }) => [property, reference])),
    poll_interval: timing ? POLL_INTERVAL_S.withWindow : POLL_INTERVAL_S.without,
    ...keySettings(listing, timing, notes),
    ...(Object.keys(command.tls).length > 0 && { tls: command.tls }),
    ccf_config: `${JSON.stringify(connector, null, 2)}\n`,
  };
  for (const message of errorsIn(properties, credentials)) notes.doubt(`The config needs mending: ${message}`);
  const heading = [
    `Made from a curl command, with ${counted(prober.sent, 'request')}. Set the variables, and run \`pollard test\`.`,
    ...findings,
    ...doubts.map((doubt) => `CHECK: ${doubt}`),
  ];
  return { config: printConfig(name, properties, credentials, heading), doubts };
}

function deviceNameOf(url: string): string {
  const label = new URL(url).hostname.split('.').at(-2) ?? '';
  return /^[a-z][\w-]{2,}$/.test(label) ? label : 'api';
}

function transportOf(written: JsonObject): typeof DEFAULT_TRANSPORT {
  const scope = Scope.root();
  const tls = parse(tlsBlock, withPemFiles({ tls: written }, '.', scope).tls, scope.at('tls'));
  if (!tls || scope.errorCount > 0) throw new UserError(scope.problems.map(({ message }) => message).join('\n'));
  return { ...DEFAULT_TRANSPORT, insecure: tls.insecure_skip_verify ?? false, certificates: certificatesOf(tls) };
}

function requestBlockOf({ method, url, headers, body }: HttpRequest): JsonObject {
  const withHoles = (text: string): string =>
    text.replace(/%7B%7B(\w+)%7D%7D/g, '{{$1}}').replace(/%7B(_QueryWindow\w+)%7D/g, '{$1}');
  const own = Object.keys(headers).length > 0 && { headers };
  if (method !== 'GET') {
    const template = body && withHoles(body).replace(new RegExp(`"${UNQUOTED}([^"]*)"`, 'g'), '$1');
    return { apiEndpoint: withHoles(url), httpMethod: method, ...own, queryParametersTemplate: template };
  }
  const [apiEndpoint, query] = splitQuery(url);
  const pairs = new URLSearchParams(query);
  const entries = [...new Set(pairs.keys())].map((key) => [
    key,
    pairs.getAll(key)[1] ? pairs.getAll(key) : pairs.get(key),
  ]);
  return {
    apiEndpoint,
    ...own,
    ...(entries.length > 0 && { queryParameters: Object.fromEntries(entries) as JsonObject }),
  };
}

/** A key without the time of the last change would drop every later edit of a record. */
function keySettings({ id, created, updated }: Listing, timing: Timing | undefined, notes: Notes): JsonObject {
  const isByCreation = timing?.name.includes('creat') === true;
  const time = isByCreation ? (created ?? updated) : (updated ?? created);
  const eventTime = time && { event_time: time.path.text };
  if (updated && isByCreation)
    notes.doubt('The window selects by the time of creation, so later edits of a record are not seen.');
  if (id && updated) {
    notes.found(`A record is known by ${id.path.text} and ${updated.path.text}, so each edit arrives as an event.`);
    return { dedupe: [id.path.text, updated.path.text], ...eventTime };
  }
  if (id && timing) {
    notes.found(`An event is known by ${id.path.text}. If records are edited later, set dedupe to true.`);
    return { dedupe: id.path.text, ...eventTime };
  }
  if (id)
    notes.found(
      `Whole records are compared, so that edits arrive. If that repeats events, set dedupe to ${id.path.text}.`,
    );
  else notes.doubt('No id was found, so whole events are compared. If they have one, name it in dedupe.');
  return { dedupe: true, ...eventTime };
}

function errorsIn(written: JsonObject, credentials: Credential[]): string[] {
  const scope = Scope.root();
  const values = Object.fromEntries(credentials.map(({ property, value }) => [property, value]));
  const properties = withPemFiles({ ...written, ...values }, '.', scope);
  ccf.compile(madeUpDevice(properties, scope));
  return errorsAmong(scope.problems).map(({ message }) => message);
}

function printConfig(name: string, properties: JsonObject, credentials: Credential[], heading: string[]): string {
  const config = new Document({
    devices: [{ id: 1, name, type: 'ccf', properties }],
    targets: [{ name: 'archive', type: 'file', properties: { location: './events' } }],
  });
  config.commentBefore = comment(heading);
  const map = config.getIn(['devices', 0, 'properties']);
  for (const { key } of isMap(map) ? map.items : []) {
    const credential = isScalar(key) && credentials.find(({ property }) => property === key.value);
    if (credential) key.commentBefore = comment([`${credential.place}.`]);
  }
  return config.toString({ lineWidth: 0 });
}
