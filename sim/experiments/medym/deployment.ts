import { Failure } from "../../../cluster/errors.ts";
import { partsOf } from "../../../core/matching/partition/kd-tree.ts";
import { hostIn } from "../../../core/protocol/names.ts";
import type { Region } from "../../../core/protocol/regions.ts";
import { leavesOf } from "../../../core/tree/tree.ts";
import { lingerMs } from "../../../durable-objects/gateway/subscriptions/subscriptions.ts";
import { Cluster } from "../../platform/cluster.ts";
import type { SimulatedSocket } from "../../platform/socket.ts";
import { SimulatedWorker } from "../../platform/worker.ts";
import { Recording, Tap } from "./tap.ts";
import { Interests, type Publication, pointOf, type Subscription, stream } from "./workload.ts";

/** Long enough for every call caused by a reading or a subscription change to finish. */
const quietMs = 3000;
const patienceMs = 60_000;

/** The production roles, with one socket on each gateway. Subscriptions change only while no reading is under way. */
export class Deployment {
  readonly cluster = new Cluster(1, Date.UTC(2026, 0, 1));
  readonly tap = new Tap(this.cluster);
  readonly #worker = new SimulatedWorker(this.cluster);
  readonly #sockets = new Map<string, SimulatedSocket>();
  readonly #interests = new Interests();
  /** The serials that each subscription should get. */
  readonly #expected = new Map<Subscription, number[]>();

  async open(cellCapacity: number): Promise<void> {
    await this.#worker.putStream(stream, { cellCapacity });
  }

  async shape() {
    const { tree, matching } = await this.#worker.directory(stream);
    const partitions = partsOf(matching.space!);
    return { leaves: leavesOf(tree).length, partitions: partitions.length, matchers: partitions.flat().length };
  }

  async record(work: (recording: Recording) => Promise<void>): Promise<Recording> {
    const recording = new Recording();
    this.tap.recording = recording;
    await work(recording);
    this.tap.recording = undefined;
    return recording;
  }

  async subscribe(subscription: Subscription): Promise<void> {
    const { gateway, id, sql } = subscription;
    const socket = this.#sockets.get(gateway) ?? this.#worker.connect({ region: hostIn(gateway)!, gateway });
    this.#sockets.set(gateway, socket);
    const seen = socket.frames.length;
    this.#worker.sendFrame(socket, { type: "subscribe", id, sql });
    for (let waitedMs = 0; socket.frames.length === seen && waitedMs < patienceMs; waitedMs += 20)
      await this.cluster.scheduler.sleep(20);
    const answer = socket.frames[seen];
    if (answer?.type !== "subscribed") throw new Error(`${gateway} answered ${JSON.stringify(answer)} to ${sql}`);
    this.#interests.add(subscription);
    this.#expected.set(subscription, []);
  }

  /** Returns once the gateway has stopped lingering, and has told the matchers. */
  async unsubscribe(subscription: Subscription): Promise<void> {
    this.#worker.sendFrame(this.#sockets.get(subscription.gateway)!, { type: "unsubscribe", id: subscription.id });
    this.#interests.delete(subscription);
    await this.cluster.scheduler.sleep(lingerMs + 500);
  }

  /** Sends at a steady rate, and returns once all is quiet. */
  async publish(publications: readonly Publication[], readingsPerSecond: number): Promise<void> {
    const posts: Promise<void>[] = [];
    for (const publication of publications) {
      posts.push(this.#post(publication));
      await this.cluster.scheduler.sleep((1000 * publication.readings.length) / readingsPerSecond);
    }
    await Promise.all(posts);
    await this.cluster.scheduler.sleep(quietMs);
  }

  /**
   * Counts subscriptions that did not get each of their matches exactly once, or that were served by another gateway.
   */
  get misserved(): number {
    const inOrder = (serials: number[]) => serials.toSorted((left, right) => left - right).join();
    return [...this.#expected].filter(([{ gateway, id }, expected]) => {
      const socket = this.#sockets.get(gateway)!;
      const frames = socket.frames.filter((frame) => frame.id === id && frame.type !== "subscribed");
      const serials = frames.flatMap(({ readings = [] }) => readings.map(({ serial }) => serial as number));
      const sound = socket.gateway?.name === gateway && frames.every(({ type }) => type === "readings");
      return !sound || inOrder(serials) !== inOrder(expected);
    }).length;
  }

  async #post({ host, readings }: Publication): Promise<void> {
    for (const reading of readings) {
      const point = pointOf(reading);
      this.tap.sent.set(reading.serial, { host, gateways: this.#interests.gatewaysAt(point) });
      for (const subscription of this.#interests.subscriptionsAt(point))
        this.#expected.get(subscription)!.push(reading.serial);
    }
    const timed = readings.map((reading) => ({ ...reading, time: this.cluster.scheduler.now }));
    for (let waitedMs = 0; ; waitedMs += 2000) {
      try {
        await this.#worker.send(stream, timed, undefined, host as Region);
        return;
      } catch (error) {
        if (!(error instanceof Failure) || waitedMs >= patienceMs) throw error;
        await this.cluster.scheduler.sleep(2000);
      }
    }
  }
}
