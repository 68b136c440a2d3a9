// What an expression puts together, as far as that is known without its inputs.
import { FUNCTIONS } from './functions.js';
import { isInput, parseExpression, type Expression } from './parse.js';

const MAX_LENGTH = 50_000;

/** Its text with `{{name}}` for each input: once where each `if` holds, and once where none does. May throw. */
export function outlinesOf(expression: string): string[] {
  const root = parseExpression(expression);
  return [outline(root, 1), outline(root, 2)];
}

function outline(node: Expression, branch: number): string {
  if ('literal' in node) return String(node.literal);
  if ('of' in node) return outline(node.of, branch);
  const args = node.call === 'if' ? node.args.slice(branch, branch + 1) : node.args;
  const [first = '', ...rest] = args.map((arg) => outline(arg, branch));
  if (isInput(node.call)) return `{{${first}}}`;
  // format() would take one brace from each side of a placeholder.
  const pattern = first.replace(/\{\{[\w. -]+\}\}/g, '{$&}');
  const text = node.call === 'format' ? String(FUNCTIONS.format!(pattern, ...rest)) : first + rest.join('');
  if (text.length > MAX_LENGTH) throw new Error('it is too long');
  return text;
}
