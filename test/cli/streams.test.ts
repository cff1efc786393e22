import { expect, test } from "vitest";
import { useServer } from "../support/server.ts";
import { environmentFor, run } from "./cli.ts";

const api = useServer();
const streams = (...words) => run(["streams", ...words], { env: environmentFor(api) });

test("a stream is made, changed and deleted", async () => {
  expect((await streams("put", "lab")).code).toBe(0);
  await api.stream("lab", { lateness: "1h" });
  const changed = await streams("put", "lab", "wait=5s", "maxGroups=7", 'columns=["a"]', "lateness=null", "--json");
  expect(changed.values[0].settings).toMatchObject({ wait: "5s", maxGroups: 7, columns: ["a"], lateness: "10m" });
  expect(await streams("put", "lab", "wiat=5s")).toMatchObject({ code: 1, stderr: expect.stringContaining("wiat") });
  expect((await streams("delete", "lab", "--json")).values).toEqual([{ name: "lab", deleted: true }]);
  expect(await api.ok("GET", "/v1/streams")).toEqual({ streams: [] });
});
