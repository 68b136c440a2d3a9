import { z } from 'zod';
import { messageOf } from '../../../model/failure.js';
import { requiredText } from '../../../schema/fields.js';
import { LookupTable } from '../lookup-table.js';
import { defineProcessor, field, withField } from '../processor.js';
import { elementsOf, membersOf, textIn, type Value } from '../value.js';

export const lookup = defineProcessor(
  'Adds the other columns of the row of a CSV file whose key equals a field.',
  {
    file: requiredText.describe('A CSV file. It is read again when it changes.'),
    field,
    key: requiredText.describe('The title of the column that the field is compared with.'),
    target_field: field.optional().describe('By default, the top level.'),
    ignore_case: z.boolean().default(false),
  },
  (options, scope, site) => {
    const here = scope.at('file');
    const file = site.file(options.file, here);
    if (file === undefined) return undefined;
    const table = LookupTable.of({ file, key: options.key, ignoresCase: options.ignore_case });
    try {
      const flaw = table.check();
      if (flaw) here.warn(`cannot serve every event: ${flaw}. An event with that key becomes a dead letter.`);
    } catch (error) {
      // A thread may start while the file is away. Its events must fail then, and not pass without their columns.
      here.error(`is of no use: ${messageOf(error).replace(/^Cannot/, 'cannot')}.`);
    }
    const { target_field: target } = options;
    return withField(options, (value, draft) => {
      if (membersOf(value) ?? elementsOf(value))
        throw new Error(`the field "${options.field.join('.')}" is a list or an object. Look up each with foreach`);
      const row = table.find(textIn(value));
      if (!row) return;
      const present = target ? draft.get(target) : draft.body;
      const members = present === undefined ? undefined : membersOf(present);
      if (!target && !members) throw new Error('the event is not an object');
      const merged = new Map<string, Value>([...(members ?? []), ...row]);
      if (target) draft.set(target, merged);
      else draft.body = merged;
    });
  },
);
