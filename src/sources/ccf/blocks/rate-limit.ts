import { z } from 'zod';
import type { QuotaHeaders } from '../../../http/quota.js';
import { ignored } from './fields.js';

/** Whether a time is in seconds from now, a Unix time or a date shows in its value, so `format` is not needed. */
const header = z.object({ name: z.string().optional(), format: ignored }).optional();

const headers = z.object({ limit: header, remaining: header, reset: header, retryAfter: header });

export const rateLimitBlock = z
  .object({
    evaluation: ignored,
    retryStrategy: ignored,
    extraction: z.object({ source: ignored, headers: headers.prefault({}) }).prefault({}),
  })
  .transform(({ extraction: { headers: named } }): QuotaHeaders => ({
    limit: named.limit?.name ?? 'x-ratelimit-limit',
    remaining: named.remaining?.name ?? 'x-ratelimit-remaining',
    reset: named.reset?.name ?? 'x-ratelimit-reset',
    retryAfter: named.retryAfter?.name ?? 'retry-after',
  }));
