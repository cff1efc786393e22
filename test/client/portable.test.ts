import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { expect, onTestFinished, test } from "vitest";
import { root } from "../support/fixtures.ts";
import { token, useServer } from "../support/server.ts";

const api = useServer();

async function bundled(contents) {
  const options = { bundle: true, minify: true, write: false, format: "esm", platform: "browser" };
  return (await build({ ...options, stdin: { contents, resolveDir: root } })).outputFiles[0].text;
}

test("bundled for a browser, it is under 10 KB gzipped", async () => {
  expect(gzipSync(await bundled('export * from "./client/index.ts"')).length).toBeLessThan(10_000);
});

test("it exports the same two classes everywhere", async () => {
  for (const entry of [await import("../../client/index.ts"), await import("../../client/node.ts")])
    expect(Object.keys(entry).sort()).toEqual(["Bridgenet", "BridgenetError"]);
});

test("inside a Worker, it writes, subscribes and tells a wrong token", async () => {
  const script = await bundled(`
    import { Bridgenet } from "./client/index.ts";
    export default {
      async fetch(request, { url, token }) {
        const interest = { sql: "SELECT v FROM edge" };
        const stranger = new Bridgenet({ url, token: "wrong" }).subscribe(interest);
        const refusal = await stranger[Symbol.asyncIterator]().next().catch(({ code }) => code);
        const client = new Bridgenet({ url, token });
        const writer = client.writer("edge");
        for await (const message of client.subscribe(interest)) {
          if (message.type === "readings") return Response.json([refusal, writer.counts.accepted, message.readings]);
          writer.write({ v: 7 });
          await writer.close();
        }
      },
    };`);
  const bindings = { url: api.url, token };
  const worker = new Miniflare({ modules: true, script, compatibilityDate: "2026-04-26", cf: false, bindings });
  onTestFinished(() => worker.dispose());
  expect(await (await worker.dispatchFetch("http://localhost/")).json()).toMatchObject(["unauthorized", 1, [{ v: 7 }]]);
});
