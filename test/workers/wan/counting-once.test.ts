import { describe, expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";

/* Each test has a stream and a region of its own, so that they can wait for their failovers at the same time. */

const api = useServer({ wan: true });
const setDown = (region, down) => api.ok("PUT", `/dev/regions/${region}`, { down });
const fleet = (count, time?) => Array.from({ length: count }, (_, index) => ({ source: `s${index}`, time, v: index }));
const storedIn = (stream, query = "") => api.ok("GET", `/v1/streams/${stream}/readings?limit=10000${query}`);
const countedBy = async (query) => (await api.results(query)).reduce((sum, { readingCount }) => sum + readingCount, 0);

async function start(stream, settings) {
  await api.stream(stream, { wait: "0s", ...settings });
  await api.query(`${stream}.q`, `SELECT COUNT(*) AS n FROM ${stream} WINDOW 1s`);
  const socket = await api.subscribe({ query: `${stream}.q`, region: "enam" });
  /** What the latest results that the subscriber has had add up to, after each of them. */
  const totals = () => {
    const latest = new Map();
    return socket
      .results()
      .map(({ start, readingCount }) =>
        [...latest.set(start, readingCount).values()].reduce((sum, count) => sum + count),
      );
  };
  return { socket, totals };
}

async function expectOnce(stream, count) {
  await eventually(async () => {
    const { readings, complete } = await storedIn(stream);
    const results = await api.results(`${stream}.q`);
    expect([readings.length, complete, await countedBy(`${stream}.q`)]).toEqual([count, true, count]);
    expect(results.filter((result) => !result.complete || result.flags.length > 0)).toEqual([]);
  });
}

describe.concurrent("a reading counts once", { timeout: 240_000 }, () => {
  test("when it is sent again while its region is cut off, and a source that is forgotten then stays so", async () => {
    const time = Date.now() - 5000;
    const key = { "idempotency-key": "request-1" };
    const ways = {
      same: [[fleet(100, time)], [fleet(100, time)]],
      keyed: [[fleet(100)], [fleet(100)], key],
      recut: [[fleet(100, time)], [fleet(100, time).slice(30), fleet(100, time).slice(0, 60)]],
    };
    const send = (stream, which) =>
      Promise.all(ways[stream][which].map((readings) => api.send(stream, readings, ways[stream][2])));
    const streams = Object.keys(ways);
    const heard = await Promise.all(streams.map((stream) => start(stream, { region: "oc" })));
    await Promise.all(streams.map((stream) => send(stream, 0)));
    await eventually(async () =>
      expect(await Promise.all(streams.map((stream) => countedBy(`${stream}.q`)))).toEqual([100, 100, 100]),
    );

    await setDown("oc", true);
    await Promise.all(streams.map((stream) => send(stream, 1)));
    // A reading that the lost leaf cannot have counts while that is still away.
    await Promise.all(streams.map((stream) => api.send(stream, { source: "new", time: Date.now() })));
    await eventually(() => expect(heard.map(({ totals }) => totals().at(-1))).toEqual([101, 101, 101]));
    expect(heard[0].socket.results().at(-1)).toMatchObject({ complete: false, flags: [] });
    expect(await api.ok("GET", "/v1/streams/same/sources/new")).toMatchObject({ complete: false });
    expect(await api.ok("GET", "/v1/streams/same/sources")).toMatchObject({ complete: false });
    await api.ok("DELETE", "/v1/streams/same/sources/s7");

    await setDown("oc", false);
    await Promise.all(streams.map((stream) => expectOnce(stream, 101)));
    expect(heard.map(({ totals }) => Math.max(...totals()))).toEqual([101, 101, 101]);
    const { sources, complete } = await api.ok("GET", "/v1/streams/same/sources");
    expect([complete, sources.map(({ counts }) => counts.accepted)]).toEqual([true, Array(100).fill(1)]);
    expect(sources.map(({ id }) => id)).not.toContain("s7");
  });

  test("when only a leaf that is cut off has it, unless that leaf is abandoned", async () => {
    const streams = ["held", "abandoned"];
    const time = Date.now() - 3 * 24 * 3_600_000;
    // A busy leaf ships once an epoch, so the last request is still in its log at the cut.
    await Promise.all(streams.map((stream) => start(stream, { region: "eeur", epoch: "5s" })));
    for (const offset of [0, 1, 2])
      await Promise.all(streams.map((stream) => api.send(stream, fleet(10, time + offset))));
    await setDown("eeur", true);
    await Promise.all(streams.map((stream) => api.send(stream, { source: "new", time: Date.now() })));
    expect((await storedIn("held")).complete).toBe(false);

    const abandon = (query) => api.ok("POST", `/v1/streams/abandoned/cells/cell-1/abandon${query}`);
    const outcome = await abandon("?dryRun=true");
    expect([outcome.cell, await abandon("")]).toEqual(["cell-1", outcome]);
    await expectOnce("abandoned", 1);
    await setDown("eeur", false);
    await expectOnce("held", 31);
    await expectOnce("abandoned", 1);
  });

  test("when it is sent again from another region, to another leaf", async () => {
    await start("roaming", { region: "enam", epoch: "100ms", cellCapacity: 20 });
    const from = (region, readings, headers?) =>
      eventually(() => api.ok("POST", `/v1/streams/roaming/readings?region=${region}`, readings, headers));
    let sent = 0;
    // The load makes the regions part. From then on the second region's leaf accepts what the first one's has.
    await eventually(async () => {
      const time = Date.now();
      for (const region of ["enam", "weur"])
        await from(
          region,
          fleet(10, time).map((reading) => ({ ...reading, source: region })),
        );
      const request = [
        [
          { source: "roamer", time },
          { source: "roamer", v: 1 },
        ],
        { "idempotency-key": `${time}` },
      ];
      await from("enam", ...request);
      sent += 22;
      expect(await from("weur", ...request)).toMatchObject({ accepted: 2 });
    });
    await api.stream("roaming", { cellCapacity: 1000 });
    await expectOnce("roaming", sent);
    await eventually(async () => expect((await api.ok("GET", "/v1/streams/roaming")).counters.accepted).toBe(sent));
  });
});
