// The connectors as one caller may see them. Every route that names any goes through here.
import { requireSelected } from '../config/selection.js';
import { select, type Selectable, type Selector } from '../model/selector.js';
import { nameOf } from '../monitoring/connector-rows.js';
import type { ConnectorCoverage } from '../monitoring/coverage/coverage.js';
import type { Background } from '../monitoring/overview.js';
import type { ReadModel } from '../monitoring/read-model.js';
import type { Status } from '../monitoring/status.js';
import { badRequest, maySee, notTheirs } from './access.js';
import { withoutDetails } from './tenant-answers.js';
import type { Caller } from './tokens.js';

type Listed = Selectable & { connectors: string[] };

export class View {
  constructor(
    private readonly readModel: ReadModel,
    private readonly caller: Caller,
  ) {}

  /** A text also gives the row of its connector's device, as the command does. A list gives only what it names. */
  async status(selector?: Selector): Promise<Status[]> {
    const { readModel, caller } = this;
    if (!caller.tenants && typeof selector === 'string') return readModel.status(selector);
    const rows = this.#visible(await readModel.status());
    return selector === undefined ? rows : this.#selected(rows, selector);
  }

  /** One row for each connector, with its replays. */
  async connectors(): Promise<Status[]> {
    return this.#visible(await this.readModel.connectors());
  }

  /** A name is taken as it is, before it is taken for a pattern. */
  async connector(selector = ''): Promise<Status> {
    const all = await this.connectors();
    const exact = all.find((row) => nameOf(row) === selector);
    const [first, other] = exact ? [exact] : selector ? await this.status([selector]) : [];
    if (!first || other) throw badRequest('selector must name one connector, as device/connector.');
    return all.find((row) => nameOf(row) === nameOf(first)) ?? first;
  }

  /** Those of exactly these names, none of which is a pattern. */
  async named(names: string[]): Promise<Status[]> {
    const rows = new Map((await this.status()).map((row) => [nameOf(row), row]));
    return [...new Set(names)].map((name) => {
      if (rows.has(name)) return rows.get(name)!;
      throw this.caller.tenants ? notTheirs(this.caller, `"${name}"`) : badRequest(`There is no connector "${name}".`);
    });
  }

  /** Dead letters name targets, so a tenant learns only how many there are. */
  async background(): Promise<Background> {
    const [coverage, findings] = await Promise.all([this.coverage(), this.readModel.findings()]);
    return { coverage, findings: this.caller.tenants ? undefined : findings };
  }

  async coverage(selector?: string): Promise<ConnectorCoverage[]> {
    if (!this.caller.tenants) return this.readModel.coverage(selector);
    const [rows, coverage] = await Promise.all([this.status(selector), this.readModel.coverage()]);
    const names = new Set(rows.map(nameOf));
    return coverage.filter((row) => names.has(nameOf(row)));
  }

  #visible(rows: Status[]): Status[] {
    return this.caller.tenants ? rows.filter((row) => maySee(this.caller, row)).map(withoutDetails) : rows;
  }

  #selected(rows: Status[], selector: Selector): Status[] {
    const devices = new Map<string, Listed>();
    for (const { device: name, tenant, tags, connector, state } of rows) {
      const listed = devices.get(name) ?? { name, tenant, tags, connectors: [], removed: true };
      listed.connectors.push(connector);
      listed.removed &&= state === 'stopped';
      devices.set(name, listed);
    }
    const all = [...devices.values()];
    const connectorsOf = ({ connectors }: Listed): string[] => connectors;
    const { missed = [] } = this.caller.tenants ? select(all, connectorsOf, selector) : {};
    const foreign = missed.find((each) => each.devices.length === 0);
    if (foreign) throw notTheirs(this.caller, `"${foreign.selector}"`);
    const selected = requireSelected(all, connectorsOf, selector);
    return rows.filter(({ device, connector }) => {
      const listed = devices.get(device)!;
      const isBeside = connector === '*' && typeof selector === 'string';
      return selected.has(listed) && (isBeside || (selected.get(listed)?.has(connector) ?? true));
    });
  }
}
