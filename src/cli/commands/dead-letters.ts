import type { Command } from 'commander';
import { findConnectors } from '../../control/directory.js';
import { signalConnectors, signalledAsJson } from '../../control/signals.js';
import { UserError } from '../../model/failure.js';
import { groupedBy } from '../../model/grouping.js';
import { parseSelector } from '../../model/ids.js';
import { isoTime } from '../../model/window.js';
import { counted, oneLine } from '../../model/wording.js';
import { findAccounts } from '../../monitoring/accounts.js';
import { selectStreams } from '../../monitoring/streams.js';
import { databaseIn } from '../../store/database.js';
import type { Letter, LetterGroup } from '../../store/dead-letters.js';
import type { Store } from '../../store/store.js';
import type { Stream } from '../../store/streams.js';
import { auditBegun } from '../audit.js';
import { requireConfig, selectFromConfig } from '../config.js';
import {
  joined,
  STORE_SELECTORS,
  withExamples,
  withJson,
  withServerFlags,
  type JsonFlag,
  type ServerFlags,
} from '../options.js';
import { drained, print, printJson, table, tell } from '../output.js';
import { describeResend, resendAll, type ResendRow } from '../resend.js';
import { stopRequested, withListeningSession } from '../session.js';
import { withStore } from '../store.js';

type Flags = ServerFlags & JsonFlag;

const MOST_GROUPS = 50;

export function define(command: Command): void {
  const subcommand = (name: string, description: string, example: string): Command =>
    withExamples(
      withJson(withServerFlags(command.command(name))).description(description),
      `dead-letters ${name} ${example}`,
    );

  subcommand('list', 'Counts the open dead letters by connector, target and reason.', 'okta')
    .argument('[selector...]', STORE_SELECTORS)
    .action((selector: string[], flags: Flags) => list(joined(selector), flags));
  subcommand('show', 'Prints the open dead letters, with their events.', 'okta/SystemLog --json')
    .argument('[selector...]', STORE_SELECTORS)
    .action((selector: string[], flags: Flags) => show(joined(selector), flags));
  subcommand('resend', 'Sends each once more, to no target that has it. What arrives is closed.', 'pollard.yaml okta')
    .argument('<file>', 'the config file')
    .argument('[selector...]', STORE_SELECTORS)
    .action((file: string, selector: string[], flags: Flags) => resend(file, joined(selector), flags));
  subcommand('drop', 'Deletes open dead letters without sending them.', 'okta/SystemLog')
    .argument('<selector...>', STORE_SELECTORS)
    .action((selector: string[], flags: Flags) => drop(selector.join(), flags));
  subcommand('allow', 'Lets the batch or the page that is held become dead letters, once.', 'okta/SystemLog')
    .argument('<selector...>', STORE_SELECTORS)
    .action((selector: string[], flags: Flags) => allow(selector.join(), flags));
  withExamples(command, 'dead-letters list', 'dead-letters resend pollard.yaml');
}

type NamedGroup = Omit<LetterGroup, 'stream'> & Pick<Stream, 'device' | 'connector'>;

async function groupsOf(store: Store, selector?: string): Promise<NamedGroup[]> {
  const streams = new Map((await selectStreams(store, selector)).map((stream) => [stream.id, stream]));
  const groups = (await store.letters.groups({ streams: [...streams.keys()] })).map(({ stream, ...group }) => {
    const { device, connector } = streams.get(stream)!;
    return { device, connector, ...group };
  });
  return groups.sort((a, b) => `${a.device}/${a.connector}`.localeCompare(`${b.device}/${b.connector}`));
}

function noneIn({ dataDir }: Flags, selector?: string): string {
  const { url, dataDir: folder } = databaseIn(dataDir);
  return `No dead letter${selector ? ` of ${selector}` : ''} is open in ${url ? 'POLLARD_STORE_URL' : folder}.`;
}

async function list(selector: string | undefined, flags: Flags): Promise<void> {
  const groups = (await withStore(flags, (store) => groupsOf(store, selector))) ?? [];
  if (flags.json)
    return printJson(groups.map((group) => ({ ...group, first: isoTime(group.first), last: isoTime(group.last) })));
  if (groups.length === 0) return print(noneIn(flags, selector));
  const rows = groups.slice(0, MOST_GROUPS).map(({ device, connector, target, count, last, reason }) => {
    return [`${device}/${connector}`, target ?? '-', count.toLocaleString('en-US'), isoTime(last), oneLine(reason)];
  });
  print(table(['CONNECTOR', 'TARGET', 'OPEN', 'LATEST', 'REASON'], rows));
  if (groups.length > MOST_GROUPS)
    print(`… ${counted(groups.length - MOST_GROUPS, 'more reason')}; --json lists them all`);
}

/** They are printed as they are read, since there may be millions. */
async function show(selector: string | undefined, flags: Flags): Promise<void> {
  let shown = 0;
  await withStore(flags, async (store) => {
    const streams = new Map((await selectStreams(store, selector)).map((stream) => [stream.id, stream]));
    await auditBegun();
    const withLetters = await store.letters.counts({ streams: [...streams.keys()] });
    for (const stream of withLetters.map((count) => streams.get(count.stream)!)) {
      const read = (from?: number): Promise<Letter[]> => store.letters.read({ streams: [stream.id] }, from);
      for (let letters = await read(); letters.length > 0; letters = await read(letters.at(-1)!.id + 1)) {
        for (const letter of letters) {
          if (flags.json) process.stdout.write(`${shown === 0 ? '[' : ','}\n${asJson(stream, letter)}`);
          else print(asText(stream, letter));
          shown++;
        }
        await drained(process.stdout);
      }
    }
  });
  if (flags.json) print(shown === 0 ? '[]' : '\n]');
  else if (shown === 0) print(noneIn(flags, selector));
}

function asText({ device, connector }: Stream, { madeAt, target, reason, event }: Letter): string {
  return `# ${device}/${connector}, ${isoTime(madeAt)}${target ? `, for "${target}"` : ''}: ${oneLine(reason)}\n${event.toString()}`;
}

function asJson({ device, connector }: Stream, { madeAt, window, stage, target, reason, event }: Letter): string {
  const head = {
    device,
    connector,
    time: isoTime(madeAt),
    from: isoTime(window.from),
    to: isoTime(window.to),
    stage,
    target,
    reason,
  };
  return `${JSON.stringify(head).slice(0, -1)},"event":${event.toString()}}`;
}

async function resend(file: string, selector: string | undefined, flags: Flags): Promise<void> {
  const config = await requireConfig(file, flags, () => {});
  if (selector !== undefined) selectFromConfig(config, parseSelector(selector).device);
  const resendIn = async (store: Store): Promise<ResendRow[]> => {
    const groups = groupedBy(await groupsOf(store, selector), ({ device, connector }) => `${device}/${connector}`);
    const orders = groups.flatMap(([{ device: name, connector }]) => {
      const device = config.devices.find((loaded) => loaded.device?.name === name)?.device;
      if (device) return { device, connector };
      tell(`${name}/${connector}: ${file} runs no such device, so its dead letters stay open.`);
      process.exitCode = 1;
      return [];
    });
    return resendAll(orders, store, stopRequested());
  };
  const rows = (await withStore(flags, resendIn)) ?? [];
  if (flags.json) printJson(rows);
  else if (rows.length > 0 || !process.exitCode) print(rows.map(describeResend).join('\n') || noneIn(flags, selector));
  if (rows.some(({ kept }) => kept.length > 0)) process.exitCode = 1;
}

async function drop(selector: string, flags: Flags): Promise<void> {
  const dropped = await withStore(flags, async (store) =>
    store.letters.drop((await selectStreams(store, selector)).map(({ id }) => id)),
  );
  if (flags.json) printJson({ dropped: dropped ?? 0 });
  else print(dropped ? `Dropped ${counted(dropped, 'dead letter')}.` : noneIn(flags, selector));
}

async function allow(selector: string, flags: Flags): Promise<void> {
  const results = await withListeningSession(flags, async (session) => {
    const [connectors, accountOf] = await Promise.all([findConnectors(session, selector), findAccounts(session.store)]);
    const batches = connectors.flatMap((found) => {
      const held = accountOf(found.device, found.member.name)?.readers.filter(({ failure }) => failure?.isHeld) ?? [];
      return held.length > 0 ? { found, readers: held.map(({ id }) => id) } : [];
    });
    const pages = connectors.filter(({ memo }) => memo?.failure?.isHeld);
    if (pages.length + batches.length === 0)
      throw new UserError(`Nothing of ${selector} is held for its dead letters. Nothing was changed.`);
    await session.store.readers.retry(
      batches.flatMap(({ readers }) => readers),
      { isAllowed: true },
    );
    return [
      ...batches.map(({ found }) => ({ ...found, isApplied: true })),
      ...(await signalConnectors(session, pages, 'allow')),
    ];
  });
  if (flags.json) return printJson(results.map(signalledAsJson));
  for (const { device, member, isApplied } of results)
    print(
      `${device}/${member.name}: what is held may become dead letters${isApplied ? '' : ', once a worker is there'}.`,
    );
}
