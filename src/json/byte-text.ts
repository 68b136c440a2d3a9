// UTF-8 held in a string, one character for each byte. Such text is cut and joined as cheaply as any string, and
// goes back into a buffer without being encoded.

export type ByteText = string;

const NOT_ASCII = /[^\0-\x7f]/;
const NOT_PLAIN = /[^ !#-[\]-~]/;

export function toByteText(text: string): ByteText {
  return NOT_ASCII.test(text) ? Buffer.from(text).toString('latin1') : text;
}

export function fromByteText(text: ByteText): string {
  return NOT_ASCII.test(text) ? bytesOf(text).toString() : text;
}

export function bytesOf(text: ByteText): Buffer {
  return Buffer.from(text, 'latin1');
}

/** The JSON for a string. */
export function quoted(text: string): ByteText {
  return NOT_PLAIN.test(text) ? toByteText(JSON.stringify(text)) : `"${text}"`;
}

/** The string that the text between JSON's quotes stands for. */
export function unescaped(content: ByteText): string {
  if (!NOT_PLAIN.test(content)) return content;
  const text = fromByteText(content);
  return text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text;
}

/** The same memory. A buffer from another thread, for one, arrives as a plain array of bytes. */
export function asBuffer({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length);
}
