import { expect, test } from "vitest";
import { eventually, useServer } from "../../support/server.ts";
import { variantOf } from "../../support/variant.ts";

const api = useServer({ worker: variantOf("test/workers/variants/small-storage-worker.ts") });

const start = Date.UTC(2024, 0, 1);
const minuteOf = (at, count, source) =>
  `source,time,v\n${Array.from({ length: count }, (_, v) => `${source(v)},${start + at * 60_000},${v}`).join("\n")}`;

test("a leaf that fills says why, and has room again once its log is archived", async () => {
  await api.stream("full", { clock: "manual", replicas: 0 });
  const post = (at) =>
    api.request(
      "POST",
      "/v1/streams/full/readings",
      minuteOf(at, 8000, () => "a"),
    );
  let at = 0;
  while (at < 20 && (await post(at)).status === 200) at++;
  const message = expect.stringContaining("until the archive");
  expect((await api.ok("GET", "/v1/streams/full")).refused).toMatchObject([
    { status: 503, code: "stream_full", message },
  ]);

  await eventually(async () => expect((await post(at)).body).toMatchObject({ accepted: 8000 }));
});

test("a query whose history is full says so, in its warnings and in each result that lacks rows", async () => {
  await api.stream("wide", { clock: "manual" });
  await api.query("each", "SELECT source, SUM(v) AS total FROM wide GROUP BY source WINDOW 1m");
  for (let at = 0; at < 6; at++)
    await api.send(
      "wide",
      minuteOf(at, 1500, (v) => `sensor-${v}`),
    );
  await api.seal("wide", start + 3_600_000);
  const results = await api.results("each");
  expect(results).toHaveLength(6);
  expect(results[0]).toMatchObject({ complete: true, rows: { length: 1500 } });
  expect(results[5]).toMatchObject({ complete: false, flags: ["truncated"], rows: [] });
  expect((await api.ok("GET", "/v1/queries/each")).warnings.join()).toContain("historyBytesMax");
});
