import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { bodyMaker, type Format } from "./bodies.ts";
import { whole } from "./figures.ts";
import { freePort, Inspector } from "./inspector.ts";
import { probeLimits } from "./limits.ts";
import { alternate, printRates, runMs } from "./rounds.ts";
import { compareSharing } from "./shared.ts";
import { compareSockets, timeDelivery } from "./sockets.ts";
import { connections, load, startBaseline, startBridgenet } from "./targets.ts";
import { followTide } from "./tide.ts";

async function compare(format: Format): Promise<void> {
  const rates = await alternate([await startBaseline(), await startBridgenet()], bodyMaker(format));
  console.log(`\n${format}: POSTs of 1,000 readings over ${connections} connections, with one grouped query`);
  printRates(["baseline", "bridgenet"], rates);
}

async function watchMemory(): Promise<void> {
  const makeBody = bodyMaker("CSV");
  const inspectorPort = await freePort();
  const target = await startBridgenet({ inspectorPort });
  const inspector = await Inspector.connect(inspectorPort);
  console.log(`\nLive memory of the Worker and all its objects, over ten times a run's ${runMs / 1000} s of CSV`);
  try {
    for (let run = 1; run <= 10; run++) {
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

const parts = {
  csv: () => compare("CSV"),
  ndjson: () => compare("NDJSON"),
  line: () => compare("line protocol"),
  shared: compareSharing,
  limits: probeLimits,
  memory: watchMemory,
  tree: followTide,
  sockets: compareSockets,
  latency: timeDelivery,
};
const { positionals } = parseArgs({ allowPositionals: true });
const chosen = Object.entries(parts).filter(([name]) => positionals.length === 0 || positionals.includes(name));
if (chosen.length < positionals.length) {
  console.error(`Usage: npm run bench -- [${Object.keys(parts).join("] [")}]`);
  process.exit(2);
}
console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}`);
for (const [, run] of chosen) await run();
