import { gatewayName, hostIn } from "../../../core/protocol/names.ts";
import { type Host, hosts } from "../../../core/protocol/regions.ts";
import { Random } from "../../platform/random.ts";

export const stream = "field";
/** The event space is a square of whole `x` and `y`, each below this. */
export const spaceSide = 200;
const sourcesPerHost = 500;

export interface Shape {
  gateways: number;
  subscriptionsPerGateway: number;
  /** A subscription is a square of the event space, with this side. */
  subscriptionSide: number;
  /** The gateways whose subscriptions come last, and are measured. */
  newcomers: number;
}

export interface Point {
  x: number;
  y: number;
}

export interface Subscription {
  gateway: string;
  /** Unique at its gateway. */
  id: string;
  sql: string;
  points: number[];
}

export interface Reading extends Point {
  source: string;
  serial: number;
}

/** Readings that are sent together. The rival schemes take them in at `gateway`, which is on `host`. */
export interface Publication {
  host: Host;
  gateway: string;
  readings: Reading[];
}

export const pointOf = ({ x, y }: Point) => x * spaceSide + y;

/** The subscriptions at each point of the event space, in a plain table that is independent of the matchers. */
export class Interests {
  readonly #byPoint = Array.from({ length: spaceSide ** 2 }, () => new Set<Subscription>());

  constructor(subscriptions: readonly Subscription[] = []) {
    for (const subscription of subscriptions) this.add(subscription);
  }

  add(subscription: Subscription): void {
    for (const point of subscription.points) this.#byPoint[point]!.add(subscription);
  }

  delete(subscription: Subscription): void {
    for (const point of subscription.points) this.#byPoint[point]!.delete(subscription);
  }

  subscriptionsAt(point: number): Subscription[] {
    return [...this.#byPoint[point]!];
  }

  gatewaysAt(point: number): Set<string> {
    return new Set(this.subscriptionsAt(point).map(({ gateway }) => gateway));
  }
}

/** Gateways spread evenly over the hosts; subscriptions and readings spread evenly over the event space. */
export class Workload {
  readonly gateways: string[];
  /** In place before anything is measured. */
  readonly settled: Subscription[];
  /** The newcomers' subscriptions: each gateway's first, and its further ones. */
  readonly first: Subscription[];
  readonly further: Subscription[];
  /** Those of `further` that end again, before any reading is measured. */
  readonly ended: Subscription[];
  readonly #random = new Random(1);
  #serial = 0;

  constructor({ gateways, subscriptionsPerGateway, subscriptionSide, newcomers }: Shape) {
    this.gateways = Array.from({ length: gateways }, (_, index) =>
      gatewayName({ id: 1 + Math.floor(index / hosts.length), host: hosts[index % hosts.length]! }),
    );
    const draw = (at: string[], id: string) => at.map((gateway) => this.#subscription(gateway, id, subscriptionSide));
    const ids = Array.from({ length: subscriptionsPerGateway }, (_, index) => `kept-${index}`);
    const late = this.gateways.slice(-newcomers);
    this.settled = ids.flatMap((id) => draw(this.gateways.slice(0, -newcomers), id));
    this.first = draw(late, ids[0]!);
    this.ended = draw(late, "ended");
    this.further = [...ids.slice(1).flatMap((id) => draw(late, id)), ...this.ended];
  }

  /** What the measured readings are matched against. */
  get lasting(): Subscription[] {
    return [...this.settled, ...this.first, ...this.further.filter((one) => !this.ended.includes(one))];
  }

  publication(count: number): Publication {
    const random = this.#random;
    const gateway = random.pick(this.gateways);
    const host = hostIn(gateway)!;
    const readings = Array.from({ length: count }, () => ({
      source: `${host}-${random.between(1, sourcesPerHost)}`,
      serial: this.#serial++,
      x: random.between(0, spaceSide - 1),
      y: random.between(0, spaceSide - 1),
    }));
    return { host, gateway, readings };
  }

  #subscription(gateway: string, id: string, side: number): Subscription {
    const [x, y] = [this.#random.between(0, spaceSide - side), this.#random.between(0, spaceSide - side)];
    const sql = `SELECT * FROM ${stream} WHERE x >= ${x} AND x < ${x + side} AND y >= ${y} AND y < ${y + side}`;
    const points = Array.from({ length: side ** 2 }, (_, at) =>
      pointOf({ x: x + Math.floor(at / side), y: y + (at % side) }),
    );
    return { gateway, id, sql, points };
  }
}
