// HMAC signatures of a request's body.
import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { MINUTE, SECOND } from '../../model/window.js';
import { headerName, requiredText } from '../../schema/fields.js';
import { headerOf, isSameSecret, Refusal, type RequestHead } from '../inbound/receiver.js';

/** A signed time that is further from the present than this may be that of a recorded request. */
const TOLERANCE_MS = 5 * MINUTE;

export const signatureBlock = z
  .strictObject({
    secret: requiredText,
    scheme: z
      .enum(['body', 'standard', 'slack', 'stripe'])
      .default('body')
      .describe('What is signed: the body alone, or what Standard Webhooks, Slack or Stripe sign.'),
    header: headerName.optional().describe('The header that holds the signature of the body.'),
    prefix: z.string().trim().default('').describe('What stands before the signature, such as sha256=.'),
    algorithm: z
      .enum(['sha256', 'sha1', 'sha384', 'sha512'])
      .meta({ spellings: { 'sha-256': 'sha256', 'sha-1': 'sha1', 'sha-384': 'sha384', 'sha-512': 'sha512' } })
      .default('sha256'),
    encoding: z.enum(['hex', 'base64', 'base64url']).default('hex'),
  })
  .refine(({ scheme, header }) => scheme !== 'body' || header !== undefined, {
    path: ['header'],
    error: 'is missing. Name the header that holds the signature, or set scheme.',
  })
  .refine(({ scheme, secret }) => scheme !== 'standard' || standardKey(secret).length > 0, {
    path: ['secret'],
    error: 'must be the key in base64, with or without whsec_ before it.',
  })
  .describe('The sender signs each request with HMAC.');

export type Signature = z.output<typeof signatureBlock>;

/** What the headers of a request claim. */
interface Claim {
  /** One must match. A sender that is changing its secret gives several. */
  signatures: Buffer[];
  /** What is signed before the body. */
  preamble?: string;
  seconds?: string;
}

interface Scheme {
  header: string;
  claimOf(value: string, head: RequestHead): Claim;
}

function standardKey(secret: string): Buffer {
  return Buffer.from(secret.replace(/^whsec_/, ''), 'base64');
}

function after(prefix: string, items: string[]): string[] {
  return items.map((item) => item.trim()).flatMap((item) => (item.startsWith(prefix) ? item.slice(prefix.length) : []));
}

function decoded(texts: string[], encoding: BufferEncoding): Buffer[] {
  return texts.map((text) => Buffer.from(text.trim(), encoding));
}

/** Svix sends the headers of the standard under its own name. */
function standardHeader(head: RequestHead, name: string): string | undefined {
  return headerOf(head, `webhook-${name}`) ?? headerOf(head, `svix-${name}`);
}

const SCHEMES: Record<Signature['scheme'], (given: Signature) => Scheme> = {
  body: ({ header, prefix, encoding }) => ({
    header: header!,
    claimOf: (value) => ({ signatures: decoded(after(prefix, [value, ...value.split(',')]), encoding) }),
  }),
  standard: () => ({
    header: 'webhook-signature',
    claimOf(value, head) {
      const [id = '', seconds = ''] = ['id', 'timestamp'].map((name) => standardHeader(head, name));
      return { signatures: decoded(after('v1,', value.split(' ')), 'base64'), preamble: `${id}.${seconds}.`, seconds };
    },
  }),
  slack: () => ({
    header: 'x-slack-signature',
    claimOf(value, head) {
      const seconds = headerOf(head, 'x-slack-request-timestamp') ?? '';
      return { signatures: decoded(after('v0=', [value]), 'hex'), preamble: `v0:${seconds}:`, seconds };
    },
  }),
  stripe: ({ header = 'stripe-signature' }) => ({
    header,
    claimOf(value) {
      const [seconds = ''] = after('t=', value.split(','));
      return { signatures: decoded(after('v1=', value.split(',')), 'hex'), preamble: `${seconds}.`, seconds };
    },
  }),
};

export function signatureHeaderOf(given: Signature): string {
  return SCHEMES[given.scheme](given).header.toLowerCase();
}

/** Throws at once where the headers alone show that the request is not the sender's. */
export function signatureCheck(given: Signature, head: RequestHead): (body: Buffer) => void {
  const isStandard = given.scheme === 'standard';
  const scheme = SCHEMES[given.scheme](given);
  const value = isStandard ? standardHeader(head, 'signature') : headerOf(head, scheme.header);
  if (!value) throw new Refusal(401, `It lacks the header ${scheme.header}.`);
  const { signatures, preamble = '', seconds } = scheme.claimOf(value, head);
  if (seconds !== undefined && !(Math.abs(Number(seconds) * SECOND - Date.now()) <= TOLERANCE_MS))
    throw new Refusal(401, "Its signed time is missing, or more than 5 minutes from the worker's clock.");
  return (body) => {
    const key = isStandard ? standardKey(given.secret) : given.secret;
    const expected = createHmac(given.algorithm, key).update(preamble).update(body).digest();
    if (!signatures.some((signature) => isSameSecret(signature, expected)))
      throw new Refusal(401, 'Its signature is wrong.');
  };
}
