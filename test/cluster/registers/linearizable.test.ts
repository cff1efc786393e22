import { afterEach, expect, test, vi } from "vitest";
import { Acceptor } from "../../../cluster/registers/paxos/acceptor.ts";
import { Peers } from "../../../cluster/registers/paxos/peers.ts";
import { RegisterCopy } from "../../../cluster/registers/paxos/register-copy.ts";
import { findViolation, type Operation } from "../../../sim/experiments/register/history.ts";
import { runTrial } from "../../../sim/experiments/register/trial.ts";

afterEach(() => void vi.restoreAllMocks());

async function runSeeds(count: number): Promise<void> {
  for (let seed = 1; seed <= count; seed++) await runTrial(seed);
}

const expectCaught = () => expect(runSeeds(300)).rejects.toThrow(/not linearizable/);

test("histories under faults and cuts are linearizable, and leave no storage", () => runSeeds(40), 60_000);

test("the search allows overlap and unanswered writes, and nothing else", () => {
  const write = (start: number, end: number): Operation => ({ label: "write", start, end, step: () => "x" });
  const read = (start: number, end: number, seen: string): Operation => {
    return { label: "read", start, end, step: (state) => (state === seen ? state : undefined) };
  };
  const unanswered = write(1, Number.POSITIVE_INFINITY);
  expect(findViolation([write(1, 6), read(2, 3, ""), read(4, 5, "x")], "")).toBeUndefined();
  expect(findViolation([unanswered, read(2, 3, "")], "")).toBeUndefined();
  expect(findViolation([unanswered, read(2, 3, ""), read(4, 5, "x")], "")).toBeUndefined();
  expect(findViolation([unanswered, read(2, 3, "x"), read(4, 5, "")], "")).toBeDefined();
  expect(findViolation([write(1, 2), read(3, 4, "")], "")).toBeDefined();
  expect(findViolation([read(1, 2, "x"), write(3, 4)], "")).toBeDefined();
});

test("the check catches a read from one copy", { timeout: 60_000 }, async () => {
  vi.spyOn(RegisterCopy.prototype, "read").mockImplementation(async function ({ key }) {
    return { ok: true, held: this.acceptor.accepted(key).held };
  });
  await expectCaught();
});

test("the check catches an acceptor that ignores its promise", { timeout: 60_000 }, async () => {
  vi.spyOn(Acceptor.prototype, "accept").mockImplementation(function (this: Acceptor, key, proposal) {
    this.store(key, proposal);
    return proposal.ballot;
  });
  await expectCaught();
});

test("the check catches a tombstone that is forgotten before all three have it", { timeout: 60_000 }, async () => {
  const { both } = Peers.prototype;
  vi.spyOn(Peers.prototype, "both").mockImplementation(async function (this: Peers, method, request) {
    return (await both.call(this, method, request)).filter(({ ok }) => ok);
  });
  await expectCaught();
});
