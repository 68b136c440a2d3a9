import { z } from 'zod';
import type { Transport } from '../../../http/client.js';
import { checkResponse } from '../../../http/decoding/checks.js';
import { decompress } from '../../../http/decoding/compression.js';
import { eventsAt } from '../../../http/decoding/json.js';
import {
  decodeJsonLines,
  decodeJsonOrLines,
  isJsonLinesStream,
  type Values,
} from '../../../http/decoding/json-lines.js';
import { inPieces, type Content } from '../../../http/decoding/parts.js';
import { checkEmptyPage, checkForError, holdsList, type Expected } from '../../../http/decoding/unread-records.js';
import type { HttpResponse } from '../../../http/response.js';
import type { JsonNode } from '../../../json/node.js';
import { JsonPath } from '../../../json/path.js';
import type { Secrets } from '../../../model/secrets.js';
import { jsonPath, optionalJsonPath, optionalText, textAs } from '../../../schema/fields.js';
import { ignored } from './fields.js';

const CHILDREN = new JsonPath('$.*');
const MOST_EVENTLESS = 100;

export const FORMAT_SPELLINGS = { ndjson: 'jsonl', jsonlines: 'jsonl', jsonline: 'jsonl', sse: 'json' };

const character = textAs((text) => (text === '\\t' ? '\t' : text || undefined)).optional();

export const responseBlock = z.object({
  eventsJsonPaths: z
    .array(jsonPath)
    .min(1)
    .prefault(['$'])
    .describe('Where the events are. A list gives one event for each element.'),
  format: z
    .enum(['json', 'jsonl', 'csv', 'xml'])
    .meta({ spellings: FORMAT_SPELLINGS })
    .default('json')
    .describe('How the body is written.'),
  successStatusJsonPath: optionalJsonPath.describe('The poll fails unless this holds `successStatusValue`.'),
  successStatusValue: optionalText.describe('The value of a good response.'),
  requiredJsonPaths: z.array(jsonPath).default([]).describe('The poll fails if one of these is missing or null.'),
  errorJsonPaths: z.array(jsonPath).default([]).describe('The poll fails if one of these holds anything.'),
  ignoredJsonPaths: z
    .array(jsonPath)
    .default([])
    .describe('Fields that only look like records, an error or a next page, and are passed over.'),
  isGzipCompressed: z.boolean().default(false).describe('The body is a gzip file.'),
  compressionAlgo: z
    .enum(['gzip', 'multi-gzip', 'deflate'])
    .optional()
    .describe('How the body is compressed, apart from any `Content-Encoding`.'),
  csvDelimiter: character.describe('Between cells. By default a comma.'),
  csvEscape: character.describe('Around a quoted cell. By default `"`.'),
  hasCsvHeader: z.boolean().default(true).describe('Without a header, the keys are `col0`, `col1` and so on.'),
  hasCsvBoundary: ignored,
  convertChildPropertiesToArray: z
    .boolean()
    .default(false)
    .describe('The path finds an object, and its values are the events.'),
});

export type ResponseBlock = z.output<typeof responseBlock>;

/** The events of a response, as they arrive. */
export async function* readResponse(
  block: ResponseBlock,
  response: HttpResponse,
  transport: Transport,
  secrets: Secrets,
): AsyncGenerator<Content> {
  const compression = block.compressionAlgo ?? (block.isGzipCompressed ? 'gzip' : undefined);
  if (compression) await decompress(response, compression, transport.maxBytes);
  if (block.format === 'csv') {
    const { decodeCsv } = await import('../../../http/decoding/csv.js');
    const dialect = {
      delimiter: block.csvDelimiter ?? ',',
      quote: block.csvEscape ?? '"',
      hasHeader: block.hasCsvHeader,
    };
    return yield* decodeCsv(response, dialect);
  }
  const checks = checksOf(block);
  const expected = expectedOf(block);
  /** The first values of the response, for as long as it has given no event. */
  let eventless: JsonNode[] | undefined = [];
  for await (const values of valuesIn(block, response, transport, secrets)) {
    const { document, runs = [values] } = values;
    if (document.length > 0) checkResponse(document, checks, secrets);
    const mayBeReport = block.format === 'json' || (block.format === 'jsonl' && eventless?.length === 0);
    if (mayBeReport && !isEventStream(response)) checkForError(document, expected, response, secrets);
    eventless?.push(...document.slice(0, MOST_EVENTLESS - eventless.length));
    for (const { document: own, badRecords } of runs) {
      for (const piece of inPieces({ document, badRecords }, eventsIn(block, own))) {
        if (piece.events.length > 0 || (piece.badRecords?.length ?? 0) > (badRecords?.length ?? 0))
          eventless = undefined;
        yield piece;
      }
    }
  }
  if (eventless) checkEmptyPage(eventless, expected, response, secrets);
}

export function expectedOf({ eventsJsonPaths, ignoredJsonPaths }: ResponseBlock): Expected {
  return { paths: eventsJsonPaths, setting: 'eventsJsonPaths', ignored: ignoredJsonPaths };
}

export function checksOf(block: ResponseBlock): Parameters<typeof checkResponse>[1] {
  const success = block.successStatusJsonPath && { path: block.successStatusJsonPath, value: block.successStatusValue };
  return { errorPaths: block.errorJsonPaths, requiredPaths: block.requiredJsonPaths, success };
}

async function* valuesIn(
  { format, compressionAlgo }: ResponseBlock,
  response: HttpResponse,
  { timeoutMs, maxBytes }: Transport,
  secrets: Secrets,
): AsyncGenerator<Values> {
  // The members of a multi-gzip file need not end in a line break.
  const mayTouch = compressionAlgo === 'multi-gzip';
  if (format === 'xml') {
    yield { document: await (await import('../../../http/decoding/xml.js')).decodeXml(response) };
  } else if (isEventStream(response)) {
    const { EventStream } = await import('../../../http/decoding/event-stream.js');
    yield* new EventStream(response, maxBytes).untilQuiet(timeoutMs);
  } else if (format === 'jsonl' || (await isJsonLinesStream(response))) {
    yield* decodeJsonLines(response, secrets, mayTouch);
  } else {
    yield await decodeJsonOrLines(response, secrets, mayTouch);
  }
}

function isEventStream(response: HttpResponse): boolean {
  return /text\/event-stream/i.test(response.header('content-type') ?? '');
}

function* eventsIn(block: ResponseBlock, document: JsonNode[]): Generator<JsonNode[]> {
  for (const found of eventsAt(block.eventsJsonPaths, document)) {
    // An empty XML element is an empty text.
    if (block.format === 'xml') yield found.filter(({ json }) => json !== '""');
    else if (block.convertChildPropertiesToArray) yield* eventsAt([CHILDREN], found);
    else yield found;
  }
}

/** Whether the events of a response are the elements of a list, or the lines of a file. */
export function isListing(block: ResponseBlock, document: JsonNode[], response: HttpResponse): boolean {
  if (block.format === 'csv') return /csv/i.test(response.header('content-type') ?? '');
  return holdsList(document) && !isEnvelope(block, document);
}

/** Whether the paths give the response itself, or one object in it, rather than the elements of a list. */
export function isEnvelope({ eventsJsonPaths: [path] }: ResponseBlock, document: JsonNode[]): boolean {
  return path?.location !== undefined && document.length === 1 && path.last(document)?.type === 'object';
}
