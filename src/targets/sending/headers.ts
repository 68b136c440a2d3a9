// The `headers` of a target, whose values may hold placeholders.
import { z } from 'zod';
import { headerName, headerValue } from '../../schema/fields.js';
import { template, type Template } from './templates.js';

export const headerTemplates = z.record(headerName, headerValue.pipe(template(inHeader))).default({});

/** Any header may be a credential, with or without a scheme before it. */
export function secretsIn(headers: Record<string, Template>): string[] {
  return Object.entries(headers)
    .filter(([name]) => !/^(accept|content-type|user-agent)$/i.test(name))
    .map(([, { text }]) => text.replace(/^[\w-]+ +/, ''));
}

function inHeader(value: string): string {
  return value.replace(/[^ -$&-~]+/g, (text) => Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '%$&'));
}
