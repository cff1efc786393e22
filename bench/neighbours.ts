import { printTable, quantile, whole } from "./harness/figures.ts";
import { freePort, Inspector } from "./harness/inspector.ts";
import { startServer, token } from "./harness/targets.ts";
import { type Neighbour, neighbours } from "./neighbours/cases.ts";
import { stream, Tenant, waitMs } from "./neighbours/tenant.ts";
import { Visitor } from "./neighbours/visitor.ts";

const targets = { delayRatio: 2, lagMs: 2000, megabytes: 128 };
const usualWindows = 5;
/** Runs only the neighbours whose names match. */
const only = new RegExp(process.env.BENCH_NEIGHBOUR ?? "");

/** Runs a plain tenant alone, and then beside a costly neighbour on its own stream, on a new server for each. */
export async function meetNeighbours(): Promise<void> {
  const rows = [
    ["neighbour", "sources", "its fate", "results", "p99 alone", "beside", "ratio", "latest close", "heap", "targets"],
  ];
  for (const neighbour of neighbours.filter(({ name }) => only.test(name))) {
    rows.push(await meet(neighbour));
    console.error(rows.at(-1)!.join(" | "));
  }
  printTable(
    `A tenant's writes and windows. Targets: exact, ratio ≤ ${targets.delayRatio}, close ≤ ${targets.lagMs} ms, heap < ${targets.megabytes} MB`,
    rows,
  );
}

async function meet({ name, sources, windows = usualWindows, prepare, visit }: Neighbour): Promise<string[]> {
  const inspectorPort = await freePort();
  const host = await startServer({ inspectorPort });
  const issue = async (scope: object) => JSON.parse(await host.call("POST", "/v1/tokens", JSON.stringify(scope))).token;
  try {
    await host.call("PUT", `/v1/streams/${stream}`, JSON.stringify({ wait: `${waitMs}ms`, lateness: "25h" }));
    const tenant = await Tenant.start(host, token, sources, prepare ? "WHERE past IS NULL" : "");
    const tokens = {
      admin: token,
      read: await issue({ read: [stream] }),
      queries: await issue({ queries: ["plain"] }),
    };
    const visitor = new Visitor(host, tokens);
    // The first run is a warm-up.
    await tenant.run(1);
    const alone = await tenant.run(usualWindows);
    await prepare?.(host);
    let visited: Promise<void> | undefined;
    const beside = await tenant.run(windows, () => {
      visited = visit(visitor);
    });
    const { outcome } = visitor;
    const inspector = await Inspector.connect(inspectorPort);
    const megabytes = (await inspector.liveBytes()) / 1e6;
    inspector.close();
    visitor.leave();
    tenant.stop();
    await visited;

    const [aloneMs, besideMs] = [quantile(alone.delaysMs, 0.99), quantile(beside.delaysMs, 0.99)];
    const lagMs = Math.max(...beside.lagsMs);
    const misses = Object.entries({
      results: !(alone.exact && beside.exact),
      p99: besideMs > targets.delayRatio * aloneMs,
      close: lagMs > targets.lagMs,
      heap: megabytes >= targets.megabytes,
    }).flatMap(([target, missed]) => (missed ? [target] : []));
    return [
      name,
      whole(sources),
      outcome,
      beside.exact ? "exact" : "WRONG",
      ...[aloneMs, besideMs].map((ms) => `${ms.toFixed(1)} ms`),
      (besideMs / aloneMs).toFixed(2),
      `${whole(lagMs)} ms`,
      `${whole(megabytes)} MB`,
      misses.length === 0 ? "met" : `MISSED: ${misses.join(", ")}`,
    ];
  } finally {
    await host.stop();
  }
}
