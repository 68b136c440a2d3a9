import { z } from 'zod';
import { rsaKey } from '../../http/auth/assertion.js';
import { headerValue, httpUrl, optionalText, requiredText, textAs } from '../../schema/fields.js';
import { queryWindow, requestTimeout, settings } from '../settings.js';

const oauth2Config = z.strictObject({
  tokenUrl: httpUrl.meta({ aliases: ['tokenEndpoint', 'token_url'] }),
  clientId: requiredText.meta({ aliases: ['client_id'] }),
  privateKey: rsaKey.meta({ aliases: ['private_key'] }).describe('Signs the assertion. PEM text.'),
  keyId: optionalText.meta({ aliases: ['kid', 'key_id'] }).describe("The assertion's kid."),
  audience: optionalText.describe("The assertion's aud. By default, tokenUrl."),
  scope: optionalText,
});

const statuses = textAs((text) => {
  const codes = text.split(/[\s,;]+/).filter(Boolean);
  if (codes.every((code) => /^[45]\d\d$/.test(code))) return codes.map(Number);
  throw new Error(`"${text}" is not an error status. Write a list such as [500, 502, 504]`);
});

export const properties = z
  .object({
    module: requiredText.describe('The JavaScript or TypeScript file whose default export is the connector.'),
    url: httpUrl
      .refine((url) => !/[?#]/.test(url), 'must not hold a "?" or "#". Return query parameters from buildArgs.')
      .describe("What the tables' uris lie below."),
    table: z
      .array(requiredText)
      .min(1)
      .optional()
      .describe("A table's name or uri, or a list. By default, the device's name."),
    auth: headerValue.optional().describe('The Authorization header, sent as it is.'),
    oauth2Config: oauth2Config.optional().describe('Client credentials with a private-key JWT, in place of auth.'),
    retries: z.number().int().min(0).default(1).describe('Tries of one request after the first.'),
    retryHttpCodes: z
      .array(z.union([z.number().int().min(400).max(599), statuses]))
      .transform((codes) => codes.flat())
      .default([])
      .describe('Statuses that are retried whatever the method.'),
    timeout: requestTimeout,
    strategy: z.enum(['STATELESS', 'WATERMARK', 'CUSTOM']).default('STATELESS').describe('What each poll reads.'),
    time_field: optionalText.describe('With WATERMARK, the field by which the filter names each window.'),
    query_window: queryWindow,
    filter: optionalText.describe('Given to buildArgs.'),
    order: optionalText.describe('Given to buildArgs.'),
    limit: z.number().int().positive().optional().describe('With STATELESS, the most records of one poll.'),
    settings: z.record(z.string(), z.unknown()).default({}).describe("The connector's own, given to its hooks."),
    ...settings.shape,
  })
  .describe('Polls a REST API through hooks written in JavaScript or TypeScript.');

export type Properties = z.output<typeof properties>;
