// The `WebSocket` kind is a poller's first request, which the server answers with a stream of messages.
import { z } from 'zod';
import { isHttpUrl } from '../../../schema/fields.js';
import { requestBlock } from '../blocks/request.js';
import { responseBlock } from '../blocks/response.js';
import { stepBlock, type StepBlock } from '../blocks/step.js';

/** What a stream has no use for. */
const { request: _, ...PLAIN } = stepBlock.parse({ request: { apiEndpoint: 'https://example.com' } });

const socketKeys = z.object({
  apiEndpoint: z
    .string()
    .trim()
    .transform((url) => url.replace(/^ws/i, 'http'))
    .refine(isHttpUrl, 'must be a URL that starts with wss:// or ws://.')
    .describe('The URL, with `wss://` or `ws://`.'),
  firstWindowBackfillInMin: z
    .number()
    .min(0)
    .optional()
    .describe('Minutes that the first poll looks back. By default `queryWindowInMin`.'),
});

export const socketBlock = stepBlock
  .pick({ auth: true, addOnAttributes: true })
  .extend({
    request: requestBlock.extend(socketKeys.shape),
    response: responseBlock.prefault({}),
  })
  .transform(({ request: { firstWindowBackfillInMin: minutes, ...request }, ...block }): StepBlock => ({
    ...PLAIN,
    ...block,
    request: { ...request, queryWindowInMin: minutes || request.queryWindowInMin },
  }));
