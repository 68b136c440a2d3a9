// The pieces of a `parse` operator, as one pattern.
import type { Operator, Piece, Typed } from './syntax/tree.js';
import { Pattern } from './values/pattern.js';
import type { Type } from './values/value.js';

const WHOLE = String.raw`\s*[+-]?\d+`;
const SHAPES: Partial<Record<Type, string>> = {
  int: WHOLE,
  long: WHOLE,
  real: String.raw`\s*[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`,
  bool: String.raw`(?i:true|false)|\d+`,
};

interface Parser {
  columns: Typed[];
  /** The text of each column, or nothing if the text does not fit. */
  split(text: string): string[] | undefined;
}

const isColumn = (piece: Piece): piece is Typed => typeof piece === 'object' && 'name' in piece;

export function parserOf({ mode, flags, pieces }: Extract<Operator, { pieces: Piece[] }>): Parser {
  const columns = pieces.filter(isColumn);
  const parts = pieces.map((piece, index) => {
    if (piece === 'anything') return '.*?';
    if (!isColumn(piece))
      return mode === 'regex' ? `(?:${piece.text})` : piece.text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    const isLast = index === pieces.length - 1;
    const anything = isLast ? '.*$' : mode === 'regex' ? '.*' : '.*?';
    return `(?P<column${columns.indexOf(piece)}>${(mode !== 'relaxed' && SHAPES[piece.type]) || anything})`;
  });
  // In relaxed mode, the columns before the first text that is missing keep their values.
  const body =
    mode === 'relaxed'
      ? parts.reduceRight((rest, part, index) => optionalFrom(pieces[index]!, part, rest), '')
      : parts.join('');
  const pattern = Pattern.of(mode === 'regex' ? `${flags && `(?${flags})`}${body}` : `(?s)^${body}`);
  const places = columns.map((_, index) => pattern.groupNamed(`column${index}`)!);
  return {
    columns,
    split(text) {
      const match = pattern.first(text);
      return match && places.map((place) => match.groups[place]!);
    },
  };
}

function optionalFrom(piece: Piece, part: string, rest: string): string {
  return isColumn(piece) ? `(?:${part}${rest})?` : part + rest;
}
