import { styleText } from 'node:util';
import { pino, type DestinationStream } from 'pino';
import { MINUTE } from '../model/window.js';
import { oneLine } from '../model/wording.js';
import { LogDigest } from './log-digest.js';

const COLORS: Partial<Record<string, 'red' | 'yellow'>> = { error: 'red', warn: 'yellow' };

/** For a person at a terminal: the time and the message. */
const plainLines: DestinationStream = {
  write(line) {
    const { level, time, msg } = JSON.parse(line) as { level: string; time: string; msg: string };
    const color = COLORS[level];
    const text = oneLine(msg);
    process.stderr.write(`${styleText('dim', time.slice(11, 19))} ${color ? styleText(color, text) : text}\n`);
  },
};

export const log = pino(
  {
    level: process.env.POLLARD_LOG_LEVEL?.toLowerCase() ?? 'info',
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  },
  process.stderr.isTTY ? plainLines : process.stderr,
);

export const digest = new LogDigest((level, fields, message) => log[level](fields, message));

setInterval(() => digest.flush(), MINUTE).unref();
process.on('exit', () => digest.flush());
