import { describe, expect, test } from "vitest";
import { limits } from "../../../core/protocol/limits.ts";
import { token, useServer } from "../../support/server.ts";

describe("with an admin token", () => {
  const api = useServer();

  test("/health needs none", async () => {
    expect(await (await fetch(`${api.url}/health`)).json()).toEqual({ status: "pass" });
  });

  test("one that is nearly right is refused, even where there is no route", async () => {
    for (const authorization of ["", "Bearer wrong", `Bearer ${token}x`, `Bearer ${token.slice(1)}`, "Basic !!!"]) {
      const { status, body } = await api.request("GET", "/anything/else", undefined, { authorization });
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
