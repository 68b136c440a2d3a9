// The `tls` block of a device or a target: a private authority, and a client certificate.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { isObject, mapValues, type JsonObject } from '../json/value.js';
import { codeOf } from '../model/failure.js';
import { MASK } from '../model/secrets.js';
import { textAs } from '../schema/fields.js';
import type { Scope } from '../schema/scope.js';
import { folded, lookUp } from '../schema/spelling.js';

const PEM_BLOCK = /-----BEGIN ([A-Z\d ]+)-----([^]*?)-----END \1-----/g;
const PEM_PROPERTY = /^(ca|cert|key)(_?file|_?name)?$/;

/** PEM texts, named as `tls.connect` takes them. */
export interface Certificates {
  ca?: string;
  cert?: string;
  key?: string;
  passphrase?: string;
}

/** Mends the line breaks that an editor, a folded YAML text or an environment variable has changed. */
function blocksIn(text: string, label: string): string[] {
  const blocks = [...text.replaceAll('\\n', '\n').matchAll(PEM_BLOCK)].filter(([, own]) => own!.endsWith(label));
  if (blocks.length === 0) throw new Error(`holds no ${label.toLowerCase()} in PEM form`);
  return blocks.map(([whole, own, body = '']) =>
    body.includes(':')
      ? `${whole}\n`
      : `-----BEGIN ${own}-----\n${body.trim().replace(/\s+/g, '\n')}\n-----END ${own}-----\n`,
  );
}

const certificates = textAs((text) => {
  const blocks = blocksIn(text, 'CERTIFICATE');
  try {
    return blocks.map((block) => new X509Certificate(block).toString()).join('');
  } catch {
    throw new Error('holds a certificate that is damaged');
  }
});

function pem(name: string, schema: z.ZodType<string, string>, what: string): z.ZodOptional<z.ZodType<string, string>> {
  return schema
    .optional()
    .meta({ aliases: [`${name}_file`, `${name}_name`] })
    .describe(`${what}: a PEM file, or its text.`);
}

/** To add a property, use `tlsBlock.safeExtend`. */
export const tlsBlock = z
  .strictObject({
    ca: pem('ca', certificates, 'A private authority to trust'),
    cert: pem('cert', certificates, 'The client certificate'),
    key: pem(
      'key',
      textAs((text) => blocksIn(text, 'PRIVATE KEY')[0]!),
      'The key of the client certificate',
    ),
    passphrase: z.string().optional().describe('Of a key that is encrypted.'),
    insecure_skip_verify: z.boolean().optional().describe('Accept any certificate.'),
  })
  .superRefine((given, context) => {
    const [property, message] = flawOf(given) ?? [];
    if (property) context.addIssue({ code: 'custom', path: [property], message });
  });

function flawOf({ cert, key, passphrase }: Certificates): [property: string, message: string] | undefined {
  if (cert === undefined && key === undefined) return undefined;
  if (cert === undefined) return ['cert', 'is missing. A key needs its certificate.'];
  if (key === undefined) return ['key', 'is missing. A client certificate needs its key.'];
  try {
    const isPair = new X509Certificate(cert).checkPrivateKey(createPrivateKey({ key, passphrase: passphrase ?? '' }));
    return isPair ? undefined : ['key', 'is not the key of the certificate.'];
  } catch {
    return ['key', 'cannot be read. If it is encrypted, check tls.passphrase.'];
  }
}

export function certificatesOf({ ca, cert, key, passphrase }: Certificates = {}): Certificates | undefined {
  return (ca ?? cert) ? { ca, cert, key, passphrase } : undefined;
}

/** For `tls.connect`, and the clients that pass their options on to it. */
export function tlsOptions(given: z.output<typeof tlsBlock> = {}): Certificates & { rejectUnauthorized: boolean } {
  return { ...certificatesOf(given), rejectUnauthorized: !given.insecure_skip_verify };
}

/** The properties of a device or a target as written, with the text of each file that its `tls` block names. */
export function withPemFiles<Properties>(properties: Properties, baseDir: string, scope: Scope): Properties {
  if (!isObject(properties)) return properties;
  return mapValues(properties, (block, name) => {
    if (folded(name) !== 'tls' || !isObject(block)) return block;
    return mapValues(block, (value, key) => {
      const isFile = namesFile(key, value) && !/^\$\w*\{/.test(value);
      return isFile ? pemFile(value.trim(), baseDir, scope.at(name, key)) : value;
    });
  }) as Properties;
}

/** For a save over HTTP, which must not reach the worker's files. A reference may stand for the name of one. */
export function refuseNewPemFiles(stored: JsonObject, saved: JsonObject, scope: Scope): void {
  for (const [name, block] of Object.entries(saved)) {
    if (folded(name) !== 'tls' || !isObject(block)) continue;
    for (const [key, value] of Object.entries(block)) {
      const isNew =
        namesFile(key, value) && !['', MASK].includes(value.trim()) && value !== lookUp(lookUp(stored, name), key);
      if (isNew) scope.at(name, key).error('must be PEM text, since only a config file can name a file.');
    }
  }
}

function namesFile(key: string, value: unknown): value is string {
  return PEM_PROPERTY.test(folded(key)) && typeof value === 'string' && !value.includes('-----');
}

/** The name is not repeated in the error, since it may be a key that has lost its PEM lines. */
function pemFile(file: string, baseDir: string, scope: Scope): string | undefined {
  if (file === '') return undefined;
  try {
    const bytes = readFileSync(resolve(baseDir, file));
    return bytes.toString(bytes[0] === 0xff ? 'utf16le' : 'utf8');
  } catch (error) {
    scope.error(`is neither PEM text nor a file that can be read from ${baseDir} (${codeOf(error)}).`);
    scope.mute();
    return '';
  }
}
