// The regular expressions of pipelines. They meet text from outside, so none may backtrack without end.
import { createContext, Script } from 'node:vm';
import type { RE2JS } from 're2js';
import { library } from '../../kql/library.js';

const TIME_LIMIT_MS = 250;
/** What JavaScript counts as space and as the end of a line, where RE2 counts less. */
const SPACE = String.raw`\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`;
const LINE_END = String.raw`\n\r\x{2028}\x{2029}`;
/** What RE2 would read, but in another way than JavaScript. */
const AMBIGUOUS = /\\[1-9aAzQEpPCck]|\[\^?\]|\[:|\\x\{|\\u\{/;

/** A global pattern in JavaScript's syntax, which may begin with flags such as `(?i)`. Throws if it is none. */
export function compilePattern(text: string): RegExp {
  const [, flags = '', written = ''] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(text)!;
  const source = written.replaceAll('(?P<', '(?<');
  const native = new RegExp(source, `g${flags}`);
  const linear = linearOf(source, flags);
  return new Pattern(
    native,
    linear ? (input, from) => findLinear(linear, input, from) : (input, from) => findInTime(native, input, from),
  );
}

type Find = (input: string, from: number) => RegExpExecArray | null;

/** `replace`, `split` and `matchAll` all go through `exec`, so their rules stay JavaScript's own. */
class Pattern extends RegExp {
  constructor(
    native: RegExp,
    private readonly find: Find,
  ) {
    super(native);
  }

  override exec(input: string): RegExpExecArray | null {
    const match = this.lastIndex > input.length ? null : this.find(input, this.lastIndex);
    this.lastIndex = match ? match.index + match[0].length : 0;
    return match;
  }

  override *[Symbol.matchAll](input: string): RegExpStringIterator<RegExpExecArray> {
    for (let from = 0, match; from <= input.length && (match = this.find(input, from));) {
      yield match;
      from = match.index + Math.max(match[0].length, 1);
    }
  }

  override [Symbol.split](input: string): string[] {
    const parts: string[] = [];
    let end = 0;
    for (const { 0: whole, index, ...groups } of this[Symbol.matchAll](input)) {
      if (index + whole.length === end || index === input.length) continue;
      const captured = Object.entries(groups).flatMap(([key, group]) => (/^\d+$/.test(key) ? [group as string] : []));
      parts.push(input.slice(end, index), ...captured);
      end = index + whole.length;
    }
    return [...parts, input.slice(end)];
  }
}

/** Nothing for a pattern that needs backtracking, as lookarounds and backreferences do. */
function linearOf(source: string, flags: string): RE2JS | undefined {
  if (AMBIGUOUS.test(source.replaceAll('\\\\', '')) || (flags.includes('m') && /[$^]/.test(source))) return undefined;
  const { RE2JS: Engine } = library('re2js');
  const translated = source.replace(/\[(?:[^\]\\]|\\.)*\]|\\.|\./gs, (token) => {
    if (token === '.') return flags.includes('s') ? token : `[^${LINE_END}]`;
    if (token === '\\s' || token === '\\S') return `[${token === '\\S' ? '^' : ''}${SPACE}]`;
    return token.replace(/\\./gs, (escape) => (escape === '\\s' ? SPACE : escape));
  });
  try {
    const portable = translated.replace(/\\u([\da-f]{4})|\\./gis, (escape, code?: string) =>
      code ? `\\x{${code}}` : escape,
    );
    return Engine.compile(`${flags && `(?${flags})`}${portable}`);
  } catch {
    return undefined;
  }
}

function findLinear(pattern: RE2JS, input: string, from: number): RegExpExecArray | null {
  const matcher = pattern.matcher(input);
  if (!matcher.find(from)) return null;
  const captured = Array.from({ length: pattern.groupCount() + 1 }, (_, group) => matcher.group(group) ?? undefined);
  const named = Object.entries(pattern.namedGroups()).map(([name, group]) => [name, captured[group]]);
  const groups: unknown = named.length > 0 ? Object.fromEntries(named) : undefined;
  return Object.assign(captured, { index: matcher.start(), input, groups }) as RegExpExecArray;
}

const sandbox = { native: /$/, input: '' };
let limited: { script: Script; context: object } | undefined;

/** Only a script can be interrupted. */
function findInTime(native: RegExp, input: string, from: number): RegExpExecArray | null {
  limited ??= { script: new Script('native.exec(input)'), context: createContext(sandbox) };
  Object.assign(sandbox, { native, input });
  native.lastIndex = from;
  try {
    return limited.script.runInContext(limited.context, { timeout: TIME_LIMIT_MS }) as RegExpExecArray | null;
  } catch (error) {
    if ((error as { code?: string }).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new Error(
      `the pattern took longer than the limit of ${TIME_LIMIT_MS} ms. One without lookarounds and backreferences never does`,
    );
  }
}
