import { describe, expect, test } from "vitest";
import { limits } from "../../core/protocol/limits.ts";
import { token, useServer } from "../support/server.ts";

const routes = [
  ["GET", "/v1/limits"],
  ["GET", "/v1/streams"],
  ["PUT", "/v1/streams/s"],
  ["GET", "/v1/streams/s"],
  ["DELETE", "/v1/streams/s"],
  ["POST", "/v1/streams/s/readings"],
  ["POST", "/v1/streams/s/seal"],
  ["GET", "/v1/streams/s/tree"],
  ["GET", "/v1/streams/s/sources"],
  ["DELETE", "/v1/streams/s/sources/a"],
  ["GET", "/v1/queries"],
  ["PUT", "/v1/queries/q"],
  ["GET", "/v1/queries/q/latest"],
  ["GET", "/v1/queries/q/results"],
  ["GET", "/v1/subscribe"],
  ["GET", "/anything/else"],
];

describe("with an admin token", () => {
  const api = useServer();

  test("/health needs none", async () => {
    expect(await (await fetch(`${api.url}/health`)).json()).toEqual({ status: "pass" });
  });

  test.each(routes)("%s %s refuses a missing or wrong one", async (method, path) => {
    for (const authorization of ["", "Bearer wrong", `Bearer ${token}x`, `Bearer ${token.slice(1)}`, "Basic !!!"]) {
      const { status, body } = await api.request(method, path, undefined, { authorization });
      expect([status, body.code]).toEqual([401, "unauthorized"]);
    }
  });

  test.each([
    ["", `Bearer ${token}`],
    ["", `token ${token}`],
    ["", `Basic ${btoa(`anyone:${token}`)}`],
    [`?token=${token}`, ""],
  ])("it is taken as %s%s", async (search, authorization) => {
    expect(await api.ok("GET", `/v1/limits${search}`, undefined, { authorization })).toEqual(limits);
  });

  test("a socket needs it too", async () => {
    await expect(api.subscribe({ token: "wrong" })).rejects.toThrow("401");
  });

  test("any origin may ask, and may read an error", async () => {
    const preflight = await fetch(`${api.url}/v1/streams`, { method: "OPTIONS" });
    const refused = await fetch(`${api.url}/v1/streams`);
    expect([preflight.status, refused.status]).toEqual([204, 401]);
    for (const { headers } of [preflight, refused]) expect(headers.get("access-control-allow-origin")).toBe("*");
  });

  test("an unknown route or method is an error like any other", async () => {
    expect(await api.request("GET", "/v1/nothing")).toMatchObject({ status: 404, body: { code: "not_found" } });
    expect(await api.request("POST", "/v1/streams/s")).toMatchObject({
      status: 405,
      body: { code: "method_not_allowed" },
    });
  });
});

describe("with no admin token set", () => {
  const api = useServer({ token: undefined });

  test("nothing works but /health", async () => {
    expect((await api.request("GET", "/health")).status).toBe(200);
    for (const [method, path] of routes) {
      const { status, body } = await api.request(method, path, undefined, { authorization: "Bearer undefined" });
      expect([status, body.code]).toEqual([503, "no_admin_token"]);
    }
  });
});
