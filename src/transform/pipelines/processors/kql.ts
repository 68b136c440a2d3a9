import { JsonView } from '../../../json/view.js';
import type { Query } from '../../../kql/query.js';
import { compileTransform, sourceRow } from '../../../kql/transform.js';
import { messageOf } from '../../../model/failure.js';
import { optionalText, requiredText } from '../../../schema/fields.js';
import { defineProcessor } from '../processor.js';
import { viewOf } from '../value.js';

export const kql = defineProcessor(
  'Replaces the event by the row that a KQL query makes of it, or drops it if there is none.',
  {
    query: requiredText.describe('It begins with `source`, whose columns are the fields of the event.'),
    geoip_file: optionalText.describe("A file in MaxMind's format, for geo_location()."),
  },
  ({ query: text, geoip_file }, scope, site) => {
    const here = scope.at('query');
    const transform = { query: text, geoFile: geoip_file && site.file(geoip_file, scope.at('geoip_file')) };
    let query: Query | undefined;
    try {
      query = compileTransform(transform);
      for (const warning of query.warnings) here.warn(`at ${warning}`);
      if (query.isExpanding)
        here.error('may make several rows of one event, which only a data collection rule can. Use dcr_file.');
    } catch (error) {
      here.error(`is KQL that cannot be run: ${messageOf(error)}`);
    }
    return (draft) => {
      // A thread may start while the geoip file is away. Its events must fail then, and not pass unshaped.
      const row = (query ??= compileTransform(transform)).lines(sourceRow(viewOf(draft.body)))[0];
      if (row) draft.body = JsonView.of(row);
      else draft.fate = 'dropped';
    };
  },
);
