import { requireStream } from "../../../control/streams/streams.ts";
import { partsOf } from "../../../core/matching/partition/kd-tree.ts";
import { callerOf, nameOf } from "../../../workers/http/context.ts";
import app from "../../../workers/index.ts";

export * from "../../../workers/index.ts";

/** The real Worker, and a route that counts a stream's partitions. */
export default app.get("/partitions/:name", async (context) => {
  const { space } = (await requireStream(callerOf(context), nameOf(context))).matching;
  return context.json(space ? partsOf(space).length : 0);
});
