import { afterEach, expect, test, vi } from "vitest";
import { Verdict } from "../../core/protocol/messages.ts";
import { Forwarding } from "../../durable-objects/cell/forwarding.ts";
import { Giving } from "../../durable-objects/cell/giving.ts";
import { Identities } from "../../durable-objects/cell/identities.ts";
import { Journal } from "../../durable-objects/cell/journal.ts";
import { Leaf } from "../../durable-objects/cell/leaf.ts";
import { Log as GatewayLog } from "../../durable-objects/gateway/log.ts";
import { Repeats } from "../../durable-objects/gateway/repeats.ts";
import { Announcements } from "../../durable-objects/kit/announcements.ts";
import { Roll } from "../../durable-objects/matcher/roll.ts";
import { Groups } from "../../durable-objects/operator/alert/groups.ts";
import { Windows } from "../../durable-objects/operator/windows.ts";
import { Ledger } from "../../durable-objects/rendezvous/ledger.ts";
import { Pane } from "../../durable-objects/rendezvous/pane.ts";
import { Timeline } from "../../durable-objects/rendezvous/timeline.ts";
import { runScenario } from "../../sim/scenario.ts";
import { World } from "../support/world.ts";

test.each([1, 11])("ten seeds from %i hold the invariants, settle and leak nothing", async (first) => {
  let counted = 0;
  for (let seed = first; seed < first + 10; seed++) counted += (await runScenario(seed)).notes.get("readings counted");
  expect(counted).toBeGreaterThan(100);
});

test("one seed decides a run", async () => {
  const trace = ({ notes, requests, rowsWritten, scheduler }) => ({ notes, requests, rowsWritten, now: scheduler.now });
  expect(trace(await runScenario(7))).toEqual(trace(await runScenario(7)));
});

/**
 * Tries 40 seeds for a failure of that kind, since a fault may trip another checker first. It starts with one that has
 * shown the fault, which saves time for as long as it still does.
 */
async function expectFailure(kind, first) {
  const failures = [];
  for (let tried = 0; tried < 40 && !kind.test(failures.at(-1) ?? ""); tried++) {
    const seed = 1 + ((first - 1 + tried) % 40);
    await runScenario(seed).catch((error) => failures.push(error.message));
  }
  expect(failures).toContainEqual(expect.stringMatching(kind));
}

afterEach(() => vi.restoreAllMocks());

test("the checkers notice when the ledger check is taken out", async () => {
  vi.spyOn(Ledger.prototype, "admits").mockReturnValue(true);
  await expectFailure(/was acknowledged and lost|counts \d+ times/, 2);
});

test("the checkers notice when a leaf forgets identities", async () => {
  vi.spyOn(Identities.prototype, "add").mockReturnValue(true);
  await expectFailure(/Reading \d+ counts \d+ times/, 3);
});

test("the checkers notice when a pane drops a parcel's partial", async () => {
  const { add } = Pane.prototype;
  let calls = 0;
  vi.spyOn(Pane.prototype, "add").mockImplementation(function (...parameters) {
    if (++calls % 50 !== 0) add.apply(this, parameters);
  });
  await expectFailure(/acknowledged and lost|deep-equal|No result for|Miscounted/, 2);
});

test("the checkers notice when a handover leaves identities behind", async () => {
  vi.spyOn(Identities.prototype, "absorb").mockReturnValue();
  await expectFailure(/Reading \d+ counts \d+ times/, 7);
});

test("the checkers notice when a leaf goes on serving slots that it has frozen", async () => {
  // Few seeds send to a leaf between its commit and the news of it, so this holds the news back.
  async function complaints() {
    const world = await World.start({ epoch: "100ms", cellCapacity: 100 });
    world.cluster.tamper = (message) => (world.watch.stepOf(message) === "split: commit" ? "reply" : undefined);
    const readings = Array.from({ length: 40 }, (_, source) => ({ source }));
    for (let sent = 0; sent < 50; sent++, await world.pass(100)) world.worker.send("s", readings).catch(() => {});
    return world.cluster.bugs.splice(0);
  }
  expect(await complaints()).toEqual([]);
  vi.spyOn(Giving.prototype, "isFrozen").mockReturnValue(false);
  expect(await complaints()).toContainEqual(expect.stringContaining("accepted for slot"));
});

test("the checkers notice when a gateway repeats a message", async () => {
  vi.spyOn(Repeats.prototype, "fresh").mockImplementation((item) => item);
  await expectFailure(/came after revision|heard reading \d+ \d+ times/, 1);
});

test("the checkers notice when a new matcher does not wait for the gateways' filters", async () => {
  vi.spyOn(Roll.prototype, "awaited").mockReturnValue([]);
  await expectFailure(/never heard reading/, 7);
});

test("the checkers notice when a gateway resumes without what was missed", async () => {
  vi.spyOn(GatewayLog.prototype, "seek").mockReturnValue(undefined);
  await expectFailure(/never heard/, 2);
});

/** Puts `change` in the place of a method. It is given the original, and then the arguments. */
function alter(owner, method, change) {
  const original = owner.prototype[method];
  vi.spyOn(owner.prototype, method).mockImplementation(function (...parameters) {
    return change.call(this, original.bind(this), ...parameters);
  });
}

function forwardAs(from, to) {
  alter(Forwarding, "note", (note, entry) =>
    note({ ...entry, verdicts: entry.verdicts.map((verdict) => (verdict === from ? to : verdict)) }),
  );
}

test("the checkers notice when a leaf forwards duplicates to subscribers", async () => {
  forwardAs(Verdict.duplicate, Verdict.accepted);
  await expectFailure(/heard reading \d+ \d+ times/, 1);
});

test("the checkers notice when a leaf keeps late readings from subscribers", async () => {
  forwardAs(Verdict.late, Verdict.duplicate);
  await expectFailure(/never heard reading/, 1);
});

test("the checkers notice when a leaf calls timely readings late", async () => {
  alter(Journal, "accept", (accept, batch, request, now, watched) => accept(batch, request, now + 10_000, watched));
  await expectFailure(/turned away as late without cause/, 1);
});

test("the checkers notice when a query says that it started midway through every window", async () => {
  alter(Timeline, "advance", function (advance, moment) {
    const { missed } = this.state;
    if (missed.oldest <= missed.newest) missed.newest = moment.now + 3_600_000;
    return advance(moment);
  });
  await expectFailure(/needless flag started_midway/, 1);
});

test("the checkers notice when a failover doubles the counts of sources", async () => {
  alter(Leaf, "inherit", (inherit, sources) => inherit(sources) && inherit(sources));
  await expectFailure(/Source \w+ is listed with/, 1);
});

test("the checkers notice when a failover gives more gaps than it has cause for", async () => {
  alter(Journal, "appendGap", (appendGap, ...parameters) => appendGap(...parameters) && appendGap(...parameters));
  await expectFailure(/needless gap/, 1);
});

test.each([
  ["join", /JOIN high/, 1],
  ["roll-up", /FROM steps/, 1],
])("the checkers notice when a %s ignores revisions", async (_, kind, first) => {
  alter(Windows, "take", (take, input, sheet, now) => sheet.revision === 1 && take(input, sheet, now));
  await expectFailure(kind, first);
});

test("the checkers notice when an alert never resolves", async () => {
  vi.spyOn(Groups.prototype, "clear").mockReturnValue();
  await expectFailure(/The alert wrongly told/, 1);
});

test("the checkers notice when subscribers hear of only one of the rolling windows that a straggler revises", async () => {
  let last = {};
  alter(Announcements, "push", (push, sequence, item) => {
    const [before, result] = [last, JSON.parse(item.json ?? "{}")];
    last = result;
    const overlaps = before.query === result.query && before.start < result.start && result.start < before.end;
    if (!overlaps || result.revision === 1) push(sequence, item);
  });
  await expectFailure(/subscriber to rolling never heard/, 1);
});
