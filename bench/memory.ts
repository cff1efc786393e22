import { bodyMaker } from "./harness/bodies.ts";
import { whole } from "./harness/figures.ts";
import { freePort, Inspector } from "./harness/inspector.ts";
import { load, startBridgenet } from "./harness/targets.ts";

const runs = 10;
const runMs = 15_000;

export async function watchMemory(): Promise<void> {
  const makeBody = bodyMaker("CSV");
  const inspectorPort = await freePort();
  const target = await startBridgenet({ inspectorPort });
  const inspector = await Inspector.connect(inspectorPort);
  console.log(`\nLive memory of the Worker and all its objects, over ${(runs * runMs) / 1000} s of CSV`);
  try {
    for (let run = 1; run <= runs; run++) {
      const rate = await load(target, makeBody, runMs);
      const megabytes = ((await inspector.liveBytes()) / 1e6).toFixed(1);
      console.log(
        `  ${String((run * runMs) / 1000).padStart(4)} s  ${megabytes} MB  at ${whole(rate)} readings a second`,
      );
    }
  } finally {
    inspector.close();
    await target.finish();
  }
}
