import { type LinkRequest, Mesh, type Neighbour } from "../../core/cost-space/mesh.ts";
import type { Handlers } from "../../core/protocol/messages/messages.ts";
import type { HostProfile, LoadReport, ProbeMessage } from "../../core/protocol/messages/region.ts";
import { done } from "../../core/protocol/messages/reply.ts";
import { hostIn, regionName } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import type { Events, Port } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
import { checkpointMs, probeDeadlineMs, probeMs } from "./limits.ts";
import { LoadReports } from "./load-reports.ts";
import { Membership } from "./membership.ts";
import { PartitionDetector, type PartitionDetectorState } from "./partition-detector.ts";
import { ProbeSchedule } from "./probe-schedule.ts";
import { RoundTrips, type RoundTripsState } from "./round-trips.ts";

export const checkpointKey = "checkpoint";

/** As stored. `survey` is the state of the round trips, and `lighthouse` that of the partition detector. */
export interface Checkpoint {
  at: number;
  neighbours: readonly Neighbour[];
  survey: RoundTripsState;
  lighthouse: PartitionDetectorState;
}

const namesOf = ({ neighbours }: Mesh) => String(neighbours.map(({ host }) => host).sort());

/** One host's view of the network: the other hosts, their distances and loads. It probes while its host has traffic. */
export class Region implements Handlers<"region">, Events {
  /** A probe wakes an idle region, and exact usage counts would cost it a row each time. */
  static readonly usagePrecision = "coarse";
  readonly #port: Port;
  readonly #host: Host;
  readonly #records: Records;
  readonly #reports: LoadReports;
  readonly #membership: Membership;
  readonly #roundTrips: RoundTrips;
  readonly #mesh: Mesh;
  readonly #partitions: PartitionDetector;
  readonly #schedule: ProbeSchedule;
  readonly #random = () => this.#port.random();
  #saved: { at: number; neighbours: string };
  #cold = true;

  constructor(port: Port) {
    const host = hostIn(port.name)!;
    const { geography } = port;
    this.#port = port;
    this.#host = host;
    this.#records = new Records(port.store);
    const stored = this.#records.get<Checkpoint>(checkpointKey);
    this.#reports = new LoadReports(this.#records);
    this.#membership = new Membership(host, geography.seed, this.#records);
    this.#roundTrips = new RoundTrips(host, geography.seed, stored?.survey);
    const sessionsWith = (other: Host) => this.#reports.sessions.get(other) ?? 0;
    this.#mesh = new Mesh(geography.degreeOf(host), stored?.neighbours ?? [], sessionsWith);
    this.#partitions = new PartitionDetector(host, stored?.lighthouse);
    this.#schedule = new ProbeSchedule(this.#mesh, this.#membership, this.#random);
    this.#saved = { at: stored?.at ?? 0, neighbours: namesOf(this.#mesh) };
  }

  report(report: LoadReport) {
    const now = this.#begin();
    this.#reports.record({ ...report, links: report.links.filter((host) => host !== this.#host) }, now);
    // This is the latest that a probe can be due, so it seldom moves the alarm, which would cost a row.
    this.#port.wakeBy(now + 1.2 * probeMs);
    return this.atlas();
  }

  atlas() {
    const now = this.#begin();
    return { ...done, atlas: this.#membership.networkMap(this.#profile, now) };
  }

  probe(message: ProbeMessage) {
    const cold = this.#cold;
    const now = this.#begin();
    const { host } = message.sender;
    // An idle host stops measuring, and its old figure would contradict the prober's.
    if (!this.#reports.busy) this.#roundTrips.forget(host);
    // Chosen before the probe is absorbed, or the prober would get its own rumours back.
    const rumours = this.#membership.rumoursFor(host, this.#random);
    this.#absorb(message, message.wish, now);
    const wish = this.#mesh.has(host) ? this.#mesh.linkRequestFor(host) : undefined;
    const slow = this.#saveIfDue(now) || cold;
    return { ...done, ...this.#probeMessage(rumours, wish, now), ...(slow && { slow }) };
  }

  echo() {
    return done;
  }

  async alarm(): Promise<void> {
    const now = this.#begin();
    const { busy, sessions } = this.#reports;
    this.#partitions.tick(now, busy);
    const next = busy ? this.#schedule.next(sessions, now) : undefined;
    // Write nothing first, not even the alarm: the probe would wait for the write, and be timed with it.
    if (next) await this.#sendProbe(next.host, next.bridge);
    this.#saveIfDue(this.#port.now(), !busy);
    if (busy) this.#port.wakeBy(now + probeMs * (0.8 + 0.4 * this.#random()));
  }

  #begin(): number {
    const now = this.#port.now();
    this.#cold = false;
    this.#reports.expire(now);
    return now;
  }

  async #sendProbe(host: Host, bridge: boolean): Promise<void> {
    const port = this.#port;
    const sentAt = port.now();
    const wanted: LinkRequest = { ...this.#mesh.linkRequestFor(host), ...(bridge && { need: "bridge" }) };
    const wish = this.#mesh.wouldAdmit(host, wanted, sentAt) ? wanted : undefined;
    const message = this.#probeMessage(this.#membership.rumoursFor(host, this.#random), wish, sentAt);
    const reply = await port.call("region", regionName(host), "probe", message, probeDeadlineMs);
    const now = port.now();
    if (!reply.ok) return this.#schedule.recordMiss(host, sentAt);

    this.#absorb(reply, reply.wish && { ...reply.wish, need: wish?.need }, now);
    if (reply.beacon && !this.#mesh.has(host) && this.#partitions.needsBridge(reply.beacon, now))
      this.#schedule.plan(host, "bridge");

    const samplesMs = reply.slow ? [] : [now - sentAt];
    if (reply.slow || !this.#roundTrips.knows(host)) {
      const echo = await port.call("region", regionName(host), "echo", {}, probeDeadlineMs);
      if (echo.ok) samplesMs.push(port.now() - now);
    }
    const coordinateOf = (other: Host) => this.#membership.of(other)?.coordinate;
    if (samplesMs.length > 0) this.#roundTrips.record(host, samplesMs, coordinateOf, this.#random);
  }

  #absorb({ sender, rumours, beacon }: ProbeMessage, wish: LinkRequest | undefined, now: number): void {
    const mesh = this.#mesh;
    this.#membership.recordContact(sender, now);
    this.#schedule.recordContact(sender.host, now);
    for (const rumour of rumours) this.#membership.recordRumour(rumour, now);
    for (const { host } of mesh.neighbours) if (this.#membership.of(host)?.silent) mesh.drop(host);

    if (!wish) mesh.drop(sender.host);
    const displaced = wish && mesh.admit(sender.host, wish, now);
    if (displaced !== undefined) this.#schedule.plan(displaced, "unlink");
    if (beacon && mesh.has(sender.host)) this.#partitions.receive(beacon, now);
  }

  #probeMessage(rumours: ProbeMessage["rumours"], wish: LinkRequest | undefined, now: number): ProbeMessage {
    const beacon = this.#partitions.beacon(now, this.#reports.busy);
    return { sender: this.#profile, rumours, ...(wish && { wish }), ...(beacon && { beacon }) };
  }

  get #profile(): HostProfile {
    const roundTripsMs = this.#roundTrips.figures((host) => this.#mesh.has(host));
    return {
      host: this.#host,
      coordinate: this.#roundTrips.coordinate,
      load: Math.round((1e4 * this.#reports.load) / this.#port.geography.capacityOf(this.#host)) / 1e4,
      ...(roundTripsMs && { roundTripsMs }),
    };
  }

  /** Returns whether it wrote. A change of neighbours is written at once, since the other end relies on it. */
  #saveIfDue(now: number, last = false): boolean {
    const wrote = this.#membership.saveIfDue(now, last);
    const neighbours = namesOf(this.#mesh);
    if (!last && neighbours === this.#saved.neighbours && now < this.#saved.at + checkpointMs) return wrote;
    this.#records.put(checkpointKey, {
      at: now,
      neighbours: this.#mesh.neighbours,
      survey: this.#roundTrips.state,
      lighthouse: this.#partitions.state,
    } satisfies Checkpoint);
    this.#saved = { at: now, neighbours };
    return true;
  }
}
