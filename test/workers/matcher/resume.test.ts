import { expect, test } from "vitest";
import { hosts } from "../../../core/protocol/regions.ts";
import { parseCursor } from "../../../core/protocol/subscriptions/cursor.ts";
import { restartableServer } from "../../support/cli.ts";
import { eventually, transcriptOf } from "../../support/server.ts";
import { filterNumber, places, Sensors, T } from "../traffic.ts";

/** A user's subscriptions by id, carried from one socket to the next. A single subscription goes in the URL. */
class Client {
  sockets = [];

  constructor(api, region, interests) {
    Object.assign(this, { api, region, interests });
  }

  get received() {
    return transcriptOf(this.sockets.flatMap(({ frames }) => frames));
  }

  async connect() {
    const { api, region, interests, received } = this;
    const cursorOf = (id?) => (received.frames.length > 0 ? { cursor: received.cursor(id) } : {});
    const socket = await api.subscribe({ region, ...interests.default, ...cursorOf() });
    this.sockets.push(socket);
    if (interests.default) return;
    for (const [id, interest] of Object.entries(interests))
      socket.send({ type: "subscribe", id, ...interest, ...cursorOf(id) });
    const answers = () => socket.frames.filter(({ type }) => type === "subscribed" || type === "error");
    await eventually(() => expect(answers()).toHaveLength(Object.keys(interests).length));
  }

  leave() {
    this.sockets.at(-1).socket.terminate();
    return this.sockets.at(-1).closed;
  }
}

test("200 filters get what a scan gives, and resume across a crash with nothing missed or repeated", async () => {
  const api = await restartableServer();
  const sensors = new Sensors();
  await api.stream("air", { clock: "manual" });
  await api.query("counts", "SELECT COUNT(*) AS n FROM air WINDOW 1m");

  const filters = Array.from({ length: 200 }, (_, index) => filterNumber(index, "air"));
  const scans = new Map(filters.map(({ sql, scan }) => [sql, scan]));
  const aggregates = [{ query: "counts" }, { sql: "SELECT COUNT(serial) AS n FROM air WINDOW 1m" }];
  const [first, second, third] = filters.map(({ sql }) => ({ sql }));
  const clients = [
    ...filters.map(({ sql }, index) => new Client(api, places[index % 6], { default: { sql } })),
    ...places.flatMap((region) => [
      ...[first, ...aggregates].map((interest) => new Client(api, region, { default: interest })),
      new Client(api, region, { second, third, named: aggregates[0], adHoc: aggregates[1] }),
    ]),
  ];

  const windows = [];
  const sendMinute = async () => {
    const start = T + 60_000 * windows.length;
    const count = 200 + windows.length;
    await api.send("air", sensors.next(count, start));
    await api.send("air", sensors.next(count, start));
    await api.seal("air", start + 60_000);
    windows.push({ start: new Date(start).toISOString(), revision: 1, rows: [{ n: 2 * count }] });
  };
  const expectAllHeard = async () => {
    for (const client of clients) {
      await eventually(() => {
        const { received } = client;
        expect(received.gapsAndErrors()).toEqual([]);
        for (const [id, { sql }] of Object.entries(client.interests)) {
          if (scans.has(sql)) expect(received.readings(id), sql).toEqual(scans.get(sql)(sensors.sent));
          else expect(received.results(id).filter(({ closed }) => closed)).toMatchObject(windows);
        }
      });
    }
  };

  await Promise.all(clients.map((client) => client.connect()));
  expect(new Set(clients.map(({ received }) => parseCursor(received.cursor()).gateway.host))).toEqual(new Set(hosts));
  await sendMinute();
  await expectAllHeard();
  expect(filters.filter(({ scan }) => scan(sensors.sent).length > 0).length).toBeGreaterThan(190);

  await Promise.all(clients.filter((_, index) => index % 5 !== 0).map((client) => client.leave()));
  await sendMinute();
  // These readings are acknowledged, so every subscriber must get them, wherever they are when the server is killed.
  const start = T + 60_000 * windows.length;
  await api.send("air", sensors.next(500, start));
  await api.kill();
  await Promise.all(clients.map(({ sockets }) => sockets.at(-1).closed));

  await api.start();
  await api.seal("air", start + 60_000);
  windows.push({ start: new Date(start).toISOString(), revision: 1, rows: [{ n: 500 }] });
  // A client that reconnects in another region is led back to its gateway by its cursor.
  for (const client of clients.filter((_, index) => index % 4 === 0)) client.region = "oc";
  await Promise.all([sendMinute(), ...clients.map((client) => client.connect())]);
  await sendMinute();
  await expectAllHeard();
  expect(api.log()).toBe("");
});
