import { once } from "node:events";
import { get } from "node:http";
import { expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { parseCursor } from "../../../core/protocol/subscriptions/cursor.ts";
import { restartableServer } from "../../support/cli.ts";
import { eventually, useServer } from "../../support/server.ts";
import { variantOf } from "../../support/variant.ts";
import { bySerial, filterNumber, places, Sensors, serialsOf } from "../traffic.ts";

const api = useServer({ worker: variantOf("test/workers/variants/partitions-worker.ts") });
const gatewayOf = (socket) => parseCursor(socket.cursor()).gateway.id;

test("a full gateway makes the next open, and has room again when its clients go away", async () => {
  const server = await restartableServer();
  const sql = "SELECT serial FROM crowd";
  const sockets = [];
  const join = async (count) => {
    for (let left = count; left > 0; left -= 50)
      sockets.push(...(await Promise.all(Array.from({ length: Math.min(left, 50) }, () => server.subscribe({ sql })))));
  };
  const listeners = [];
  for (let count = 0; count < 4; count++)
    listeners.push(...(await once(get(server.subscribeUrl({ sql })), "response")));
  await join(limits.socketsPerGateway + 20);
  expect(sockets.filter((socket) => gatewayOf(socket) === 1)).toHaveLength(limits.socketsPerGateway - listeners.length);

  const serials = [];
  const send = () => server.send("crowd", { serial: serials[serials.push(serials.length) - 1] });
  const expectAllHeard = () => eventually(() => expect(sockets.map(serialsOf)).toEqual(sockets.map(() => serials)));
  await send();
  await send();
  await expectAllHeard();

  const resumed = await server.subscribe({ sql, cursor: sockets[0].frames[0].cursor });
  await eventually(() => expect(serialsOf(resumed)).toEqual(serials));
  resumed.socket.terminate();

  for (const listener of listeners) listener.destroy();
  let admitted = 0;
  await eventually(async () => {
    // The gateway notices that a listener has gone only when it writes to it.
    await send();
    if (gatewayOf(await server.subscribe({ sql })) === 1) admitted++;
    expect(admitted).toBe(listeners.length);
  });
  await expectAllHeard();
  expect(server.log()).toBe("");
});

test("leaves and partitions split under load, and nothing is missed or repeated", async () => {
  await api.stream("busy", { epoch: "100ms", cellCapacity: 200 });
  const filters = Array.from({ length: 42 }, (_, index) => filterNumber(5 * index, "busy"));
  const sockets = await Promise.all(filters.map(({ sql }, index) => api.subscribe({ sql, region: places[index % 3] })));
  const sensors = new Sensors();
  const leafCount = async () =>
    (await api.ok("GET", "/v1/streams/busy/tree")).cells.filter(({ kind }) => kind === "leaf").length;
  let sentAt = Date.now();
  const burst = async () => {
    for (let count = 0; count < 5; count++) {
      // A slow machine sends more at a time, so that the load is still a reading a millisecond.
      const size = Math.min(Math.max(50, Date.now() - sentAt), 1000);
      sentAt = Date.now();
      await api.send("busy", sensors.next(size, sentAt));
    }
  };
  await eventually(async () => {
    await burst();
    expect(await api.ok("GET", "/partitions/busy")).toBeGreaterThanOrEqual(4);
    expect(await leafCount()).toBeGreaterThanOrEqual(2);
  });
  await burst();

  for (const [index, { sql, scan }] of filters.entries()) {
    const expected = scan(sensors.sent);
    await eventually(() => expect(sockets[index].readings().length, sql).toBeGreaterThanOrEqual(expected.length));
    expect(bySerial(sockets[index].readings()), sql).toEqual(expected);
  }
  expect(sockets.flatMap((socket) => socket.gapsAndErrors())).toEqual([]);
});
