import { Cluster } from "../../platform/cluster.ts";
import { SimulatedWorker } from "../../platform/worker.ts";

const hourMs = 3_600_000;
const stream = "plant";
const sourceCount = 200;
const readingsPerPost = 10;
const postEveryMs = 120_000;
/** Enough load to split the leaf. The first day has a rush every hour, which fills the tree's list of events. */
const rush = { everyHours: 4, lastsMs: 30_000, postEveryMs: 250 };
const queries = {
  means: `SELECT site, COUNT(*) AS n, AVG(v) AS mean FROM ${stream} GROUP BY site WINDOW 5m`,
  peaks: `SELECT site, MAX(v) AS peak FROM ${stream} WHERE v > 10 GROUP BY site WINDOW 5m`,
  sliding: `SELECT site, MEDIAN(v) AS middle FROM ${stream} GROUP BY site WINDOW 1h EVERY 20m`,
  joined: "SELECT site, m.mean, p.peak FROM means m JOIN peaks p USING (site)",
  hours: "SELECT site, SUM(n) AS n FROM means GROUP BY site WINDOW 1h",
};
const interests: Record<string, string>[] = [
  { sql: `SELECT * FROM ${stream} WHERE v > 90` },
  { query: "joined" },
  { alert: "high" },
];

/** A stream with one of each kind of query, alert and subscriber. Every day after the first has the same traffic. */
export class Routine {
  readonly cluster = new Cluster(1, Date.UTC(2026, 0, 1));
  readonly worker = new SimulatedWorker(this.cluster);
  readonly seen = { splits: 0, webhooks: 0, frames: 0 };
  sent = 0;
  #hour = 0;

  async setUp(retention: string): Promise<void> {
    const { cluster, worker } = this;
    cluster.log = ({ event }) => {
      if (event === "split") this.seen.splits++;
    };
    cluster.receiver = () => {
      this.seen.webhooks++;
      return 200;
    };
    await worker.putStream(stream, { retention, cellCapacity: 20 });
    for (const [name, sql] of Object.entries(queries)) await worker.putQuery(name, sql);
    await worker.putAlert("high", { query: "means", when: "mean > 65", webhook: "http://receiver.test/" });
    await worker.putAlert("quiet", { stream, silent: "1h" });
  }

  /** Runs an hour of traffic. Subscribers connect at its start and leave at its end. */
  async passHour(afterPost: () => void): Promise<void> {
    const { scheduler } = this.cluster;
    const sockets = interests.map((interest) => this.worker.connect(interest));
    const hour = this.#hour++;
    const rushMs = hour <= 24 || hour % rush.everyHours === 0 ? rush.lastsMs : 0;
    for (let elapsedMs = 0; elapsedMs < hourMs; ) {
      const pauseMs = elapsedMs < rushMs ? rush.postEveryMs : postEveryMs;
      await Promise.all([this.#post(), scheduler.sleep(pauseMs)]);
      elapsedMs += pauseMs;
      afterPost();
    }
    for (const socket of sockets) {
      this.seen.frames += socket.frames.splice(0).length;
      this.worker.disconnect(socket);
    }
  }

  /** The readings that have reached the rendezvous. */
  async counted(): Promise<number> {
    return (await this.worker.describe(stream)).tally.counts.accepted;
  }

  /** Some readings have no time, and some are old enough to revise a window. */
  async #post(): Promise<void> {
    const { random, scheduler } = this.cluster;
    const readings = Array.from({ length: readingsPerPost }, () => {
      const serial = this.sent++;
      const ageMs = serial % 47 === 0 ? 8 * 60_000 : 0;
      return {
        source: `s${serial % sourceCount}`,
        ...(serial % 5 > 0 && { time: scheduler.now - ageMs }),
        site: `site-${serial % 4}`,
        v: random.between(0, 100),
      };
    });
    await this.worker.send(stream, readings, `request-${this.sent}`);
  }
}
