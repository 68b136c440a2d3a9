// The HTTP API: what is open, what needs a token, and how errors are answered.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { Hono, type Context } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { secureHeaders } from 'hono/secure-headers';
import type { Device } from '../config/device.js';
import { findDevices } from '../control/directory.js';
import { Failure, messageOf, UserError } from '../model/failure.js';
import { deviceId } from '../model/ids.js';
import type { Metrics } from '../monitoring/metrics.js';
import { ReadModel } from '../monitoring/read-model.js';
import { TargetSamples } from '../monitoring/targets.js';
import { within } from '../time/within.js';
import { log } from '../worker/log.js';
import type { Session } from '../worker/session.js';
import type { RunningWorker } from '../worker/worker.js';
import {
  authenticate,
  callerOf,
  ownOriginOnly,
  requireScope,
  withinScope,
  type Api,
  type FindCaller,
} from './access.js';
import { actionRoutes } from './actions.js';
import { audited } from './audit.js';
import { limitedBody } from './body.js';
import { consoleRoutes } from './console.js';
import { deviceRoutes } from './devices.js';
import { eventRoutes } from './events.js';
import { jobRoutes } from './jobs.js';
import { reportRoutes } from './reports.js';
import { seriesRoutes } from './series.js';
import { SignIn } from './sign-in/sign-in.js';
import { signInRoutes } from './sign-in/routes.js';
import { ASK_OPERATOR, summariesForTenants } from './tenant-answers.js';
import { ApiTokens } from './tokens.js';
import { View } from './view.js';

const HEALTH_TIMEOUT_MS = 3000;

export interface ApiOptions {
  session: Session;
  worker: RunningWorker;
  metrics: Metrics;
  httpHost: string;
  httpPort: number;
  privateMetrics?: boolean;
}

interface Parts {
  tokens: ApiTokens;
  /** Absent unless people sign in through OpenID Connect. */
  signIn?: SignIn;
  samples: TargetSamples;
  stop: AbortSignal;
}

/** Resolves with the way to stop it. */
export async function serveApi(options: ApiOptions): Promise<() => void> {
  const { httpHost, httpPort, session } = options;
  const tokens = new ApiTokens(session.dataDir);
  const closing = new AbortController();
  const samples = new TargetSamples(session.store.database);
  const parts = { tokens, samples, signIn: SignIn.fromEnvironment(session), stop: closing.signal };
  const listener = getRequestListener(routesOf(options, parts).fetch, {
    overrideGlobalObjects: false,
  });
  const server = createServer((request, response) => void listener(request, response)).listen(httpPort, httpHost);
  await once(server, 'listening').catch((error: unknown) => {
    throw new UserError(
      `Cannot listen on ${httpHost}:${httpPort} (${messageOf(error)}). Choose another port with --http-port; 0 picks a free one.`,
    );
  });
  samples.takeUntil(closing.signal);
  const url = `http://${httpHost.includes(':') ? `[${httpHost}]` : httpHost}:${(server.address() as AddressInfo).port}`;
  log.info({ api: url }, `Console and API: ${url} (the token is in ${tokens.file ?? 'POLLARD_API_TOKEN'})`);
  return () => {
    closing.abort();
    server.close().closeAllConnections();
  };
}

export function routesOf(
  { session, worker, metrics, httpHost, privateMetrics }: ApiOptions,
  { tokens, signIn, samples, stop }: Parts,
): Hono<Api> {
  const findCaller: FindCaller = async (token) => tokens.find(token) ?? signIn?.callerOf(token);
  const readModel = new ReadModel(session);
  const app = new Hono<Api>()
    .use(
      secureHeaders({
        contentSecurityPolicy: { defaultSrc: ["'self'"], imgSrc: ['data:'], frameAncestors: ["'none'"] },
        strictTransportSecurity: false,
      }),
    )
    .use(ownOriginOnly(httpHost))
    .get('/healthz', (context) => probe(context, session, ['temporal']))
    .get('/readyz', (context) => probe(context, session, ['temporal', 'store']))
    .get('/metrics', async (context) => {
      // The metrics name every customer, so they close by themselves once there is one.
      const all = await readModel.status();
      const isPrivate = privateMetrics || tokens.namesTenants || all.some(({ tenant }) => tenant !== null);
      const caller = isPrivate ? await callerOf(context, findCaller) : undefined;
      if (caller) requireScope(caller, 'read');
      const rows = caller ? await new View(readModel, caller).status() : all;
      const logSize = caller?.tenants ? undefined : await readModel.logSize();
      return context.body(await metrics.render(rows, !caller?.tenants, logSize), 200, {
        'content-type': 'text/plain; version=0.0.4; charset=utf-8',
      });
    })
    .route('/', consoleRoutes())
    .route('/', signInRoutes(signIn));

  return app
    .use(authenticate(findCaller), audited(session.store.database), summariesForTenants, limitedBody)
    .route('/', jobRoutes(session))
    .use(withinScope)
    .route('/', eventRoutes(session.store, readModel))
    .use(async (context, next) => {
      await next();
      if (context.req.method !== 'GET') readModel.forget();
    })
    .route('/', reportRoutes(session, readModel, samples))
    .route('/', actionRoutes(session, worker, readModel, stop))
    .route('/', deviceRoutes(session))
    .route(
      '/',
      seriesRoutes(() => liveDevices(session, worker), worker.dependencies),
    )
    .notFound((context) => context.json({ error: 'There is no such route.' }, 404))
    .onError(answerError);
}

/** `?exclude=NAME` leaves a check out, as at Kubernetes' own probes. Anybody may ask, so no error's text is given. */
async function probe(context: Context, { client, store }: Session, names: ('temporal' | 'store')[]): Promise<Response> {
  const checks = {
    temporal: [
      'Temporal',
      () => client.withDeadline(Date.now() + HEALTH_TIMEOUT_MS, () => client.workflowService.getSystemInfo({})),
    ],
    store: [store.database.url ? 'PostgreSQL' : 'The store', () => store.trimmer.limits()],
  } as const;
  const asked = names.filter((name) => !context.req.queries('exclude')?.includes(name)).map((name) => checks[name]);
  const answers = await Promise.all(asked.map(([, ask]) => within<unknown>(HEALTH_TIMEOUT_MS, ask()).catch(() => {})));
  const silent = asked.find((_, nth) => !answers[nth]);
  return silent ? context.json({ status: `${silent[0]} does not answer` }, 503) : context.json({ status: 'ok' });
}

async function liveDevices(session: Session, { devices }: RunningWorker): Promise<Device[]> {
  const live = (await findDevices(session)).filter(
    (each) => each.origin !== 'command' && !each.removed && each.revision,
  );
  const compiled = await Promise.all(
    live.map(({ name, revision }) => devices.get(name, { holder: deviceId(name), revision })),
  );
  return compiled.flatMap(({ device }) => device ?? []);
}

function answerError(error: Error, context: Context<Api>): Response {
  if (error instanceof HTTPException) return context.json({ error: error.message }, error.status);
  if (error instanceof UserError || error instanceof Failure) {
    // Such a message may name the operator's files, servers and targets.
    const isForTenant = (context.var.caller as Api['Variables']['caller'] | undefined)?.tenants !== undefined;
    const message = isForTenant ? `That could not be done. ${ASK_OPERATOR}` : error.message;
    return context.json({ error: message }, error instanceof UserError ? 400 : 502);
  }
  log.error({ path: context.req.path }, `The HTTP API failed: ${error.message}`);
  return context.json({ error: 'Something went wrong. The log of the worker says what.' }, 500);
}
