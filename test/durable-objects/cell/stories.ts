import { decodeLogSegment } from "../../../core/archive/log-segment.ts";
import { cellName } from "../../../core/protocol/names.ts";
import { earliestMs, latestMs } from "../../../core/protocol/time.ts";
import { leavesOf } from "../../../core/tree/tree.ts";
import { minute, World } from "../../support/world.ts";

export const always = { from: earliestMs, to: latestMs };

/** A world whose one query has a window a day, and which can call its leaves as a rendezvous or a scanner would. */
export async function start(settings = {}, tunables = {}) {
  const world = await World.start({ sql: "SELECT COUNT(*) AS n, SUM(v) AS total FROM s WINDOW 1d", ...settings });
  Object.assign(world.cluster.tunables, tunables);
  const directory = () => world.run(world.worker.directory("s"));
  const leaves = async () => leavesOf((await directory()).tree);
  const ask = async (method, request = {}, id = 1) => {
    const current = await directory();
    const name = cellName(
      current.incarnation,
      (await leaves()).find((leaf) => leaf.id === id),
    );
    const whole = { directoryVersion: current.version, directory: current, ...request };
    return world.run(world.cluster.worker().call("cell", name, method, whole));
  };
  /** Forgetting a source, even one that does not exist, makes a leaf take a checkpoint. */
  const checkpoint = () => ask("forgetSource", { id: "nobody" });
  return Object.assign(world, {
    checkpoint,
    directory,
    leaves,
    ask,
    counts: async () => (await world.describe()).tally.counts,
    /** Passes the time for which identities are kept, and has the first leaf drop them. */
    async forget() {
      await world.pass(1.5 * world.cluster.tunables.identityMs);
      await checkpoint();
    },
    /** How many batches the leaves have stored as unsure while `work` ran. */
    async unsureIn(work) {
      const heal = world.lose("request", "readUnsure");
      await work();
      let batches = 0;
      for (const { role, store } of world.cluster.objects)
        if (role === "cell") batches += store.keys({ from: "unsure/", to: "unsure0" }).length;
      heal();
      await world.pass(minute);
      return batches;
    },
  });
}

/** The field `v` of each reading in a log segment. */
export function valuesIn(segment) {
  return [...decodeLogSegment(segment)].flatMap(({ batch, rows }) =>
    Array.from(rows, (row) => Object.fromEntries(batch.entries(row)).v),
  );
}
