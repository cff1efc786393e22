import { readFile } from "node:fs/promises";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { bundle, startLocalServer } from "../../../cli/local-server.ts";
import { bannerLines } from "../../../cli/serve/banner.ts";
import { directoryWith } from "../../support/fixtures.ts";
import { Api, token } from "../../support/server.ts";

async function serving(options, work) {
  const server = await startLocalServer({ port: 0, token, ...options });
  try {
    await work(new Api(server.url));
  } finally {
    await server.stop();
  }
}

test("the deployed bundle holds no WAN code", async () => {
  const { main } = parse(await readFile(new URL("../../../wrangler.toml", import.meta.url), "utf8"));
  // esbuild heads each module with its path.
  const traces = /^\/\/ .*workers\/wan\/|downHosts/m;
  expect(traces.test(await bundle(main))).toBe(false);
  expect(traces.test(await bundle("workers/wan/index.ts"))).toBe(true);
});

test("the routes are absent without the flag", () =>
  serving({}, async (api) => {
    expect((await api.request("GET", "/dev/regions")).status).toBe(404);
    expect((await api.request("GET", "/dev/hints")).status).toBe(404);
    expect((await api.request("PUT", "/dev/regions/oc", { down: true })).status).toBe(404);
  }));

test("data kept with the flag opens without it, and the other way round", async () => {
  const dataDirectory = directoryWith();
  const send = (api, time) => api.send("kept", { source: "a", time: Date.UTC(2026, 0, 1) + time, v: 1 });

  await serving({ dataDirectory, wan: true }, async (api) => {
    await api.stream("kept", { clock: "manual" });
    await send(api, 1);
  });
  await serving({ dataDirectory }, async (api) => {
    expect(await send(api, 1)).toMatchObject({ duplicate: 1 });
    await send(api, 2);
  });
  await serving({ dataDirectory, wan: true }, async (api) => {
    expect(await send(api, 2)).toMatchObject({ duplicate: 1 });
  });
});

test("the banner tells of WAN mode only when it is on", () => {
  const banner = (wan) => bannerLines({ url: "http://127.0.0.1:1", token, tokenFile: null, data: "", wan }).join("\n");
  expect(banner(true)).toMatch(/WAN +on.*curl -X PUT .*"down": true.*\/dev\/regions\/weur/s);
  expect(banner(false)).not.toMatch(/WAN|\/dev\//);
});
