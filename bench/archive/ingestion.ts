import { ok } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { bodyMaker } from "../harness/bodies.ts";
import { compare } from "../harness/rounds.ts";
import { startBridgenet, type Target } from "../harness/targets.ts";
import { scale } from "./history.ts";
import { archiveOf } from "./store.ts";

/** `BENCH_BEFORE` is the folder of a checkout from before the archive, with its packages installed. */
export async function compareIngestion(): Promise<void> {
  const checkout = process.env.BENCH_BEFORE;
  if (checkout === undefined)
    return console.log("\nBENCH_BEFORE names no earlier checkout, so ingestion is not compared.");
  await compare({
    title: "POSTs of 1,000 readings as line protocol, with the writing and compaction of their files",
    own: { label: "archive", start: startArchiving },
    rivals: [{ label: "before", start: () => startBridgenet({ checkout }), goal: 0.75 }],
    makeBody: bodyMaker("line protocol"),
    roundMs: 4000 * scale,
  });
}

/** It is charged for all the work that it does between its rounds. */
async function startArchiving(): Promise<Target> {
  const target = await startBridgenet();
  return {
    ...target,
    // Only its clock is watched, which costs it nothing.
    async drain() {
      const busyBeforeMs = target.busyMs();
      for (let lastMs = Number.NEGATIVE_INFINITY; target.busyMs() > lastMs + 10; await sleep(1000))
        lastMs = target.busyMs();
      return target.busyMs() - busyBeforeMs;
    },
    // One segment may be waiting for a timer. The next round is charged for it.
    rest: async () => ok((await archiveOf(target, "motes")).uncompacted <= 1, "Compaction has not caught up."),
  };
}
