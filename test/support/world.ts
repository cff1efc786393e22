import { expect, onTestFinished } from "vitest";
import { TreeWatch } from "../../sim/checkers/tree-watch.ts";
import { Cluster } from "../../sim/platform/cluster.ts";
import { methodNamed } from "../../sim/platform/methods.ts";
import { SimulatedWorker } from "../../sim/platform/worker.ts";

/** A minute boundary, at which every world starts. */
export const T = Date.UTC(2026, 0, 1);
export const second = 1000;
export const minute = 60 * second;
export const hour = 60 * minute;
/** By then an idle stream has written and compacted its readings, and swept the files that it replaced. */
export const archivedMs = 5 * hour;

/** One stream `s` and one query `q` in the simulator, for tests that read as a story. Time passes only when asked. */
export class World {
  cluster = new Cluster(1, T);
  watch = new TreeWatch(this.cluster);
  worker = new SimulatedWorker(this.cluster);

  static async start({ sql = "SELECT COUNT(*) AS n, SUM(v) AS total FROM s WINDOW 1m", ...settings } = {}) {
    const world = new World();
    onTestFinished(() => expect(world.cluster.bugs).toEqual([]));
    await world.run(world.worker.putStream("s", settings));
    if (sql) await world.query("q", sql);
    return world;
  }

  get now() {
    return this.cluster.scheduler.now;
  }

  run = (work) => this.cluster.scheduler.run(work);
  pass = (durationMs) => this.run(this.cluster.scheduler.sleep(durationMs));
  until = (timeMs) => this.pass(timeMs - this.now);
  settings = (change) => this.run(this.worker.putStream("s", change));
  query = (name, sql, backfill?) => this.run(this.worker.putQuery(name, sql, undefined, backfill));
  send = (readings, key?) => this.run(this.worker.send("s", [readings].flat(), key));
  seal = (through) => this.run(this.worker.seal("s", through));
  describe = () => this.run(this.worker.describe("s"));
  results = (query = "q") => this.run(this.worker.results(query));
  rows = async (query = "q") => (await this.results(query)).flatMap((result) => result.rows);
  object = (role) => this.cluster.objects.find((object) => object.role === role && object.store.size > 0);

  async subscribe(parameters = { query: "q" }) {
    const socket = this.worker.connect(parameters);
    while (socket.frames.length === 0) await this.pass(50);
    return socket;
  }

  /** Loses every request (or every reply) of one method until the returned function is called. */
  lose(what, method) {
    this.cluster.tamper = ({ envelope }) => (envelope.method === methodNamed(method) ? what : undefined);
    return () => {
      this.cluster.tamper = () => undefined;
    };
  }

  /** Loses the reply to the next call of a method. */
  loseOneReply(method) {
    let lost = false;
    this.cluster.tamper = ({ envelope }) => {
      if (lost || envelope.method !== methodNamed(method)) return undefined;
      lost = true;
      return "reply";
    };
  }
}

export const closed = (socket) => socket.results.filter((result) => result.closed);
export const iso = (timeMs) => new Date(timeMs).toISOString();
