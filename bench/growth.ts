import { type Line, report } from "../sim/experiments/support/report.ts";
import { type Dimension, dimensions } from "./growth/trials.ts";
import { quantile, whole } from "./harness/figures.ts";
import { Server } from "./soak/server.ts";

const factor = 10;
/** Between runs, work that grows linearly varies around the factor by this much. */
const noise = 0.2;

interface Cost {
  busyMs: number;
  /** The heap that the roles hold, without code and the platform's own. */
  heapBytes?: number;
}

/** Runs a trial on a new server, after a small trial that warms up the code. */
async function costOf({ trial, size: warmSize }: Dimension, size: number, weighs: boolean): Promise<Cost> {
  const server = await Server.start();
  try {
    await trial(server, "warm", warmSize, async () => {});
    await server.client.streams.delete("warm");
    const cost: Cost = { busyMs: -server.busyMs };
    await trial(server, "measured", size, async () => {
      if (!weighs) return;
      cost.busyMs += server.busyMs;
      const { rest: _, ...roles } = await server.heap();
      cost.heapBytes = Object.values(roles).reduce((sum, bytes) => sum + bytes);
      cost.busyMs -= server.busyMs;
    });
    cost.busyMs += server.busyMs;
    return cost;
  } finally {
    await server.stop();
  }
}

function compare(what: string, small: number, large: number): Line {
  const ratio = large / small;
  return {
    cells: [what, whole(small), whole(large), ratio.toFixed(1), `≤ ${factor}, and ${100 * noise}% for noise`],
    met: ratio <= factor * (1 + noise),
  };
}

/**
 * Checks that cost grows linearly. `GROWTH` is a pattern that selects dimensions, and `GROWTH_ROUNDS` sets the rounds.
 */
export async function compareGrowth(): Promise<void> {
  const rounds = Number(process.env.GROWTH_ROUNDS ?? 3);
  const medianMs = (costs: Cost[]) =>
    quantile(
      costs.map(({ busyMs }) => busyMs),
      0.5,
    );
  const lines: Line[] = [];
  for (const dimension of dimensions.filter(({ name }) => new RegExp(process.env.GROWTH ?? "").test(name))) {
    const { name, size } = dimension;
    const small: Cost[] = [];
    const large: Cost[] = [];
    for (let round = 0; round < rounds; round++) {
      // The heap hardly varies and takes seconds to measure, so it is measured only in the first round.
      small.push(await costOf(dimension, size, round === 0));
      large.push(await costOf(dimension, factor * size, round === 0));
    }
    lines.push(
      compare(`${whole(size)} ${name}: ms of CPU`, medianMs(small), medianMs(large)),
      compare("  kB of heap", small[0]!.heapBytes! / 1000, large[0]!.heapBytes! / 1000),
    );
  }
  const title = `\nworkerd's time, as the median of ${rounds} rounds, and memory. A ratio may be ${100 * noise}% over, for noise.`;
  if (!report(title, ["", "as many", `${factor} times`, "ratio", "target"], lines)) process.exitCode = 1;
}
