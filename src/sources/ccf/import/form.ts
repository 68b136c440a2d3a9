// A connector's definition describes its page in Sentinel: the vendor's set-up steps, and a form with the values to enter.
import { folded, listAt, lookUp, textAt } from '../../../schema/spelling.js';

export interface Field {
  name: string;
  label: string;
  /** An example, and never a default. */
  hint?: string;
  isSecret?: boolean;
  isOptional?: boolean;
  options?: { key: string; text: string }[];
  isList?: boolean;
  isAllChosen?: boolean;
  /** The key that a drop-down shows at first. */
  preset?: string;
}

export interface Form {
  /** Paragraphs of plain text. */
  steps: string[];
  fields: Field[];
}

/** `pages` are the `connectorUiConfig` of each definition. */
export function formOf(pages: unknown[]): Form {
  const parts = pages.flatMap(partsOf);
  const steps = parts.flatMap((part) => (typeof part === 'string' ? plain(part) : []));
  return { steps, fields: parts.filter((part) => typeof part !== 'string') };
}

function partsOf(holder: unknown): (string | Field)[] {
  return [...listAt(holder, 'instructionSteps'), ...listAt(holder, 'innerSteps')].flatMap((step) => [
    textAt(step, 'title'),
    textAt(step, 'description'),
    ...listAt(step, 'instructions').flatMap(instruction),
    ...partsOf(step),
  ]);
}

function instruction(entry: unknown): (string | Field)[] {
  const parameters = lookUp(entry, 'parameters');
  const text = (key: string): string => textAt(parameters, key);
  const isSet = (key: string): boolean => folded(text(key)) === 'true';
  const required = text('required') || textAt(lookUp(parameters, 'validations'), 'required');
  const field = { name: text('name'), label: text('label'), isOptional: folded(required) === 'false' };
  switch (folded(textAt(entry, 'type'))) {
    case 'textbox':
      return [{ ...field, hint: text('placeholder'), isSecret: folded(text('type')) === 'password' }];
    case 'dropdown': {
      const options = listAt(parameters, 'options').map((each) => ({
        key: textAt(each, 'key'),
        text: textAt(each, 'text'),
      }));
      const preset = options.find(({ key }) => key === text('defaultValue'))?.key;
      return [{ ...field, options, preset, isList: isSet('isMultiSelect'), isAllChosen: isSet('defaultAllSelected') }];
    }
    case 'oauthform':
      return [
        { name: 'ClientId', label: text('clientIdLabel') || 'Client ID', hint: text('clientIdPlaceholder') },
        { name: 'ClientSecret', label: text('clientSecretLabel') || 'Client secret', isSecret: true },
      ];
    case 'markdown':
      return [text('content')];
    case 'infomessage':
      return [text('text')];
    default:
      return partsOf(parameters);
  }
}

/** Markdown as lines that read well in a comment. */
function plain(markdown: string): string[] {
  return markdown
    .replace(/<br\s*\/?>/gi, '\n')
    .replace(/\[([^[\]]*)\]\(([^()\s]+)\)/g, '$1 ($2)')
    .replaceAll('**', '')
    .split(/[\r\n]+/)
    .map((line) => line.replace(/^[\s>#]+/, '').trim())
    .filter(Boolean);
}
