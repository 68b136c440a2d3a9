// Which charset a body is written in, and its bytes as UTF-8. Nothing is guessed, and no byte is replaced.
import { isUtf8 } from 'node:buffer';
import { Lines } from '../../json/lines.js';
import { Failure } from '../../model/failure.js';
import type { BadRecord, Events } from '../../model/page.js';
import { describeRequest, type HttpRequest } from '../request.js';

const MARKS: [Buffer, string][] = [
  [Buffer.from([0xef, 0xbb, 0xbf]), 'utf-8'],
  [Buffer.from([0xff, 0xfe]), 'utf-16le'],
  [Buffer.from([0xfe, 0xff]), 'utf-16be'],
];
export const LONGEST_MARK = 3;

/** Browsers read ASCII as windows-1252, which would make wrong letters of the UTF-8 that such a server sends. */
const UTF_8 = /^(utf-?8|(us-)?ascii)$/i;
/** A declaration that can be read as ASCII is not in UTF-16, whatever it says. */
const XML_ENCODING = /^\s*<\?xml\s[^>]*?encoding\s*=\s*["'](?!utf-?16|unicode)([\w:.-]{1,40})/i;
const ADVICE = 'Name the right one in the setting `charset`.';

/** The charset that a Content-Type header names. */
export function declaredCharset(contentType = ''): string | undefined {
  return /charset\s*=\s*["']?([\w:.-]{1,40})/i.exec(contentType)?.[1];
}

/** By its byte order mark, else as `declared` outside the body, else by its XML declaration. */
export function charsetOf(head: Buffer, declared: string | undefined): { label: string; markLength: number } {
  const [mark, marked] = MARKS.find(([bytes]) => head.subarray(0, bytes.length).equals(bytes)) ?? [];
  const label = marked ?? declared ?? XML_ENCODING.exec(head.toString('latin1', 0, 200))?.[1] ?? 'utf-8';
  return { label: UTF_8.test(label) ? 'utf-8' : label, markLength: mark?.length ?? 0 };
}

/** A decoder that throws on invalid bytes. Node 20's own reads windows-1252 as Latin-1. */
export async function strictDecoder(label: string): Promise<InstanceType<typeof TextDecoder>> {
  return new (await import('@exodus/bytes/encoding.js')).TextDecoder(label, { fatal: true });
}

/** Turns one chunk after another into UTF-8. What is UTF-8 already passes unchecked, so that one bad record spoils no other. */
export async function transcoder(
  label: string,
  request: HttpRequest,
): Promise<(chunk: Buffer, isLast: boolean) => Buffer> {
  if (label === 'utf-8') return (chunk) => chunk;
  const decoder = await strictDecoder(label).catch((error: unknown) => {
    if (!(error instanceof RangeError)) throw error;
    const message = `The response to ${describeRequest(request)} declares the charset "${label}", which is not known. ${ADVICE}`;
    throw new Failure(message, { kind: 'response', summary: 'unknown charset' });
  });
  return (chunk, isLast) => {
    try {
      return Buffer.from(decoder.decode(chunk, { stream: !isLast }));
    } catch (error) {
      throw error instanceof TypeError ? invalidText(request, label) : error;
    }
  };
}

export function invalidText(request: HttpRequest, label = 'utf-8'): Failure {
  const message = `The response to ${describeRequest(request)} holds bytes that are not valid in the charset ${label}. ${ADVICE}`;
  return new Failure(message, { kind: 'response', summary: 'invalid text' });
}

/** Keeps every byte in `base64`, and shows people those beyond ASCII as `\xNN` in `text`. */
export function invalidRecord(bytes: Buffer): BadRecord {
  const text = bytes.toString('latin1').replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);
  const reason = `The API sent a record whose bytes are not valid in the charset utf-8. ${ADVICE}`;
  return { json: JSON.stringify({ text, base64: bytes.toString('base64') }), reason };
}

/** The same content, with each event that is not valid UTF-8 moved to the bad records. */
export function withValidText<Content extends { events: Events; badRecords?: BadRecord[] }>(content: Content): Content {
  const lines = Lines.of(content.events);
  if (isUtf8(lines.bytes)) return { ...content, events: lines };
  const [events, { badRecords = [] }] = [[...lines], content];
  const invalid = events.filter((event) => !isUtf8(event)).map(invalidRecord);
  return { ...content, events: events.filter((event) => isUtf8(event)), badRecords: badRecords.concat(invalid) };
}
