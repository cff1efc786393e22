import { afterEach, expect, test, vi } from "vitest";
import { Giving } from "../../durable-objects/cell/giving.ts";
import { Identities } from "../../durable-objects/cell/identities.ts";
import { Log as GatewayLog } from "../../durable-objects/gateway/log.ts";
import { Repeats } from "../../durable-objects/gateway/repeats.ts";
import { Roll } from "../../durable-objects/matcher/roll.ts";
import { Ledger } from "../../durable-objects/rendezvous/ledger.ts";
import { Pane } from "../../durable-objects/rendezvous/pane.ts";
import { runScenario } from "../../sim/scenario.ts";

test.each([1, 11])("ten seeds from %i hold the invariants, settle and leak nothing", async (first) => {
  let counted = 0;
  for (let seed = first; seed < first + 10; seed++) counted += (await runScenario(seed)).notes.get("readings counted");
  expect(counted).toBeGreaterThan(100);
});

test("one seed decides a run", async () => {
  const trace = ({ notes, requests, rowsWritten, scheduler }) => ({ notes, requests, rowsWritten, now: scheduler.now });
  expect(trace(await runScenario(7))).toEqual(trace(await runScenario(7)));
});

/** Tries 40 seeds. It starts with one that has shown the fault, which saves time for as long as it still does. */
async function firstFailure(first) {
  for (let tried = 0; tried < 40; tried++) {
    const seed = 1 + ((first - 1 + tried) % 40);
    const failure = await runScenario(seed).then(
      () => undefined,
      (error) => error.message,
    );
    if (failure) return failure;
  }
  return "no seed failed";
}

afterEach(() => vi.restoreAllMocks());

test("the checkers notice when the ledger check is taken out", async () => {
  vi.spyOn(Ledger.prototype, "admits").mockReturnValue(true);
  expect(await firstFailure(2)).toMatch(/was acknowledged and lost|counts \d+ times/);
});

test("the checkers notice when a leaf forgets identities", async () => {
  vi.spyOn(Identities.prototype, "add").mockReturnValue(true);
  expect(await firstFailure(3)).toMatch(/Reading \d+ counts \d+ times/);
});

test("the checkers notice when a pane drops a parcel's partial", async () => {
  const { add } = Pane.prototype;
  let calls = 0;
  vi.spyOn(Pane.prototype, "add").mockImplementation(function (...parameters) {
    if (++calls % 50 !== 0) add.apply(this, parameters);
  });
  expect(await firstFailure(2)).toMatch(/acknowledged and lost|deep-equal|No result for|Miscounted/);
});

test("the checkers notice when a handover leaves identities behind", async () => {
  vi.spyOn(Identities.prototype, "absorb").mockReturnValue();
  expect(await firstFailure(7)).toMatch(/Reading \d+ counts \d+ times/);
});

test("the checkers notice when a leaf goes on serving slots that it has frozen", async () => {
  vi.spyOn(Giving.prototype, "isFrozen").mockReturnValue(false);
  expect(await firstFailure(6)).toMatch(/accepted for slot/);
});

test("the checkers notice when a gateway repeats a message", async () => {
  vi.spyOn(Repeats.prototype, "fresh").mockImplementation((item) => item);
  expect(await firstFailure(1)).toMatch(/came after revision|heard reading \d+ \d+ times/);
});

test("the checkers notice when a new matcher does not wait for the gateways' filters", async () => {
  vi.spyOn(Roll.prototype, "awaited").mockReturnValue([]);
  expect(await firstFailure(6)).toMatch(/never heard reading/);
});

test("the checkers notice when a gateway resumes without what was missed", async () => {
  vi.spyOn(GatewayLog.prototype, "seek").mockReturnValue(undefined);
  expect(await firstFailure(1)).toMatch(/never heard/);
});
