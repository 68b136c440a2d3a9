// Results go to standard output; everything else goes to standard error.
import { stringify } from 'lossless-json';
import { oneLine } from '../model/wording.js';

/** Text from an API must not steer the terminal. */
function printable(text: string): string {
  return text.replace(/[^\n\t]+/g, oneLine);
}

export function print(text: string): void {
  process.stdout.write(`${printable(text)}\n`);
}

export function printJson(value: unknown): void {
  process.stdout.write(`${stringify(value, null, 2)}\n`);
}

/** Ten times as fast, for many rows that hold no number from a config or an API. */
export function printPlainJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, null, 2)}\n`);
}

export function tell(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

/** Resolves once all that was written has left the process, and with false if nobody reads it any more. */
export function drained(stream: NodeJS.WriteStream): Promise<boolean> {
  return new Promise((resolve) => stream.write('', (error) => resolve(!error)));
}

export function table(head: string[], rows: string[][]): string {
  const widths = head.map((title, column) =>
    rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), title.length),
  );
  return [head, ...rows]
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
