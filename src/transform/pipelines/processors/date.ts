import { Info } from 'luxon';
import { z } from 'zod';
import { detectTime, isLayout, normalLayout, parseLayout, printLayout } from '../../../time/go-layout.js';
import { changing, defineProcessor, field } from '../processor.js';
import { fromPlain, textIn } from '../value.js';

const layout = z
  .string()
  .trim()
  .transform(normalLayout)
  .refine(isLayout, 'must be ISO8601, UNIX, UNIX_MS, or a Go layout such as 2006-01-02 15:04:05.');

export const date = defineProcessor(
  'Reads a time, and writes it in one format.',
  {
    field,
    target_field: field.prefault('@timestamp'),
    formats: z.array(layout).default([]).describe('Tried in order. By default, the format is detected.'),
    timezone: z.string().default('UTC').describe('The zone of a time that names none, and of the output.'),
    locale: z.string().default('en-US'),
    output_format: layout.prefault('ISO8601'),
  },
  (options, scope) => {
    const where = { zone: options.timezone, locale: options.locale.replace('_', '-') };
    if (!Info.normalizeZone(where.zone).isValid)
      return scope.at('timezone').error('is not a time zone. Write it as Europe/Paris or UTC+2.');
    return changing(options, (value) => {
      const text = textIn(value).trim();
      const readings =
        options.formats.length > 0
          ? options.formats.map((format) => parseLayout(text, format, where))
          : detectTime(text, where);
      const time = readings.find((reading) => reading.isValid);
      if (!time) throw new Error(`the field "${options.field.join('.')}" is not a time in a known format`);
      return fromPlain(printLayout(time, options.output_format));
    });
  },
);
