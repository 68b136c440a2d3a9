// A list of tenants as a spreadsheet saves it: a row for each, a `name` column, and a column for each property or label.
import { isObject, withValueAt } from '../json/value.js';
import type { Scope } from '../schema/scope.js';
import { folded, lookUp, textAt } from '../schema/spelling.js';
import { BrokenSheet, readSheet, ROUNDED, type SheetRow } from '../schema/text-file.js';
import { settings } from '../sources/settings.js';
import type { LabelUse } from './labels.js';
import { isDevicesOwn, mayNameAccount, type PropertyNames } from './property-names.js';

/** What a spreadsheet leaves of a formula that failed. */
const FAILED = /^#(N\/A|NV|[A-Z/\d]+[!?])$/;
/** A thousand and some in one country, and one and some in another. */
const AMBIGUOUS = /^[1-9]\d{0,2}[.,]\d{3}$/;

/** How spreadsheets and people label the row that sums up a table. */
const TOTAL =
  /^((grand|sub)[ -]?)?(totals?|sum|count|summe|gesamt|gesamtsumme|gesamtergebnis|ergebnis|totaal|totale)\b[\s:(]*(\d.*)?$/i;

/** The columns that are neither properties nor labels, and where each goes in a tenant's entry. */
const OWN_COLUMNS: Record<string, string[]> = {
  name: ['name'],
  description: ['description'],
  status: ['status'],
  tags: ['tags'],
  renamed_from: ['renamed_from'],
  volume_alert: ['volume_alert'],
  quota: ['quota', 'rate'],
  quota_rate: ['quota', 'rate'],
  quota_group: ['quota', 'group'],
};

interface Column {
  title: string;
  /** In a tenant's entry. Empty for a column without a title. */
  path: string[];
}

export interface TenantRow {
  /** As it would be written under `tenants`. */
  entry: unknown;
  file: string;
  line: number;
  /** Names the column that holds a field: `column 3, "Key"`. */
  columnOf(field: string): string | undefined;
}

/** The tenants files of one config. */
export class TenantsFiles {
  /** Each file with a title that some device uses. */
  readonly #used = new Set<string>();
  /** The titles that seem misspelled, in the same form, each with the way to say so. */
  readonly #suspects: [string, () => void][] = [];

  constructor(readonly labels: LabelUse) {}

  /** `names` are those of the device. Throws if the file cannot be read; other problems go to `scope`. */
  read(file: string, names: PropertyNames, scope: Scope): TenantRow[] {
    const at = (line: number): Scope => scope.locatedBy(() => ({ file, line }));
    let lines: SheetRow[];
    try {
      lines = readSheet(file, (cell) => folded(cell) === 'name');
    } catch (error) {
      if (!(error instanceof BrokenSheet)) throw error;
      return at(error.line).error(`is not valid CSV: ${error.message}.`) ?? [];
    }
    const [head, ...rows] = lines;
    if (!head) return [];
    for (const [index, key] of head.cells.map((title) => names.find(title)).entries())
      for (const { cells } of key ? rows : []) if (cells[index]) names.learnFrom({ [key!]: cells[index] });
    const columns = head.cells.map((title) => ({ title, path: pathOf(title, names, this.labels) }));
    const flaw = flawIn(columns);
    if (flaw) return at(head.line).error(flaw) ?? [];
    this.#noteTitles(file, columns, names, at(head.line));

    return rows.flatMap((row) => {
      const { line, cells } = row;
      if (cells.join() === head.cells.join()) return [];
      if (isTotal(cells)) {
        at(line).warn('has a row of totals, which is left out. A tenant of that name can be listed under `tenants`.');
        return [];
      }
      const entry = entryOf(row, columns, names, this.labels, at(line));
      return entry ? { entry, file, line, columnOf: (field: string) => columnOf(field, columns) } : [];
    });
  }

  /** Once all devices have been read, since one device's column may look like a slip for that of another. */
  reportMisspelled(): void {
    for (const [title, report] of this.#suspects) if (!this.#used.has(title)) report();
  }

  #noteTitles(file: string, columns: Column[], names: PropertyNames, scope: Scope): void {
    const given = columns.flatMap(({ path: [kind, name] }) => (kind === 'properties' ? name! : []));
    for (const [index, { title, path }] of columns.entries()) {
      const [kind, name] = path;
      if (name === undefined || kind === 'quota') continue;
      this.labels.offer(name);
      if (kind === 'properties') this.#used.add(`${file} ${title}`);
      if (kind === 'properties' || /^labels\./i.test(title) || this.labels.isNamed(name)) continue;
      const meant = names.meantBy(name, given, Object.keys(OWN_COLUMNS));
      if (meant === undefined) continue;
      const advice = `Did you mean "${meant}"? If it is a label, call it "labels.${name}".`;
      const message = `has ${describe(index, columns)}, which nothing uses. ${advice}`;
      this.#suspects.push([`${file} ${title}`, () => scope.error(message)]);
    }
  }
}

function entryOf(
  { cells, isOpen }: SheetRow,
  columns: Column[],
  { properties }: PropertyNames,
  labels: LabelUse,
  scope: Scope,
): unknown {
  const width = columns.findLastIndex(({ title }) => title !== '') + 1;
  // People, and Excel too, leave out the separators of empty cells at the end of a row.
  const isNeeded = ({ path: [kind, ...rest] }: Column): boolean =>
    kind === 'name' || (kind === 'properties' && mayNameAccount(rest));
  if (cells.length < (isOpen ? width : columns.findLastIndex(isNeeded) + 1))
    return scope.error(`has a row that is cut short: it has ${cells.length} of ${width} cells.`);
  let entry: unknown = {};
  for (const [index, cell] of cells.entries()) {
    const { path = [] } = columns[index] ?? {};
    const [kind, name = ''] = path;
    if (cell === '' || (kind === 'labels' && !labels.isRead(name))) continue;
    const fault = faultIn(cell, path);
    if (fault) scope.error(`has ${fault.what} in ${describe(index, columns)}. ${fault.advice}.`);
    else entry = withValueAt(entry, path, valueOf(cell, path));
    if (kind === 'properties' && labels.isNamed(name)) entry = withValueAt(entry, ['labels', name], cell);
  }
  const isParked = folded(textAt(entry, 'status')) === 'false';
  for (const [index, { path }] of columns.entries()) {
    if (cells[index] !== '' || isParked || path[0] !== 'properties' || !isDevicesOwn(properties, path.slice(1)))
      continue;
    scope.error(
      `has no value in ${describe(index, columns)}, so the tenant would get the device's own. Fill in the cell.`,
    );
  }
  return entry;
}

function describe(index: number, columns: Column[]): string {
  return `column ${index + 1}${columns[index]?.title ? `, "${columns[index].title}"` : ''}`;
}

function columnOf(field: string, columns: Column[]): string | undefined {
  const index = columns.findIndex(
    ({ path }) => folded(path.slice(path[0] === 'properties' ? 1 : 0).join('.')) === folded(field),
  );
  return field && index >= 0 ? describe(index, columns) : undefined;
}

/** A customer may be called Total too. Its row then has other texts than that. */
function isTotal(cells: string[]): boolean {
  const [label = '', ...rest] = cells.filter(Boolean);
  return TOTAL.test(label) && rest.every((cell) => /^(=|\P{L}*$|\d[\d.,]* )/u.test(cell));
}

/** A dot leads into a property only if no placeholder has the whole name, which may hold dots. */
function pathOf(title: string, names: PropertyNames, labels: LabelUse): string[] {
  if (title === '') return [];
  const own = lookUp(OWN_COLUMNS, title.replace(/[ .-]/, '_')) as string[] | undefined;
  if (own) return own;
  const [, kind = '', written = ''] = /^(?:(properties|labels)\.)?(.*)$/is.exec(title)!;
  const name = written.replace(/\s+/g, '_');
  if (folded(kind) === 'labels') return ['labels', name];
  const [first = '', ...rest] = written.split('.');
  const [whole, map] = [names.find(written), names.find(first)];
  if (whole !== undefined && !isObject(lookUp(names.properties, first))) return ['properties', whole];
  if (map !== undefined) return ['properties', map, ...rest];
  return [kind || (names.isPartial && !labels.isNamed(name)) ? 'properties' : 'labels', name];
}

function flawIn(columns: Column[]): string | undefined {
  const keys = columns.map(({ path }) => folded(path.join('.')));
  if (!keys.includes('name')) return 'has no column "name". Its first row must hold the titles of the columns.';
  const second = keys.findIndex((key, index) => key !== '' && keys.indexOf(key) < index);
  if (second < 0) return undefined;
  return `has "${columns[second]!.title}" in column ${keys.indexOf(keys[second]!) + 1} and in column ${second + 1}. Keep one.`;
}

function faultIn(cell: string, path: string[]): { what: string; advice: string } | undefined {
  if (path.length === 0)
    return { what: 'a value without a title', advice: 'Put a cell that holds the separator in quotes' };
  if (ROUNDED.test(cell))
    return { what: 'a number that the spreadsheet has rounded', advice: 'Format the column as text' };
  if (FAILED.test(cell)) return { what: `the error ${cell}`, advice: 'Correct its formula' };
  const isNumber = path.at(-1) === 'rate' || lookUp(settings.shape, path.at(-1)!) !== undefined;
  if (!isNumber || !AMBIGUOUS.test(cell)) return undefined;
  return {
    what: `the ambiguous number ${cell}`,
    advice: 'Write it without a thousands separator, or with a fourth decimal',
  };
}

function valueOf(cell: string, [key, inner]: string[]): unknown {
  if (key === 'tags') return cell.split(/\s*[,;|\r\n]\s*/).filter(Boolean);
  if (key === 'status' || key === 'volume_alert') return lookUp({ 1: true, 0: false }, cell) ?? cell;
  return key === 'quota' && inner === 'rate' ? cell.replace(/^(\d+),(\d\d?)$/, '$1.$2') : cell;
}
