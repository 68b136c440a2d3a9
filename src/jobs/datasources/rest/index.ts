import { z } from 'zod';
import { DEFAULT_TRANSPORT } from '../../../http/client.js';
import type { HttpContext } from '../../../http/context.js';
import { allEventsAt, decodeJson } from '../../../http/decoding/json.js';
import type { Content } from '../../../http/decoding/parts.js';
import { checkEmptyPage, checkForError } from '../../../http/decoding/unread-records.js';
import { linkPager } from '../../../http/paging/link.js';
import { offsetPager } from '../../../http/paging/offset.js';
import { SINGLE_PAGE, type Pager } from '../../../http/paging/pager.js';
import { incompleteRead, paginateWhole, type Listing } from '../../../http/paging/paginate.js';
import { describeRequest, originOf, splitQuery, withHeaders, withJsonBody } from '../../../http/request.js';
import type { HttpResponse } from '../../../http/response.js';
import { JsonPath } from '../../../json/path.js';
import { parseContainer } from '../../../json/value.js';
import { Failure } from '../../../model/failure.js';
import type { Page, Position } from '../../../model/page.js';
import { isSecretName } from '../../../model/secrets.js';
import { SECOND } from '../../../model/window.js';
import {
  headerName,
  headerValue,
  httpUrl,
  isHttpUrl,
  optionalText,
  requiredText,
  textAs,
} from '../../../schema/fields.js';
import { defineDataSource, filledIn, heading, insecure, timeout, type Statement } from '../datasource.js';

/** OData's names, such as `@odata.nextLink`, hold a dot of their own. */
const field = textAs((text) => new JsonPath(text.startsWith('@') ? `$[${JSON.stringify(text)}]` : text));

/** A pair is `key` and `value`, `name` and `value`, or `key` and `name`. */
const headerList = z
  .array(
    z
      .strictObject({ key: z.string().optional(), name: z.string().optional(), value: z.string().optional() })
      .transform(({ key, name, value }) => (key === undefined ? { key: name, value } : { key, value: value ?? name }))
      .pipe(z.object({ key: headerName, value: headerValue })),
  )
  .transform((list) => Object.fromEntries(list.map(({ key, value }) => [key, value])));

/** A form that is exported holds the fields of every type, with the unused ones blank. */
const pagination = z
  .strictObject({
    paginationtype: z.enum(['nexturl', 'offset']).optional(),
    nexturlfield: optionalText.pipe(field.optional()),
    offset: optionalText,
    totalfield: optionalText.pipe(field.optional()),
  })
  .superRefine((given, context) => {
    const { paginationtype: type, nexturlfield, offset } = given;
    const needed = type
      ? ({ nexturl: 'nexturlfield', offset: 'offset' } as const)[type]
      : (nexturlfield ?? offset) && 'paginationtype';
    if (needed && !given[needed]) context.addIssue({ code: 'custom', path: [needed], message: 'is missing.' });
  });

const fields = z.strictObject({
  ...heading,
  host: requiredText,
  scheme: z.enum(['https', 'http']).default('https'),
  timeout,
  method: z.enum(['GET', 'POST', 'PUT']).default('GET'),
  headers: z.union([z.record(headerName, headerValue), headerList]).default({}),
  body: z.unknown().optional(),
  pagination: pagination.optional(),
  recordspath: field.optional(),
  trusted_origins: z.array(httpUrl).default([]).describe('Other origins that may receive the headers.'),
  insecure_skip_verify: insecure,
});

type Fields = z.output<typeof fields>;

export const rest = defineDataSource(fields, (given, { scope, secrets }) => {
  const root = (given.host.includes('://') ? given.host : `${given.scheme}://${given.host}`).replace(/\/+$/, '');
  if (!isHttpUrl(root)) return scope.at('host').error('must be a host name, such as api.example.com.');
  const body = typeof given.body === 'string' ? parseContainer(given.body) : given.body;
  if (given.body && !body) return scope.at('body').error('must be a JSON object or array.');
  for (const [name, value] of Object.entries(given.headers)) {
    if (isSecretName(name)) secrets.add(value, value.split(' ').at(-1));
  }

  const timeoutMs = given.timeout * SECOND;
  const transport = { ...DEFAULT_TRANSPORT, timeoutMs, insecure: given.insecure_skip_verify };
  const endpoint = { origins: [root, ...given.trusted_origins].map(originOf), transport };
  return {
    check([start = '']) {
      if (isHttpUrl(start) && !start.startsWith(`${originOf(root)}/`))
        throw new Error('leads away from the host of its data source. Write only the path');
    },
    connect: (context) => ({
      read(statement, position) {
        const bare = { method: given.method, url: urlOf(root, statement), headers: { accept: 'application/json' } };
        const request = withHeaders(bare, given.headers);
        const base = body ? withJsonBody(request, body) : request;
        const read = (response: HttpResponse): Promise<Content> => contentOf(response, given, context);
        return readWhole({ endpoint, base, pager: pagerOf(given), read }, position, context);
      },
    }),
  };
});

function urlOf(root: string, statement: Statement): string {
  const path = filledIn(statement, encodeURIComponent).trim();
  // No escape keeps a server from reading these as a step to another folder.
  if (statement.values.length > 0 && /(^|\/)\.\.?(\/|$)/.test(splitQuery(path)[0])) {
    const message = 'A value of the loop is "." or "..", which cannot stand in the path of a URL.';
    throw new Failure(message, { kind: 'response', summary: 'a loop value cannot be sent' });
  }
  return isHttpUrl(path) ? path : `${root}${/^([/?]|$)/.test(path) ? '' : '/'}${path}`;
}

function pagerOf({ pagination: paging }: Fields): Pager {
  if (!paging?.paginationtype) return SINGLE_PAGE;
  if (paging.paginationtype === 'nexturl') return linkPager({ path: paging.nexturlfield });
  // The size is the server's choice, so any page may be a full one.
  return {
    ...offsetPager({ offset: { name: paging.offset! }, pageSize: { size: 1 } }),
    claims: { total: paging.totalfield },
  };
}

async function contentOf(response: HttpResponse, { recordspath }: Fields, { secrets }: HttpContext): Promise<Content> {
  const document = await decodeJson(response, secrets);
  if (recordspath?.location && document.length > 0 && recordspath.all(document).length === 0) {
    const keys = document[0]!.entries().map(([key]) => key);
    const came = keys.length > 0 ? ` Its keys are: ${keys.slice(0, 20).join(', ')}.` : '';
    const message = `The response to ${describeRequest(response.request)} has nothing at recordspath "${recordspath.text}".${came}`;
    throw new Failure(message, { kind: 'response', summary: 'nothing at recordspath' });
  }
  const expected = { paths: [recordspath ?? new JsonPath('$')], setting: 'recordspath' };
  checkForError(document, expected, response, secrets);
  const events = allEventsAt(expected.paths, document).map(({ line }) => line);
  if (events.length === 0) checkEmptyPage(document, expected, response, secrets);
  return { document, events };
}

/** A poll may end at a page that repeats. A job may purge what it did not see, so here that is a failure. */
async function* readWhole(listing: Listing, position: Position | null, context: HttpContext): AsyncGenerator<Page> {
  for await (const page of paginateWhole(listing, position, context)) {
    if (page.ending?.kind === 'repeated page') throw incompleteRead(listing.base, page.ending);
    yield page;
  }
}
