import { bodyMaker } from "../harness/bodies.ts";
import { compare } from "../harness/rounds.ts";
import { startBridgenet, type Target } from "../harness/targets.ts";
import { scale } from "./history.ts";
import { archiveOf, until } from "./store.ts";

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

/** A round is charged for the work that follows it, but not for the idle time in which a segment waits for others. */
async function startArchiving(): Promise<Target> {
  const target = await startBridgenet();
  return {
    ...target,
    async drain() {
      const busyBeforeMs = target.busyMs();
      // Twice in a row, since a leaf may be writing a segment that the index does not list yet.
      let quiet = 0;
      await until("compaction ends", 700, async () => {
        quiet = (await archiveOf(target, "motes")).uncompacted === 0 ? quiet + 1 : 0;
        return quiet === 2;
      });
      return target.busyMs() - busyBeforeMs;
    },
  };
}
