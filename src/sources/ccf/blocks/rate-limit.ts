import { z } from 'zod';
import type { QuotaHeaders } from '../../../http/quota.js';
import { ignored, notApplied } from './fields.js';

/** Whether a time is in seconds from now, a Unix time or a date shows in its value, so `format` is not needed. */
const header = z.object({ name: z.string().optional().describe("The header's name."), format: ignored }).optional();

const headers = z.object({
  limit: header.describe('The size of the quota. By default `X-RateLimit-Limit`.'),
  remaining: header.describe('What is left of it. By default `X-RateLimit-Remaining`.'),
  reset: header.describe('When it is refilled. By default `X-RateLimit-Reset`.'),
  retryAfter: header.describe('How long to wait. By default `Retry-After`.'),
});

const checkMode = notApplied('Requests pause just before the quota is used up, without waiting for a 429.');

export const rateLimitBlock = z
  .object({
    evaluation: z.object({ checkMode }).optional(),
    retryStrategy: ignored,
    extraction: z.object({ source: ignored, headers: headers.prefault({}) }).prefault({}),
  })
  .transform(({ extraction: { headers: named } }): QuotaHeaders => ({
    limit: named.limit?.name ?? 'x-ratelimit-limit',
    remaining: named.remaining?.name ?? 'x-ratelimit-remaining',
    reset: named.reset?.name ?? 'x-ratelimit-reset',
    retryAfter: named.retryAfter?.name ?? 'retry-after',
  }));
