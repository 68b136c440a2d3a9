// The routes that tell how connectors are doing, and how they have done.
import { Hono, type Context } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import type { Cluster } from '../control/cluster.js';
import { HOUR } from '../model/window.js';
import { connectorDetailsOf } from '../monitoring/connector-details.js';
import { nameOf } from '../monitoring/connector-rows.js';
import { coverageAsJson } from '../monitoring/coverage/coverage.js';
import { reportAsJson, reportOn, reportsAsCsv } from '../monitoring/coverage/report.js';
import { filter, filtered, listing, overviewOf } from '../monitoring/overview.js';
import type { ReadModel } from '../monitoring/read-model.js';
import { targetsOf, type TargetDetails, type TargetSamples } from '../monitoring/targets.js';
import { findUsage, USAGE_KEYS, usageAsCsv } from '../monitoring/usage.js';
import { timezone } from '../schema/cron.js';
import { latestChanges } from '../store/audit.js';
import { badRequest, forbidden, type Api } from './access.js';
import { rangeIn, requireValid } from './parameters.js';
import { withoutCauses } from './tenant-answers.js';
import { View } from './view.js';

const CSV = { 'content-type': 'text/csv; charset=utf-8' };

const formats = z.enum(['json', 'csv']).default('json');

const reportOptions = z.object({
  by: z.enum(['hour', 'day']).optional(),
  format: formats,
  timezone: timezone.prefault('UTC'),
});

const usageOptions = z.object({ by: z.array(z.enum(USAGE_KEYS)), format: formats });

export function reportRoutes(cluster: Cluster, readModel: ReadModel, samples: TargetSamples): Hono<Api> {
  const viewOf = (context: Context<Api>): View => new View(readModel, context.var.caller);
  const targetsFor = async (context: Context<Api>): Promise<TargetDetails[]> =>
    targetsOf(await viewOf(context).connectors(), await readModel.findings(), samples);
  return new Hono<Api>()
    .get('/me', (context) => {
      const { name, scope, tenants = null } = context.var.caller;
      return context.json({ name, scope, tenants });
    })
    .get('/status', async (context) => context.json(await viewOf(context).status(context.req.query('selector'))))
    .get('/coverage', async (context) => {
      const options = requireValid(reportOptions, context.req.query());
      const range = rangeIn(context.req.query(), options.timezone);
      if (!range && options.format === 'csv') throw badRequest('A report as CSV needs from or range.');
      const rows = await viewOf(context).coverage(context.req.query('selector'));
      if (!range) return context.json(rows.map(coverageAsJson));
      const reports = await reportOn(cluster.store, rows, { ...options, range });
      if (options.format === 'json') return context.json(reports.map(reportAsJson));
      const shown = context.var.caller.tenants ? reports.map(withoutCauses) : reports;
      return context.body(reportsAsCsv(shown, options.timezone), 200, CSV);
    })
    .get('/usage', async (context) => {
      const { caller } = context.var;
      const query = context.req.query();
      const { by, format } = requireValid(usageOptions, { ...query, by: (query.by ?? 'tenant,month').split(',') });
      const range = rangeIn(query);
      if (!range) throw badRequest('Say which time to count, with from or range.');
      if (caller.tenants && by.includes('target')) throw forbidden('Only the operator may count by target.');

      const own = caller.tenants && new Set((await viewOf(context).status()).map(({ device }) => device));
      const streams = own && (await cluster.store.streams.list()).filter(({ device }) => own.has(device));
      const rows = await findUsage(cluster.store, { range, by, streams }, context.req.raw.signal);
      return format === 'json' ? context.json(rows) : context.body(usageAsCsv(rows, by), 200, CSV);
    })
    .get('/overview', async (context) => {
      const [asked, view] = [requireValid(listing, context.req.query()), viewOf(context)];
      const [rows, background] = await Promise.all([view.connectors(), view.background()]);
      return context.json({ ...overviewOf(rows, background, asked), isStarting: readModel.isStarting });
    })
    .get('/overview/names', async (context) => {
      const [asked, view] = [requireValid(filter, context.req.query()), viewOf(context)];
      const [rows, background] = await Promise.all([view.connectors(), view.background()]);
      return context.json({ names: filtered(rows, background, asked).map(nameOf) });
    })
    .get('/connector', async (context) => {
      const range = rangeIn(context.req.query()) ?? { from: Date.now() - HOUR, to: Date.now() };
      const view = viewOf(context);
      const status = await view.connector(context.req.query('selector'));
      const coverage = (await view.coverage()).find((each) => nameOf(each) === nameOf(status));
      return context.json(await connectorDetailsOf(cluster, status, coverage, range));
    })
    .get('/targets', async (context) =>
      context.json((await targetsFor(context)).map(({ rows: _rows, samples: _samples, ...target }) => target)),
    )
    .get('/target', async (context) => {
      const { name = '' } = context.req.query();
      const target = (await targetsFor(context)).find((each) => each.name === name);
      if (!target) throw new HTTPException(404, { message: `No connector sends events to a target "${name}".` });
      return context.json(target);
    })
    .get('/audit', async (context) => context.json(await latestChanges(cluster.store.database, 1000)));
}
