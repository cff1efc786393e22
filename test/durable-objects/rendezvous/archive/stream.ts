import { expect } from "vitest";
import { Scan } from "../../../../cluster/archive/scan.ts";
import { askRendezvous } from "../../../../cluster/failure-detection/failover-client.ts";
import { deleteReadings } from "../../../../control/archive/deletion.ts";
import { rendezvousName } from "../../../../core/protocol/names.ts";
import { earliestMs, latestMs } from "../../../../core/protocol/time.ts";
import { hour, minute, second, T, World } from "../../../support/world.ts";

export const allTime = { from: earliestMs, to: latestMs };
export const range = (from, to) => Array.from({ length: to - from }, (_, at) => from + at);
/** Reading `v` is from one of three sources, `v` seconds into the hour before the world starts. */
export const readings = (from, to) => range(from, to).map((v) => ({ source: `s${v % 3}`, time: timeOf(v), v }));
export const timeOf = (v) => T - hour + v * second;

/** A stream whose files are small and soon written. */
export class Stream {
  static async start(settings = {}, tunables = {}) {
    const stream = new Stream();
    stream.world = await World.start({ sql: "", ...settings });
    stream.cluster = stream.world.cluster;
    stream.caller = stream.cluster.worker();
    const small = { segmentMs: minute, fileReadings: 20, graceMs: 10 * minute, identityMs: minute };
    Object.assign(stream.cluster.tunables, small, tunables);
    return stream;
  }

  directory = () => this.world.run(this.world.worker.directory("s"));
  ask = async (method, request) => this.world.run(askRendezvous(this.caller, await this.directory(), method, request));
  indexed = async () => (await this.ask("listFiles", { after: null, limit: 1000 })).segments;
  delete = async (choice) => (await this.world.run(deleteReadings(this.caller, "s", choice))).deleted;
  stored = () => [...this.cluster.bucket.files.keys()].sort();

  async archive(sent) {
    await this.world.send(sent);
    await this.world.pass(2 * minute);
  }

  /** Makes the leaves unsure of every reading before `v`, by deleting that one. */
  async forgetBefore(v) {
    await this.world.send(readings(v, v + 1));
    expect(await this.delete({ from: timeOf(v) })).toBe(1);
  }

  /** The `v` of every reading, in order of time. */
  async values() {
    const directory = await this.directory();
    const read = async () => {
      const scan = await Scan.open(this.caller, directory, allTime, { budget: { readings: 1e9, steps: 1e15 } });
      expect(scan.complete).toBe(true);
      const values = [];
      for await (const { batch, rows } of scan.readings({ order: "asc" }))
        for (const row of rows) values.push(Object.fromEntries(batch.entries(row)).v);
      return values;
    };
    return this.world.run(read());
  }

  async takeOver() {
    const { incarnation, succession, version, rendezvous } = await this.directory();
    const standby = rendezvousName(incarnation, succession.replicas[0]);
    await this.world.run(this.caller.call("rendezvous", standby, "succeed", { directoryVersion: version, reason: "" }));
    expect((await this.directory()).rendezvous).not.toBe(rendezvous);
  }

  /** In the end the bucket holds exactly the files of the index, and no object has anything left to do. */
  async expectTidy() {
    await this.world.pass(4 * hour);
    expect(
      this.cluster.objects
        .filter(({ role, alarmAt }) => alarmAt && /rendezvous|cell/.test(role))
        .map(({ name }) => name),
    ).toEqual([]);
    expect(this.stored()).toEqual((await this.indexed()).map(({ key }) => key).sort());
  }
}
