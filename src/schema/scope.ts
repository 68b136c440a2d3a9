import type { Key } from '../json/value.js';

export interface Location {
  file: string;
  line: number;
  /** The value is a block of text whose lines are the file's own, from the next line on. */
  isBlock?: boolean;
}

/** Finds a value in its file, or the nearest value around it that exists. */
export type Locator = (path: Key[]) => Location | undefined;

export interface Problem {
  severity: 'error' | 'warning';
  file?: string;
  line?: number;
  field: string;
  /** What is wrong and what to do, with the names of the device and connector. */
  message: string;
}

const MOST_ERRORS = 1000;

/** What all the scopes of one config share. */
interface Findings {
  problems: Problem[];
  errors: number;
  told: Set<string>;
  muted: Set<string>;
}

interface Place {
  locate: Locator;
  path: Key[];
  /** What the problem is about: `device "okta"`, `connector "SystemLog"`. */
  owners: string[];
  /** The path from the last owner on. */
  field: Key[];
}

/** A place in a config. Every problem is reported through one, and so knows its file, line and field. */
export class Scope {
  private constructor(
    private readonly findings: Findings,
    private readonly place: Place,
  ) {}

  static root(locate: Locator = () => undefined): Scope {
    return new Scope(
      { problems: [], errors: 0, told: new Set(), muted: new Set() },
      { locate, path: [], owners: [], field: [] },
    );
  }

  get location(): Location | undefined {
    return this.place.locate(this.place.path);
  }

  /** Errors so far, anywhere: compare it before and after a step to learn whether that step failed. */
  get errorCount(): number {
    return this.findings.errors;
  }

  get problems(): Problem[] {
    return this.findings.problems;
  }

  /** No further error would be listed, so there is no use in looking for one. */
  get isFull(): boolean {
    return this.findings.errors > MOST_ERRORS;
  }

  at(...keys: Key[]): Scope {
    return this.#with({ path: [...this.place.path, ...keys], field: [...this.place.field, ...keys] });
  }

  /** Names what lies here, such as a device; fields are then named from here on. */
  about(kind: string, name: string): Scope {
    return this.#with({ owners: [...this.place.owners, `${kind} "${name}"`] }).unnamed();
  }

  /** The same place, with the path so far left out of messages. */
  unnamed(): Scope {
    return this.#with({ field: [] });
  }

  /** Finds what lies below here in another way, as when it came from another file. */
  locatedBy(locate: Locator): Scope {
    const { path, locate: outer } = this.place;
    return this.#with({ locate: (inner) => locate(inner.slice(path.length)) ?? outer(path) });
  }

  /** Enters the document that the text here holds. `lineOf` counts within that text. */
  embedded(lineOf: (path: Key[]) => number): Scope {
    const outer = this.location;
    return this.locatedBy((path) => (outer?.isBlock ? { file: outer.file, line: outer.line + lineOf(path) } : outer));
  }

  /** `message` goes on from the field's name: `is missing.` Returns nothing, so that a parser can end with it. */
  error(message: string): undefined {
    if (!this.findings.muted.has(this.#key)) this.#report('error', message);
    return undefined;
  }

  /** Drops later errors about this field: its value could not be had, so they would only be noise. */
  mute(): void {
    this.findings.muted.add(this.#key);
  }

  get #key(): string {
    return this.place.path.join('/').toLowerCase();
  }

  warn(message: string): void {
    this.#report('warning', message);
  }

  #report(severity: Problem['severity'], text: string): void {
    if (this.isFull) return void (this.findings.errors += severity === 'error' ? 1 : 0);
    const field = this.place.field
      .map((key) => (typeof key === 'number' ? `[${key}]` : `.${key}`))
      .join('')
      .replace(/^\./, '');
    const owner = this.place.owners.join(', ');
    const message = `${owner && `${owner}: `}${field && `${field} `}${text}`;
    const { file, line } = this.location ?? {};
    const { told, problems } = this.findings;
    if (told.has(`${line} ${message}`)) return;
    told.add(`${line} ${message}`);
    if (severity === 'error') this.findings.errors++;
    problems.push({
      severity,
      file,
      line,
      field,
      message: this.isFull ? `There are more than ${MOST_ERRORS} errors. The rest are not listed.` : message,
    });
  }

  #with(change: Partial<Place>): Scope {
    return new Scope(this.findings, { ...this.place, ...change });
  }
}

export function errorsAmong(problems: Problem[]): Problem[] {
  return problems.filter(({ severity }) => severity === 'error');
}

export function describeProblem({ severity, file, line, message }: Problem): string {
  return `${file === undefined ? '' : `${file}:${line || 1}: `}${severity === 'warning' ? 'warning: ' : ''}${message}`;
}
