// A value from a response becomes the JSON of a typed cell.
import type { JsonNode } from '../../../json/node.js';
import { isoTime } from '../../../model/window.js';
import { parseDateTime } from '../../../time/timestamps.js';
import type { ColumnBlock } from './properties.js';
import type { Timestamps } from './timestamps.js';

/** Returns nothing for a value that is not of the column's type. It is never given a JSON null. */
export type Convert = (value: JsonNode) => string | undefined;

const BOOLEANS = new Map(Object.entries({ true: 'true', 1: 'true', false: 'false', 0: 'false', '': 'null' }));

export function converterOf({ Type, Scale, Offset }: ColumnBlock, timestamps: Timestamps): Convert {
  switch (Type) {
    case 'double':
    case 'float':
      return numeric((number) => JSON.stringify(number * Scale + Offset));
    case 'long':
    case 'int':
      // The digits are kept where a double would round them.
      return numeric((number, text) =>
        Number.isInteger(number) ? String(BigInt(/^-?\d+$/.test(text) ? text : number)) : undefined,
      );
    case 'string':
      return (value) => JSON.stringify(value.type === 'string' ? value.text : value.line.toString());
    case 'bool':
      return ({ text }) => BOOLEANS.get(text.trim().toLowerCase());
    case 'datetime':
      return ({ text }) => {
        const time = [timestamps.parse(text), parseDateTime(text)].find((parsed) => !Number.isNaN(parsed));
        return time === undefined ? (text === '' ? 'null' : undefined) : `"${isoTime(time)}"`;
      };
  }
}

/** A word, such as `NaN` or `offline`, is how APIs say that there is no reading. `1,5` is a reading, and is refused. */
function numeric(print: (number: number, text: string) => string | undefined): Convert {
  return ({ type, text }) => {
    if (type === 'boolean') return text === 'true' ? print(1, '1') : print(0, '0');
    if (type === 'string' && !/\d/.test(text)) return 'null';
    const number = Number(text);
    return Number.isNaN(number) ? undefined : print(number, text);
  };
}
