import { CostSpace } from "../../core/cost-space/space.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { hosts } from "../../core/protocol/regions.ts";
import { Cluster } from "../platform/cluster.ts";
import type { Message } from "../platform/message.ts";
import { kindOf } from "../platform/methods.ts";
import { SimulatedWorker } from "../platform/worker.ts";
import { bytesOf } from "./medym/traffic.ts";
import { none, percent, report } from "./support/report.ts";

const sources = 1000;
const groups = 20;
const dayMs = 3_600_000;
/** Before the day starts the load is constant: first so that the tree settles, then to check that it stays settled. */
const settleMs = 120_000;
const steadyMs = 300_000;
const tickMs = 50;
/** Local noon in each region, as a fraction of the day. */
const noons = { wnam: 20 / 24, enam: 17 / 24, weur: 12 / 24, eeur: 10 / 24, apac: 4 / 24, oc: 2 / 24 };
/** Readings a second from one source: 1 at noon, and next to none at night. */
const rateAt = (region: keyof typeof noons, share: number) =>
  Math.max(0.005, Math.cos(2 * Math.PI * (share - noons[region])));

/** Σ bytes × latency, in MB·s. */
class Meter {
  running = false;
  readonly byKind = new Map<string, number>();
  /** The cost of sending every reading to one host, for each host: as whole calls, and as bare JSON. */
  readonly central = { calls: hosts.map(() => 0), json: hosts.map(() => 0) };
  readonly #space: CostSpace;

  constructor(cluster: Cluster) {
    this.#space = CostSpace.of(cluster.geography.seed);
    cluster.taps.push((message) => this.#charge(message, message.envelope));
    cluster.observers.push((message, reply) => this.#charge(message, reply));
  }

  addCentral(totals: number[], from: string, bytes: number): void {
    if (this.running) for (const [index, host] of hosts.entries()) totals[index]! += this.#cost(from, host, bytes);
  }

  #charge(message: Message, payload: unknown): void {
    const { origin, name, envelope } = message;
    const destination = hostIn(name) ?? origin;
    if (!this.running || (origin === destination && envelope.method !== "ingest")) return;
    const bytes = bytesOf(payload);
    const kind = kindOf(message);
    this.byKind.set(kind, (this.byKind.get(kind) ?? 0) + this.#cost(origin, destination, bytes));
    // Redirects are a cost of this system only, so they are not charged to the central rival.
    if (kind === "cell.ingest" && (payload as { ok?: boolean }).ok)
      this.addCentral(this.central.calls, origin, bytes + bytesOf(envelope));
  }

  #cost(from: string, to: string, bytes: number): number {
    return (bytes / 1e6) * (this.#space.roundTripMs(from, to) / 2000);
  }
}

/**
 * Simulates a day in an hour. A thousand sources in six regions send one reading a request, at rates that follow the
 * sun.
 */
export async function run(): Promise<boolean> {
  const cluster = new Cluster(1, Date.UTC(2026, 0, 1));
  cluster.spreadOverTheWorld();
  const { scheduler, random } = cluster;
  const meter = new Meter(cluster);
  const workers = new Map(hosts.map((host) => [host, new SimulatedWorker(cluster)]));
  const control = workers.get("enam")!;
  const events = new Map<string, { time: number; type: string }>();
  let sent = 0;

  const shine = async (durationMs: number, shareAt: (elapsedMs: number) => number) => {
    const due = hosts.map(() => 0);
    for (let elapsedMs = 0; elapsedMs < durationMs; elapsedMs += tickMs) {
      for (const [index, region] of hosts.entries()) {
        due[index]! +=
          2 * random.next() * rateAt(region, shareAt(elapsedMs)) * (sources / hosts.length) * (tickMs / 1000);
        for (; due[index]! >= 1; due[index]!--) {
          const source = index + hosts.length * random.between(0, Math.floor((sources - 1 - index) / hosts.length));
          const reading = {
            source: `s${source}`,
            time: scheduler.now,
            site: random.between(1, groups),
            v: sent++ % 1000,
          };
          meter.addCentral(meter.central.json, region, JSON.stringify(reading).length);
          void workers.get(region)!.send("fleet", [reading], undefined, region);
        }
      }
      await scheduler.sleep(tickMs);
      if (elapsedMs % 60_000 === 0) void noteEvents();
    }
  };
  const noteEvents = async () => {
    for (const event of (await control.directory("fleet")).tree.events)
      events.set(`${event.time} ${event.cell}`, event);
    console.error(`${sent.toLocaleString("en")} readings sent`);
  };

  const story = async () => {
    await control.putStream("fleet", {});
    await control.putQuery("sites", "SELECT site, COUNT(*) AS n, AVG(v) AS mean FROM fleet GROUP BY site WINDOW 1m");
    await shine(settleMs, () => 0);
    const settledAt = scheduler.now;
    await shine(steadyMs, () => 0);
    const dawn = scheduler.now;
    meter.running = true;
    await shine(dayMs, (elapsedMs) => elapsedMs / dayMs);
    meter.running = false;
    await scheduler.sleep(120_000);
    await noteEvents();
    const counted = (await control.results("sites")).reduce((sum, { readingCount }) => sum + readingCount!, 0);
    const between = (from: number, to: number) => [...events.values()].filter(({ time }) => time >= from && time < to);
    return { counted, steady: between(settledAt, dawn), day: between(dawn, dawn + dayMs) };
  };
  const { counted, steady, day } = await scheduler.run(story());

  const total = [...meter.byKind.values()].reduce((sum, cost) => sum + cost, 0);
  const [calls, json] = [Math.min(...meter.central.calls), Math.min(...meter.central.json)];
  const parts = [...meter.byKind].filter(([, cost]) => cost >= total / 200).sort((left, right) => right[1] - left[1]);
  const times = (type: string) => day.filter((event) => event.type === type).length;
  return report(
    "A day in an hour: Σ bytes × latency between regions, in MB·s",
    ["", "measured", "target"],
    [
      { cells: ["bridgenet, every call and reply", total.toFixed(2), ""] },
      ...parts.map(([kind, cost]) => ({ cells: [`  ${kind}`, percent(cost / total), ""] })),
      { cells: [`every request to ${hosts[meter.central.calls.indexOf(calls)]}`, calls.toFixed(2), ""] },
      { cells: ["  bridgenet ÷ that", (total / calls).toFixed(3), "≤ 0.3"], met: total <= 0.3 * calls },
      { cells: ["the readings' bare JSON, one way", json.toFixed(2), ""] },
      { cells: ["  bridgenet ÷ that", (total / json).toFixed(3), ""] },
      {
        cells: ["splits, merges and moves in the day", `${times("split")}, ${times("merge")}, ${times("migrate")}`, ""],
      },
      none("changes under steady load", steady.length),
      {
        cells: ["readings counted", counted.toLocaleString("en"), `= ${sent.toLocaleString("en")}`],
        met: counted === sent,
      },
      none("errors", cluster.bugs.length),
    ],
  );
}
