import { Deployment } from "./deployment.ts";
import { filteringTree, flooding, multicastGroups, type Rival } from "./rivals.ts";
import type { Recording } from "./tap.ts";
import { Traffic } from "./traffic.ts";
import { Interests, type Publication, pointOf, type Shape, type Subscription, Workload } from "./workload.ts";

export const batchReadings = 100;

export interface Plan extends Shape {
  cellCapacity: number;
  readingsPerSecond: number;
  /** The warm-up sends single readings, and leaves and partitions split during it. */
  warmUpSeconds: number;
  singles: number;
  batches: number;
  /** Each entry adds a rival with that many multicast groups. */
  groups: number[];
}

/** One part of the experiment, for the roles and for each rival. */
export interface Comparison {
  /** Readings, or changes of subscriptions. */
  subjects: number;
  ours: Recording;
  rivals: { name: string; traffic: Traffic }[];
}

export type Outcome = Awaited<ReturnType<Trial["run"]>>;

/** Puts the roles and the rivals through the same subscriptions and readings. */
class Trial {
  readonly deployment = new Deployment();
  readonly #plan: Plan;
  readonly #workload: Workload;
  readonly #rivals: Rival[];
  readonly #interests: Interests;
  /** Counts each time that a rival failed to bring a measured reading to a gateway with a match. */
  #missedByRivals = 0;

  constructor(plan: Plan) {
    const workload = new Workload(plan);
    this.#plan = plan;
    this.#workload = workload;
    this.#interests = new Interests(workload.settled);
    const groups = plan.groups.map((count) => multicastGroups(workload, count));
    this.#rivals = [flooding(workload), filteringTree(workload), ...groups];
  }

  async run() {
    const { deployment } = this;
    const { cellCapacity, readingsPerSecond, warmUpSeconds, singles, batches } = this.#plan;
    const { settled, first, further, ended } = this.#workload;
    await deployment.open(cellCapacity);
    for (const subscription of settled) await deployment.subscribe(subscription);
    const warmUp = await deployment.record(() =>
      deployment.publish(this.#draw(warmUpSeconds * readingsPerSecond, 1), readingsPerSecond),
    );
    const before = await deployment.shape();
    const upkeep = {
      first: await this.#change(first, true),
      further: await this.#change(further, true),
      ended: await this.#change(ended, false),
    };
    return {
      warmUp,
      ...upkeep,
      singles: await this.#publish(this.#draw(singles, 1)),
      batches: await this.#publish(this.#draw(batches, batchReadings)),
      shape: { before, after: await deployment.shape() },
      misserved: deployment.misserved,
      strays: deployment.tap.strays,
      missedByRivals: this.#missedByRivals,
      depthPeak: deployment.cluster.depthPeak,
      bugs: deployment.cluster.bugs,
    };
  }

  #draw(publications: number, readings: number): Publication[] {
    return Array.from({ length: publications }, () => this.#workload.publication(readings));
  }

  async #publish(publications: Publication[]): Promise<Comparison & { matches: number }> {
    const { deployment } = this;
    const ours = await deployment.record(() => deployment.publish(publications, this.#plan.readingsPerSecond));
    const rivals = this.#rivals.map(({ name, publish }) => {
      const traffic = new Traffic();
      for (const publication of publications) {
        for (const call of publish(publication)) traffic.call(call);
        for (const reading of publication.readings) {
          for (const gateway of this.#interests.gatewaysAt(pointOf(reading)))
            if (gateway !== publication.gateway && !traffic.touched(reading.serial, gateway)) this.#missedByRivals++;
        }
      }
      return { name, traffic };
    });
    const readings = publications.flatMap((publication) => publication.readings);
    const matches = readings.reduce((sum, reading) => sum + this.#interests.gatewaysAt(pointOf(reading)).size, 0);
    return { subjects: readings.length, matches, ours, rivals };
  }

  async #change(subscriptions: Subscription[], adding: boolean): Promise<Comparison> {
    const { deployment } = this;
    const ours = await deployment.record(async ({ changes }) => {
      const endings: Promise<void>[] = [];
      for (const [serial, subscription] of subscriptions.entries()) {
        changes.set(subscription.gateway, serial);
        // Each unsubscription lingers. Done in turn, they would pause the readings for so long that partitions merged.
        if (adding) await deployment.subscribe(subscription);
        else endings.push(deployment.unsubscribe(subscription));
      }
      await Promise.all(endings);
    });
    const rivals = this.#rivals.map(({ name, change }) => ({ name, change, traffic: new Traffic() }));
    for (const [serial, subscription] of subscriptions.entries()) {
      this.#interests.delete(subscription);
      for (const { change, traffic } of rivals) {
        for (const call of change(subscription, adding, this.#interests)) traffic.call({ ...call, subjects: [serial] });
      }
      if (adding) this.#interests.add(subscription);
    }
    return { subjects: subscriptions.length, ours, rivals };
  }
}

export function runTrial(plan: Plan): Promise<Outcome> {
  const trial = new Trial(plan);
  return trial.deployment.cluster.scheduler.run(trial.run());
}
