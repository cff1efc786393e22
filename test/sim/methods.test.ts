import { expect, test } from "vitest";
import { methodNamed } from "../../sim/platform/methods.ts";

test("a fault cannot be aimed at a method that nothing handles", () => {
  expect(["ingest", "swap", "ping", "send"].map(methodNamed)).toEqual(["ingest", "swap", "ping", "send"]);
  expect(() => methodNamed("ingset")).toThrow('No role has a method "ingset"');
});
