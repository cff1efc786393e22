import { expect, test } from "vitest";
import { environmentFor, run } from "../support/cli.ts";
import { useServer } from "../support/server.ts";

const api = useServer();
const streams = (...words) => run(["streams", ...words], { env: environmentFor(api) });

test("a stream is made, changed and deleted", async () => {
  expect((await streams("put", "lab")).code).toBe(0);
  await api.stream("lab", { lateness: "1h" });
  const changed = await streams("put", "lab", "wait=5s", "maxGroups=7", 'columns=["a"]', "lateness=null", "--json");
  expect(changed.values[0].settings).toMatchObject({ wait: "5s", maxGroups: 7, columns: ["a"], lateness: null });
  expect(await streams("put", "lab", "wiat=5s")).toMatchObject({ code: 1, stderr: expect.stringContaining("wiat") });
  expect((await streams("delete", "lab", "--json")).values).toEqual([{ name: "lab", deleted: true }]);
  expect(await api.ok("GET", "/v1/streams")).toEqual({ streams: [] });
});

test("they are listed, and one is shown", async () => {
  await api.stream("air", { clock: "manual" });
  for (const name of ["highs", "lows"]) await api.query(name, "SELECT COUNT(*) FROM air WINDOW 1m");
  await api.send("air", { time: 0, v: 1 });
  await api.seal("air", 60_000);
  await api.request("POST", "/v1/streams/air/readings", "{");
  expect((await streams()).stdout).toMatch(/^stream +clock .*\nair +manual +15s +- +forever +forever +highs,lows\n$/);
  expect((await streams("--json")).values).toMatchObject([{ name: "air" }]);
  const { stdout } = await streams("air");
  for (const line of [/^readings +\d+ accepted, 0 duplicate/m, /^clock +manual$/m, /^v +number$/m, /Z {2}refused: \w/])
    expect(stdout).toMatch(line);
});
