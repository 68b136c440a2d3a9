// Devices, their status and their signals, over HTTP.
import { Hono, type Context } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { coverageAsJson } from '../../control/coverage.js';
import { readDevice, saveDevice } from '../../control/devices.js';
import { findConnectors, findDevice, findDevices } from '../../control/directory.js';
import type { ReadModel } from '../../control/read-model.js';
import { signalConnectors, signalledAsJson } from '../../control/signals.js';
import { isObject, parseContainer, printJson } from '../../json/value.js';
import { UserError } from '../../model/failure.js';
import { SWITCHES } from '../../model/plan.js';
import { Scope } from '../../schema/scope.js';
import type { Session } from '../session.js';

/** Hono's own would round long numbers. */
function json(context: Context, value: unknown): Response {
  return context.body(printJson(value), 200, { 'content-type': 'application/json' });
}

export function deviceRoutes(session: Session, readModel: ReadModel): Hono {
  /** A device is named by its id, or by its name. */
  async function nameOf(context: Context): Promise<string> {
    const id = context.req.param('id') ?? '';
    const numbered = /^-?\d+$/.test(id)
      ? (await findDevices(session)).filter((each) => each.id === Number(id) && each.origin !== 'command')
      : [];
    const device = numbered.find(({ removed }) => !removed) ?? numbered[0] ?? (await findDevice(session, id));
    if (!device) throw new HTTPException(404, { message: `No device has the id or name "${id}".` });
    return device.name;
  }

  const routes = new Hono()
    .get('/status', async (context) => json(context, await readModel.status(context.req.query('selector'))))
    .get('/coverage', async (context) =>
      json(context, (await readModel.coverage(context.req.query('selector'))).map(coverageAsJson)),
    )
    .get('/devices', async (context) => {
      const devices = (await findDevices(session)).filter(({ origin, removed }) => origin !== 'command' && !removed);
      return json(
        context,
        devices.map(({ id, name, members }) => ({
          id,
          name,
          connectors: members.flatMap((member) => (member.removed ? [] : member.name)),
        })),
      );
    })
    .get('/device/:id', async (context) => json(context, await readDevice(session, await nameOf(context))))
    .put('/device/:id', async (context) => {
      const written = parseContainer(await context.req.text());
      if (!isObject(written)) throw new UserError('The body must be a device, as a JSON object.');
      return json(context, await saveDevice(session, { name: await nameOf(context), written, scope: Scope.root() }));
    });

  for (const signal of SWITCHES) {
    routes.post(`/device/:id/${signal}`, async (context) => {
      const connectors = await findConnectors(
        session,
        `${await nameOf(context)}/${context.req.query('connector') ?? ''}`,
      );
      return json(context, (await signalConnectors(session, connectors, signal)).map(signalledAsJson));
    });
  }
  return routes;
}
