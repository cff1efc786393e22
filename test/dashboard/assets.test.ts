import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { buildDashboard } from "../../cli/dashboard.ts";
import { directoryWith } from "../support/fixtures.ts";
import { useServer } from "../support/server.ts";

describe.each([{ wan: false }, { wan: true }])("with %o", (options) => {
  const api = useServer(options);
  const get = (path) => fetch(api.url + path, { headers: { connection: "close" } });

  test("the files that would be deployed are served with no token, under a strict policy", async () => {
    const built = directoryWith();
    await buildDashboard(built);
    const assets = readdirSync(join(built, "assets")).map((name) => `assets/${name}`);
    expect(assets).toContain("assets/main.js");
    for (const file of ["index.html", ...assets]) {
      const response = await get(file === "index.html" ? "/" : `/${file}`);
      expect(response.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
      expect(await response.text()).toBe(readFileSync(join(built, file), "utf8"));
    }
  });

  test("nothing else is", async () => {
    expect((await get("/assets/missing.js")).status).toBe(404);
    expect((await get("/assets/..%2F..%2Fpackage.json")).status).toBe(404);
    expect((await get("/v1/streams")).status).toBe(401);
  });
});
