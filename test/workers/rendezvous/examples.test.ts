import { expect, test } from "vitest";
import { Random } from "../../../sim/platform/random.ts";
import { recipe } from "../../docs/recipes.ts";
import { useServer } from "../../support/server.ts";
import { T } from "../traffic.ts";

/* The two examples of the BridgeNet paper, in the SQL that the docs quote. */

const api = useServer();
const minutes = [0, 1, 2];
const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

test("the ten busiest of 100 intersections", async () => {
  await api.stream("traffic", { clock: "manual" });
  await api.query("busiest", recipe("busiest"));
  const random = new Random(1);
  const intersections = upTo(100).map((index) => `x${String(index).padStart(2, "0")}`);
  // Each approach reports from a region of its own, so no leaf sees a whole intersection.
  const approaches = { north: "weur", east: "apac", south: "oc", west: "wnam" };

  const expected = [];
  for (const minute of minutes) {
    const sent = [];
    for (const [approach, region] of Object.entries(approaches)) {
      const readings = intersections.flatMap((intersection) =>
        upTo(6).map((step) => ({
          source: `${intersection}-${approach}`,
          time: T + 60_000 * minute + 10_000 * step,
          intersection,
          cars: random.between(0, 12),
        })),
      );
      await api.ok("POST", `/v1/streams/traffic/readings?region=${region}`, readings);
      sent.push(...readings);
    }
    const totals = intersections.map((intersection) => ({
      intersection,
      cars: sum(sent.filter((reading) => reading.intersection === intersection).map(({ cars }) => cars)),
    }));
    expected.push(totals.sort((left, right) => right.cars - left.cars).slice(0, 10));
  }

  await api.seal("traffic", T + 60_000 * minutes.length);
  expect((await api.results("busiest")).map(({ rows }) => rows)).toEqual(expected);
});

test("how many of 1,000 servers pass 1,000 requests a second, from their raw counters", async () => {
  await api.stream("servers", { clock: "manual" });
  await api.query("rates", recipe("rates"));
  await api.query("busy", recipe("busy"));
  const random = new Random(2);
  const counters = upTo(1000).map(() => random.between(0, 1_000_000_000));

  const expected = [];
  for (const minute of minutes) {
    // The first two stand on the threshold and just past it.
    const rates = counters.map((_, server) => [1000, 1001][server] ?? random.between(0, 1200 + 400 * minute));
    for (const step of upTo(6)) {
      const time = T + 60_000 * minute + 10_000 * step;
      for (const [server, rate] of rates.entries()) counters[server] += 10 * rate;
      await api.send(
        "servers",
        counters.map((requests, server) => ({ source: `web-${server}`, time, requests })),
      );
    }
    expected.push([{ servers: rates.filter((rate) => rate > 1000).length }]);
  }

  await api.seal("servers", T + 60_000 * minutes.length);
  expect((await api.results("busy")).map(({ rows }) => rows)).toEqual(expected);
});
