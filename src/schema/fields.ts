// Field types that several schemas share.
import { z } from 'zod';
import { JsonPath } from '../json/path.js';
import { messageOf } from '../model/failure.js';

/** Text that `read` turns into something, or rejects by throwing; the error's message goes on from the field's name. */
export function textAs<Result>(read: (text: string) => Result): z.ZodType<Result, string> {
  return z.string().transform((text, context) => {
    try {
      return read(text);
    } catch (error) {
      context.addIssue({ code: 'custom', message: `${messageOf(error).replace(/\.$/, '')}.` });
      return z.NEVER;
    }
  });
}

export const jsonPath = textAs((text) => new JsonPath(text));

/** A path that counts as absent when it is empty. */
export const optionalJsonPath = textAs((text) => (text.trim() === '' ? undefined : new JsonPath(text))).optional();

export const requiredText = z.string().trim().min(1);

/** Text that counts as absent when it is empty. */
export const optionalText = z
  .string()
  .transform((text) => text.trim() || undefined)
  .optional();

export function isHttpUrl(text: string): boolean {
  return /^https?:\/\/[^/]/i.test(text) && URL.canParse(text);
}

export const NOT_A_URL = 'must be a URL that starts with https:// or http://.';

export const httpUrl = z.string().trim().refine(isHttpUrl, NOT_A_URL);

export const headerName = z
  .string()
  .trim()
  .regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is not a valid header name.');

export const headerValue = z
  .string()
  .trim()
  .regex(/^[\t -~\x80-\xff]*$/, 'holds a line break or a character that a header cannot carry.');

export const headers = z.record(headerName, headerValue).default({});

/** A name that is also part of a selector, a workflow id and a folder. */
export const name = requiredText.max(200).regex(/^[^/]*$/, 'must not hold a "/".');
