import { expect, test } from "vitest";
import { token, useServer } from "../../support/server.ts";

const api = useServer();
const line = "air,source=s7 temp=21.5";

test("every route refuses a parameter that it does not know, unless senders call it", async () => {
  const { paths } = await api.ok("GET", "/openapi.json");
  const warning = [];
  for (const [path, methods] of Object.entries(paths)) {
    for (const method of Object.keys(methods)) {
      const reply = await fetch(`${api.url}${path.replace(/\{\w+\}/g, "x")}?colour=red`, {
        method: method.toUpperCase(),
        headers: { authorization: `Bearer ${token}`, connection: "close" },
      });
      const text = await reply.text();
      if (reply.headers.get("warning")?.includes("colour")) warning.push(`${method} ${path}`);
      else
        expect([reply.status, text], `${method} ${path}`).toEqual([
          400,
          expect.stringMatching(/invalid_parameter.*colour/),
        ]);
    }
  }
  const writes = ["/v1/streams/{name}/readings", "/write", "/api/v2/write", "/api/v3/write_lp", "/query"];
  expect(new Set(warning)).toEqual(new Set([...writes.map((path) => `post ${path}`), "get /query", "get /ping"]));
});

test("a refusal names the nearest parameter, changes nothing, and can be read by a page", async () => {
  await api.stream("kept");
  const { status, headers, body } = await api.request("GET", "/v1/queries/q/results?form=-6h");
  expect([status, headers.get("access-control-allow-origin")]).toEqual([400, "*"]);
  expect(body.message).toMatch(/"form"\. Did you mean from\? This route takes from, to, /);
  expect((await api.request("DELETE", "/v1/streams/kept?dryRun=true")).status).toBe(400);
  expect(await api.ok("GET", `/v1/streams/kept?region=weur&token=${token}`)).toMatchObject({ name: "kept" });
  expect((await api.request("GET", "/v1/streams?colour=red", undefined, { authorization: "" })).status).toBe(401);
  await expect(api.subscribe({ sql: "SELECT * FROM kept", wher: "v > 1" })).rejects.toThrow("400");
});

test("readings count in spite of an unknown parameter, with a warning beside any others", async () => {
  const reply = await api.ok("POST", `/v1/streams/air/readings?timefield=at&sourceField=id&${token}`, { temp: 1 });
  expect(reply.accepted).toBe(1);
  expect(reply.warnings).toEqual([
    expect.stringContaining("sourceField"),
    'Unknown URL parameter "timefield" was ignored. Did you mean timeField?',
    'Unknown URL parameter "[token]" was ignored.',
  ]);
  const { status, headers } = await api.request("POST", "/write?db=air&precison=s&%E2%98%83%0A=1", line);
  expect([status, headers.get("warning")]).toEqual([204, expect.stringContaining("Did you mean precision?")]);
  expect((await api.ok("GET", "/v1/streams/air")).counters.accepted).toBe(2);
});

test.each([
  "POST /v1/streams/quiet/readings?event=up&source=s7&tag.site=oslo&region=weur&precision=s",
  "POST /write?db=quiet&rp=autogen&consistency=any&precision=n&u=any&p=unused&tag.site=oslo",
  "POST /api/v2/write?org=any&orgID=0a&bucket=quiet&precision=ns&sourceField=source",
  "POST /api/v3/write_lp?db=quiet&accept_partial=false&no_sync=true&precision=auto",
  "POST /query?q=CREATE DATABASE quiet&db=quiet&epoch=ns&chunked=true&params=null",
  "GET /ping?wait_for_leader=1s&verbose=true",
])("what senders add by protocol gives no warning: %s", async (request) => {
  const [, method, path] = /(\w+) (.*)/.exec(request);
  const { status, headers, body } = await api.request(method, path, method === "POST" ? line : undefined);
  expect([status < 300, headers.get("warning"), body?.warnings]).toEqual([true, null, undefined]);
});
