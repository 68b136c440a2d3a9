// What the author of a code connector writes against. It imports nothing, so its types need no other package.

export interface Table {
  /** A path below the device's `url`. */
  uri: string;
  /** GET by default. */
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Names the values where `buildArgs` returns a list. `['offset']` by default. */
  args?: string[];
}

/** What is to be read. Translating it into the API's terms is the connector's job. */
export interface ReadSpec {
  /** The device's `filter`, or that of `pollard query`. */
  filter?: string;
  order?: string;
  /** Paging stops at this many records, whatever the hooks say. */
  limit?: number;
  /** The time range to read, in ISO 8601: `from` is inside it, `to` is not. Each poll of WATERMARK has one. */
  window?: { from: string; to: string };
  /** The device's `settings`. */
  settings: Record<string, unknown>;
}

export interface RequestArgs {
  /** In place of the table's `uri`: a path below the device's `url`, or a link that the API gave. */
  url?: string;
  /** Values are escaped. A list repeats its name, and null or undefined leaves it out. */
  query?: Record<string, unknown>;
  /** A string is sent as it is, `URLSearchParams` as a form, and anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string | number | undefined>;
}

export interface ApiRequest extends RequestArgs {
  /** GET by default. */
  method?: string;
}

export interface ApiResponse {
  status: number;
  /** Names are in lower case. */
  headers: Record<string, string>;
  text(): string;
  json<Body = unknown>(): Body;
}

export interface HookContext {
  url: string;
  settings: Record<string, unknown>;
  /** Sends a request with the device's credentials, timeout and limits. It rejects unless the status is 2xx. */
  send(request: ApiRequest): Promise<ApiResponse>;
  /** Aborts when the connector is asked to stop. */
  signal: AbortSignal;
}

export interface PingResult {
  reachable: boolean;
  /** Why not, for the operator. */
  message?: string;
}

/**
 * `Response` is the parsed JSON of one page, in which a whole number that a `number` would round is a `bigint`.
 * `PageState` is any JSON value: it is stored after each page, so hooks must keep no state of their own.
 */
export interface ConnectorDefinition<Response = unknown, PageState = unknown> {
  tables: Record<string, Table>;
  /** `pageState` is undefined for the first page. */
  buildArgs(table: string, spec: ReadSpec, pageState: PageState | undefined): RequestArgs | readonly unknown[];
  extractRecords(response: Response): readonly unknown[];
  hasNextPage(response: Response, fetchedSoFar: number, limit: number | undefined): boolean;
  /** With the strategy CUSTOM it is called after the last page too, for the state that the next poll starts from. */
  nextPageState(
    response: Response,
    pageState: PageState | undefined,
    limit: number | undefined,
  ): PageState | null | undefined;
  /** Checks that the API can be reached, before a worker or a command first reads from it. */
  ping?(context: HookContext): PingResult | Promise<PingResult>;
  /** Gets one page, in place of `context.send(request)`. */
  invokeApi?(request: ApiRequest, context: HookContext): Response | Promise<Response>;
  /** Answers `pollard query --aggregate` with rows. */
  evaluate?: Evaluate;
  /** Another name for `evaluate`. */
  evaluateTupleStream?: Evaluate;
  /** With the strategy CUSTOM: what there is to read after `checkpoint`, which is undefined in the first poll. */
  batchesForCustom?(
    table: string,
    checkpoint: unknown,
    context: HookContext,
  ): readonly Batch[] | Promise<readonly Batch[]>;
}

type Rows = Iterable<object> | AsyncIterable<object>;
type Evaluate = (table: string, spec: ReadSpec & { aggregate: string }, context: HookContext) => Rows | Promise<Rows>;

export interface Batch {
  /** Reaches `buildArgs` in `spec.filter`. */
  filter?: string;
  /** Any JSON value. It is stored once the batch is delivered. */
  checkpoint: unknown;
}

/** Gives a code connector its types. Make the result the module's default export. */
export function defineConnector<Response = unknown, PageState = unknown>(
  definition: ConnectorDefinition<Response, PageState>,
): ConnectorDefinition<Response, PageState> {
  return definition;
}
