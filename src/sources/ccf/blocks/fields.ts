// Field types that several blocks of a connector file share.
import { z } from 'zod';

/** A number for which zero or less means the default. */
export function positiveOr(
  fallback: number,
): z.ZodPipe<z.ZodOptional<z.ZodNumber>, z.ZodTransform<number, number | undefined>> {
  return z
    .number()
    .optional()
    .meta({ default: fallback })
    .transform((value) => (value !== undefined && value > 0 ? value : fallback));
}

export const method = z.enum(['GET', 'POST', 'PUT', 'PATCH']);

export const parameters = z.record(z.string(), z.unknown()).default({});

/** A key that Sentinel reads and that has no bearing on polling. */
export const ignored = z.unknown().optional().describe('Accepted, and not needed.');

/** A key that changes what Sentinel does. `instead` says what happens here. */
export function notApplied(instead: string): typeof ignored {
  return ignored.meta({ warning: `is not applied. ${instead}` }).describe(`Not applied. ${instead}`);
}

/** The tag of an auth block. Nested steps have another name for it. */
export function authType<Name extends string>(name: Name): z.ZodLiteral<Name> {
  return z.literal(name).meta({ aliases: ['AuthType'] });
}
