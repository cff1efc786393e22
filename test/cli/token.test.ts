import { expect, test } from "vitest";
import { environmentFor, run, start } from "../support/cli.ts";
import { listen } from "../support/fixtures.ts";
import { eventually, useServer } from "../support/server.ts";

const api = useServer();
const token = (...words) => run(["token", ...words], { env: environmentFor(api) });
const bearing = (text) => ({ env: { ...environmentFor(api), BRIDGENET_TOKEN: text } });

test("a token is created, used, listed and revoked", async () => {
  const created = await token("create", "attic", "--write", "home,shed", "--write", "barn", "--source", "attic");
  const sending = () => run(["send", "home", "temp=21"], bearing(created.stdout.trim()));
  expect((await sending()).code).toBe(0);

  const [listed] = (await token("list", "--json")).values;
  expect(listed).toMatchObject({ name: "attic", write: ["home", "shed", "barn"], source: "attic", expiresAt: null });
  expect(created.stderr).toContain(`bridgenet token revoke ${listed.id}`);
  expect((await token("list")).stdout).toMatch(new RegExp(`${listed.id} +attic +home,shed,barn .* never`));

  expect((await token("revoke", listed.id, "--json")).values).toEqual([{ id: listed.id, revoked: true }]);
  expect(await sending()).toMatchObject({ code: 1, stderr: expect.stringContaining("revoked") });
  expect(await token("list")).toMatchObject({ code: 0, stdout: "", stderr: expect.stringContaining("No tokens") });
});

test("watch follows a stream or a query by name with a token that may only read it", async () => {
  await api.stream("air", { clock: "manual" });
  await api.query("sites", "SELECT site, COUNT(*) AS n FROM air GROUP BY site WINDOW 1m");
  const scopes = ["--read", "air", "--queries", "sites", "--where", "site = 'oslo'", "--expires-in", "1h"];
  const [made] = (await token("create", ...scopes, "--json")).values;
  const watchers = ["air", "sites"].map((name) =>
    start(["watch", name, "--closed", "--count", "1"], bearing(made.token)),
  );
  for (const watcher of watchers) await eventually(() => expect(watcher.stderr).toContain("Watching"));
  await api.send("air", [
    { time: 1, site: "bergen" },
    { time: 2, site: "oslo" },
  ]);
  await api.seal("air", 60_000);
  expect((await watchers[0].ended).stdout).toContain('site="oslo"');
  expect((await watchers[1].ended).stdout).toMatch(/ closed\n +site +n\n +oslo +1\n\n$/);
});

test.each([
  [["create", "empty"], 2, "--write, --read, --history or --queries"],
  [["create", "--read", "air", "--expires-in", "soon"], 2, "Give a duration"],
  [["create", "--read", "air", "--where", "site = = 1"], 1, "line 1, column 8"],
  [["revoke", "eyJhbGciOi.a.b"], 2, "Give the token's id"],
  [["revoke", "0".repeat(24)], 1, "No token has that id"],
])("token %j says what is wrong", async (words, code, message) => {
  expect(await token(...words)).toMatchObject({ code, stdout: "", stderr: expect.stringContaining(message) });
});

test("create is not retried, since each try could make a token", async () => {
  let requests = 0;
  const server = await listen((_, response) => {
    requests++;
    response.writeHead(503).end('{"code": "unavailable", "message": "Not now."}');
  });
  const { code } = await run(["token", "create", "--write", "air"], { env: environmentFor(server) });
  expect([code, requests]).toEqual([1, 1]);
});

test("list prints a large fleet as it comes, and fails if a later page does", async () => {
  const tokens = Array.from({ length: 1000 }, (_, id) => ({ id }));
  const server = await listen((request, response) => {
    const [status, body] = request.url.includes("after")
      ? [401, { code: "unauthorized", message: "No." }]
      : [200, { tokens, next: "1" }];
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  const { code, values } = await run(["token", "list", "--json"], { env: environmentFor(server) });
  expect([code, values]).toEqual([1, tokens]);
});

test("list follows pages, even past an empty one", async () => {
  const pages = {
    null: { tokens: [{ id: "a" }], next: "1" },
    1: { tokens: [], next: "2" },
    2: { tokens: [{ id: "b" }], next: null },
  };
  const server = await listen((request, response) => {
    const after = new URL(request.url, "http://localhost").searchParams.get("after");
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(pages[after]));
  });
  const { values } = await run(["token", "list", "--json"], { env: environmentFor(server) });
  expect(values).toEqual([{ id: "a" }, { id: "b" }]);
});
