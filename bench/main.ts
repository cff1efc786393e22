import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { bodyMaker, type Format } from "./bodies.ts";
import { spread, whole } from "./figures.ts";
import { freePort, Inspector } from "./inspector.ts";
import { probeLimits } from "./limits.ts";
import { compareSockets, timeDelivery } from "./sockets.ts";
import { connections, load, startBaseline, startBridgenet } from "./targets.ts";
import { followTide } from "./tide.ts";

const rounds = 5;
const roundMs = 3000;
const runMs = rounds * roundMs;

async function compare(format: Format): Promise<void> {
  const makeBody = bodyMaker(format);
  const targets = [await startBaseline(), await startBridgenet()] as const;
  const rates: [baseline: number[], bridgenet: number[]] = [[], []];
  try {
    for (const target of targets) await load(target, makeBody, 2 * roundMs);
    for (let round = 0; round < rounds; round++) {
      for (const side of round % 2 === 0 ? [0, 1] : [1, 0])
        rates[side]!.push(await load(targets[side]!, makeBody, roundMs));
    }
  } finally {
    await Promise.all(targets.map((target) => target.finish()));
  }
  const ratios = rates[1].map((rate, round) => rate / rates[0][round]!);
  console.log(`\n${format}: POSTs of 1,000 readings over ${connections} connections, with one grouped query`);
  console.log(`  readings a second, as the median (least–most) of ${rounds} rounds`);
  console.log(`  baseline   ${spread(rates[0], whole)}`);
  console.log(`  bridgenet  ${spread(rates[1], whole)}`);
  console.log(`  ratio      ${spread(ratios, (ratio) => ratio.toFixed(2))}`);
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
