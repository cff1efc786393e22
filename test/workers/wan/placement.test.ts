import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer({ wan: true });

test("the busiest leaf follows the traffic around the world, and every reading counts once", async () => {
  await api.stream("sun", { epoch: "100ms", wait: "1s" });
  await api.query("sun.q", "SELECT COUNT(*) AS n, SUM(v) AS total FROM sun WINDOW 1s");
  const requests = [];
  let sent = 0;
  const busiest = async () => {
    const { cells } = await api.ok("GET", "/v1/streams/sun/tree");
    return cells.filter(({ kind }) => kind === "leaf").sort((left, right) => right.load - left.load)[0].region;
  };
  for (const region of ["weur", "oc"]) {
    const startedAt = performance.now();
    let arrived = false;
    const watching = eventually(async () => expect(await busiest()).toBe(region)).finally(() => (arrived = true));
    for (; !arrived; await sleep(50)) {
      const readings = Array.from({ length: 20 }, (_, source) => ({ source, time: Date.now(), v: ++sent }));
      requests.push(api.ok("POST", `/v1/streams/sun/readings?region=${region}`, readings));
    }
    await watching;
    console.log(`The busiest leaf was in ${region} after ${((performance.now() - startedAt) / 1000).toFixed(1)} s.`);
  }
  await Promise.all(requests);
  await eventually(async () => {
    const rows = (await api.results("sun.q")).flatMap((result) => result.rows);
    const sumOf = (column) => rows.reduce((sum, row) => sum + row[column], 0);
    expect([sumOf("n"), sumOf("total")]).toEqual([sent, (sent * (sent + 1)) / 2]);
  });

  const { hints } = await api.ok("GET", "/dev/hints");
  const cells = hints.filter(({ name }) => name.includes("/cell-")).map(({ locationHint }) => locationHint);
  expect(cells[0]).toBe("enam");
  expect(cells).toEqual(expect.arrayContaining(["weur", "oc"]));
  for (const { name, locationHint } of hints) expect(name.split("@")[1]).toBe(locationHint);
});
