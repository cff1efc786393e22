import type { NetworkMap } from "../../../core/cost-space/network-map.ts";
import { type MethodOf, messageFormat } from "../../../core/protocol/messages/messages.ts";
import { type LoadReport, reportEveryMs } from "../../../core/protocol/messages/region.ts";
import { hostIn, regionName } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { type Checkpoint, checkpointKey } from "../../../durable-objects/region/region.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { Cluster } from "../../platform/cluster.ts";
import type { Earth } from "../../platform/geography.ts";
import type { Graph } from "./graph.ts";

/** The production Region on every host of a world, with stand-ins for the objects that report to it. */
export class Regions {
  readonly cluster: Cluster;
  readonly earth: Earth;
  /** The hosts that have joined and not left. */
  readonly live = new Set<Host>();
  /** What each host's objects report, every `reportEveryMs`. */
  readonly traffic = new Map<Host, LoadReport[]>();
  /** How often a region has answered or sent a probe while it held more neighbours than its degree. */
  breaches = 0;

  constructor(earth: Earth, seed: number) {
    this.earth = earth;
    this.cluster = new Cluster(seed, Date.UTC(2026, 0, 1));
    this.cluster.geography = earth.geography;
    this.cluster.roundTripMs = earth.roundTripMs;
    this.cluster.observers.push(({ envelope, fromName, name }) => {
      if (envelope.method !== "probe") return;
      for (const host of [fromName, name].map((region) => hostIn(region)!))
        if (this.neighboursOf(host).length > earth.geography.degreeOf(host)) this.breaches++;
    });
  }

  /** Adds a host. By default it reports a little traffic of its own. */
  join(host: Host, reports: LoadReport[] = [{ from: `own/cell-1@${host}`, load: 0.1, links: [] }]): void {
    const { scheduler, random, unreachable } = this.cluster;
    const beat = () => {
      for (const report of this.traffic.get(host) ?? []) void this.#call(host, "report", report);
      scheduler.after(reportEveryMs, beat);
    };
    if (!this.traffic.has(host)) scheduler.after(random.between(0, reportEveryMs), beat);
    this.traffic.set(host, reports);
    this.live.add(host);
    unreachable.delete(host);
  }

  /** Removes a host without telling the others. */
  leave(host: Host): void {
    this.traffic.set(host, []);
    this.live.delete(host);
    this.cluster.unreachable.add(host);
  }

  /** Loses every call between the pairs of hosts that `apart` picks. */
  sever(apart: (from: Host, to: Host) => boolean): void {
    this.cluster.tamper = ({ origin, name }) => (apart(origin, hostIn(name)!) ? "request" : undefined);
  }

  pass(minutes: number): Promise<void> {
    const { scheduler } = this.cluster;
    return scheduler.run(scheduler.sleep(minutes * 60_000));
  }

  async networkMapAt(host: Host): Promise<NetworkMap> {
    return ((await this.cluster.scheduler.run(this.#call(host, "atlas", {}))) as { atlas: NetworkMap }).atlas;
  }

  /** Reads a host's neighbours from its storage. */
  neighboursOf(host: Host): Host[] {
    const records = new Records(this.cluster.object("region", regionName(host)).store);
    return records.get<Checkpoint>(checkpointKey)?.neighbours.map((neighbour) => neighbour.host) ?? [];
  }

  /** The links that are held at both ends, between live hosts. */
  get mesh(): Graph {
    const held = new Map([...this.live].map((host) => [host, this.neighboursOf(host)]));
    return new Map(
      [...held].map(([host, others]) => [host, others.filter((other) => held.get(other)?.includes(host))]),
    );
  }

  /** Bypasses the network, which would spend most of a large run copying network maps that nobody reads. */
  #call(host: Host, method: MethodOf<"region">, request: unknown): Promise<unknown> {
    const envelope = { format: messageFormat, method, request };
    return new Promise((settle) =>
      this.cluster.scheduler.after(0, () =>
        this.cluster.object("region", regionName(host)).receive(envelope, 1, settle),
      ),
    );
  }
}
