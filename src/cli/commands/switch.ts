// `disable`, `enable`, `restart` and `stop`: each sends the signal of its own name.
import type { Command } from 'commander';
import { findConnectors } from '../../control/directory.js';
import { signalConnectors, signalledAsJson } from '../../control/signals.js';
import type { Switch } from '../../model/plan.js';
import { SELECTORS, withExamples, withJson, withServerFlags, type JsonFlag, type ServerFlags } from '../options.js';
import { print, printJson } from '../output.js';
import { withListeningSession } from '../session.js';

export function define(command: Command): void {
  const name = command.name() as Switch;
  withJson(withServerFlags(command))
    .description(`Sends the signal "${name}", to ${command.summary()}. Cursors are kept.`)
    .argument('<selector...>', SELECTORS)
    .action((selector: string[], flags: ServerFlags & JsonFlag) => send(name, selector, flags));
  withExamples(command, `${name} okta`, `${name} okta/SystemLog`, `${name} '*@acme' tag:trial`);
}

async function send(name: Switch, selector: string[], flags: ServerFlags & JsonFlag): Promise<void> {
  const results = await withListeningSession(flags, async (session) =>
    signalConnectors(session, await findConnectors(session, selector), name),
  );
  const rows = results.map(signalledAsJson);
  if (flags.json) return printJson(rows);
  for (const { device, connector, state, applied } of rows) {
    print(`${device}/${connector}: ${applied ? state : `"${name}" is queued until a worker is there`}`);
  }
}
