// Why a connector is not advancing, in a word, and what to do about it.
import type { FailureReport } from './failure.js';
import { liveDeviceOf, parseSelector } from './ids.js';
import type { Gap } from './polling/coverage.js';
import { describeWindow } from './window.js';
import { counted } from './wording.js';

export type Cause =
  | 'worker'
  | 'credential'
  | 'cursor'
  | 'target'
  | 'routing'
  | 'throttled'
  | 'api'
  | 'config'
  | 'silence'
  | 'storage'
  | 'crash'
  | 'doubt'
  | 'gap'
  | 'missing'
  | 'lookback';

export interface Diagnosis {
  cause: Cause;
  nextStep: string;
}

export interface Stall extends Diagnosis {
  message: string;
}

/** Writes the commands that a next step suggests, so that they can be pasted. */
export class Suggestions {
  /** `flags` lead a command to the same server and data dir. */
  constructor(
    private readonly selector: string,
    private readonly file = 'pollard.yaml',
    private readonly flags: string[] = [],
  ) {}

  /** For a command that takes a selector. */
  on(command: string, ...flags: string[]): string {
    return shellCommand(command, this.selector, ...flags, ...this.flags);
  }

  /** For a command that takes the config file and a selector. The file knows a replay by its live device. */
  withFile(command: string, ...flags: string[]): string {
    const { device, connector } = parseSelector(this.selector);
    const selector = [liveDeviceOf(device), connector ?? []].flat().join('/');
    return shellCommand(command, this.file, selector, ...flags, ...(command === 'test' ? [] : this.flags));
  }

  get start(): string {
    return shellCommand('start', this.file, ...this.flags);
  }

  get run(): string {
    return shellCommand('run', this.file, ...this.flags);
  }
}

function shellCommand(command: string, ...words: string[]): string {
  const quoted = words.map((word) => (/^[\w@.:/-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`));
  return `\`pollard ${command} ${quoted.join(' ')}\``;
}

export function diagnose(failure: FailureReport, suggest: Suggestions): Diagnosis {
  const { kind, refused, atStoredCursor, isHeld } = failure;
  const reset = `The API refuses the stored cursor. If it has expired, begin again with ${suggest.on('cursor', '--reset')}.`;
  if (isHeld) {
    const nextStep = `The cursor waits at this page. If the page is truly bad, ${suggest.on('dead-letters allow')} lets it become dead letters.`;
    return { cause: kind === 'target' ? 'target' : 'api', nextStep };
  }
  if (kind === 'credential') {
    const nextStep = `The credential was refused. Renew it or its permissions, and then run ${suggest.on('restart')}.`;
    return { cause: 'credential', nextStep: refused && atStoredCursor ? `${nextStep} Or: ${reset}` : nextStep };
  }
  if (refused && atStoredCursor) return { cause: 'cursor', nextStep: reset };
  const test = `${suggest.withFile('test')} shows the requests.`;
  switch (kind) {
    case 'target':
      return { cause: kind, nextStep: 'Repair the target. Delivery then goes on by itself, from where it stopped.' };
    case 'throttled':
      return {
        cause: kind,
        nextStep: 'Polling goes on when the API allows it. If this recurs, raise poll_interval or set a rate limit.',
      };
    case 'config':
      return { cause: kind, nextStep: `Correct the config, or what the workers have, and run ${suggest.start}.` };
    case 'storage':
      return { cause: kind, nextStep: 'Once that is mended, polling goes on by itself, from where it stopped.' };
    case 'crash':
      return {
        cause: kind,
        nextStep: `If nobody killed them, ${suggest.on('disable')} spares the others, and ${test}`,
      };
    default:
      return { cause: 'api', nextStep: `It is tried again by itself. ${test}` };
  }
}

/** `doubts` are the gaps that the API's own words have left, oldest first. */
export function doubtStall(doubts: Gap[], suggest: Suggestions): Stall | undefined {
  const latest = doubts.at(-1);
  if (!latest?.doubt) return undefined;
  const others = doubts.length > 1 ? `, and in ${counted(doubts.length - 1, 'earlier range')}` : '';
  const estimate = latest.doubt.kind === 'total' ? ' If this API only estimates, set `trust_totals: false`.' : '';
  const remedy = latest.doubt.isFinal
    ? `but its token has moved past them. ${suggest.on('coverage', '--accept')} accepts the gap`
    : `and ${suggest.withFile('replay', '--gaps')} reads it again`;
  return {
    cause: 'doubt',
    message: `Events may be missing in ${describeWindow(latest)} UTC${others}: ${latest.doubt.text}.`,
    nextStep: `Polling goes on, ${remedy}.${estimate}`,
  };
}

/** `gaps` are those that nobody has accepted, oldest first. */
export function gapStall(gaps: Gap[], suggest: Suggestions, isInbound = false): Stall | undefined {
  const latest = gaps.at(-1);
  if (!latest) return undefined;
  const others = gaps.length > 1 ? `, and in ${counted(gaps.length - 1, 'earlier range')}` : '';
  const fill = isInbound
    ? 'The sender may have given up on the events of that time. Send them again from there, if it can.'
    : latest.isGone
      ? 'The API no longer has the events from before it.'
      : `If the API still has them, ${suggest.withFile('replay', '--gaps')} fills the gap.`;
  return {
    cause: 'gap',
    message: `Events may be missing in ${describeWindow(latest)} UTC${others}: ${latest.cause}.`,
    nextStep: `${fill} ${suggest.on('coverage', '--accept')} accepts it.`,
  };
}

export function lookbackStall(message: string): Stall {
  return {
    cause: 'lookback',
    message: `A part of the lookback could not be read, so late events may be missing: ${message}`,
    nextStep:
      'Live polling goes on, and that part is tried again. If the API does not reach back that far, set retention.',
  };
}

/** A message that ends in an API's own text has no full stop. */
export function withNextStep({ message, nextStep }: Pick<Stall, 'message' | 'nextStep'>): string {
  return `${message}${message.endsWith('.') ? '' : ' —'} ${nextStep}`;
}
