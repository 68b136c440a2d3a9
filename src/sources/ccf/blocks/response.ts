import { z } from 'zod';
import type { Transport } from '../../../http/client.js';
import { checkResponse } from '../../../http/decoding/checks.js';
import { decompress } from '../../../http/decoding/compression.js';
import { decodeJsonLines, isJsonLinesStream, salvagedLines, type Values } from '../../../http/decoding/json-lines.js';
import { decodeJson, eventsAt } from '../../../http/decoding/json.js';
import { inPieces, type Content } from '../../../http/decoding/parts.js';
import type { HttpResponse } from '../../../http/response.js';
import type { JsonNode } from '../../../json/node.js';
import { JsonPath } from '../../../json/path.js';
import type { Secrets } from '../../../model/secrets.js';
import { jsonPath, optionalJsonPath, optionalText, textAs } from '../../../schema/fields.js';
import { ignored } from './fields.js';

const CHILDREN = new JsonPath('$.*');

const character = textAs((text) => (text === '\\t' ? '\t' : text || undefined)).optional();

export const responseBlock = z.object({
  eventsJsonPaths: z
    .array(jsonPath)
    .min(1)
    .prefault(['$'])
    .describe('Where the events are. A list gives one event for each element.'),
  format: z
    .enum(['json', 'jsonl', 'csv', 'xml'])
    .meta({ spellings: { ndjson: 'jsonl', jsonlines: 'jsonl', jsonline: 'jsonl', sse: 'json' } })
    .default('json')
    .describe('How the body is written.'),
  successStatusJsonPath: optionalJsonPath.describe('The poll fails unless this holds `successStatusValue`.'),
  successStatusValue: optionalText.describe('The value of a good response.'),
  requiredJsonPaths: z.array(jsonPath).default([]).describe('The poll fails if one of these is missing or null.'),
  errorJsonPaths: z.array(jsonPath).default([]).describe('The poll fails if one of these holds anything.'),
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
  for await (const { document, badRecords } of valuesIn(block, response, transport, secrets)) {
    if (document.length > 0) checkResponse(document, checks, secrets);
    yield* inPieces({ document, badRecords }, eventsIn(block, document));
  }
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
  } else if (response.header('content-type')?.includes('text/event-stream')) {
    const { EventStream } = await import('../../../http/decoding/event-stream.js');
    yield* new EventStream(response, maxBytes).untilQuiet(timeoutMs);
  } else if (format === 'jsonl' || (await isJsonLinesStream(response))) {
    yield* decodeJsonLines(response, secrets, mayTouch);
  } else {
    yield await decodeJson(response, secrets, mayTouch).then(
      (document) => ({ document }),
      async (error: unknown) => salvagedLines(await response.text(), mayTouch) ?? Promise.reject(error),
    );
  }
}

function eventsIn(block: ResponseBlock, document: JsonNode[]): Iterable<JsonNode> {
  const found = eventsAt(block.eventsJsonPaths, document);
  if (block.format === 'xml') return withoutEmpty(found);
  return block.convertChildPropertiesToArray ? childrenOf(found) : found;
}

/** An empty XML element is an empty text. */
function* withoutEmpty(nodes: Iterable<JsonNode>): Generator<JsonNode> {
  for (const node of nodes) if (node.json !== '""') yield node;
}

function* childrenOf(nodes: Iterable<JsonNode>): Generator<JsonNode> {
  for (const node of nodes) yield* eventsAt([CHILDREN], [node]);
}

/** Whether the paths give the response itself, or one object in it, rather than the elements of a list. */
export function isEnvelope({ eventsJsonPaths: [path] }: ResponseBlock, document: JsonNode[]): boolean {
  return path?.location !== undefined && document.length === 1 && path.last(document)?.type === 'object';
}
