/** Plain models of the other ways to distribute. They never fail, and their trees and groups cost nothing to build. */

import { append } from "../../../core/lists.ts";
import { Random } from "../../platform/random.ts";
import { clusterSpace } from "./clustering.ts";
import { Overlay } from "./overlay.ts";
import { changeBytes, deliveryBytes, membershipBytes } from "./prices.ts";
import type { Call } from "./traffic.ts";
import { Interests, type Publication, pointOf, type Subscription, spaceSide, type Workload } from "./workload.ts";

export interface Rival {
  readonly name: string;
  publish(publication: Publication): Call[];
  /** Returns the calls that add or remove a subscription. `others` are all the other subscriptions. */
  change(subscription: Subscription, adding: boolean, others: Interests): Omit<Call, "subjects">[];
}

/** Makes the calls that carry rows of a publication. */
function carrier(publication: Publication) {
  const bytesOf = deliveryBytes(publication);
  return (link: { from: string; to: string }, rows: readonly number[]): Call => ({
    ...link,
    subjects: rows.map((row) => publication.readings[row]!.serial),
    bytes: bytesOf(rows),
  });
}

/** Every reading goes to every gateway along one tree, so no subscription leaves its gateway. */
export function flooding({ gateways }: Workload): Rival {
  const tree = new Overlay(gateways);
  return {
    name: "flooding",
    publish(publication) {
      const whole = carrier(publication)({ from: "", to: "" }, [...publication.readings.keys()]);
      return tree.linksFrom(publication.gateway).map((link) => ({ ...whole, ...link }));
    },
    change: () => [],
  };
}

/**
 * A reading crosses a link of the tree only if a subscription beyond that link matches. A change spreads until the
 * other subscriptions on its side of a link together cover it, which is as early as any merging of filters could stop
 * it.
 */
export function filteringTree({ gateways, lasting }: Workload): Rival {
  const tree = new Overlay(gateways);
  const interests = new Interests(lasting);
  return {
    name: "filtering tree",
    publish(publication) {
      const carry = carrier(publication);
      const links = tree.linksFrom(publication.gateway);
      const parents = new Map(links.map(({ from, to }) => [to, from]));
      const rowsTo = new Map<string, number[]>();
      for (const [row, reading] of publication.readings.entries()) {
        for (const gateway of interests.gatewaysAt(pointOf(reading))) {
          for (let at = gateway; parents.has(at) && rowsTo.get(at)?.at(-1) !== row; at = parents.get(at)!)
            append(rowsTo, at, row);
        }
      }
      return [...rowsTo].map(([to, rows]) => carry({ from: parents.get(to)!, to }, rows));
    },
    change(subscription, adding, others) {
      const links = tree.linksFrom(subscription.gateway);
      const parents = new Map(links.map(({ from, to }) => [to, from]));
      const isBeyond = (server: string | undefined, to: string): boolean =>
        server !== undefined && (server === to || isBeyond(parents.get(server), to));
      const wanting = subscription.points.map((point) => [...others.gatewaysAt(point)]);
      const bytes = changeBytes(subscription, adding);
      return links
        .filter(({ to }) => wanting.some((gateways) => gateways.every((gateway) => isBeyond(gateway, to))))
        .map((link) => ({ ...link, bytes }));
    },
  };
}

/**
 * A reading goes to all of its group, along the group's own tree. The groups are clustered with every lasting
 * subscription known. To join or leave one takes a call to its coordinator and one to a neighbour in its tree.
 */
export function multicastGroups({ gateways, lasting }: Workload, count: number): Rival {
  const random = new Random(count);
  const groupOf = clusterSpace(new Interests(lasting), count);
  const members = Array.from({ length: count }, () => new Set<string>());
  for (const { gateway, points } of lasting) for (const point of points) members[groupOf(point)]!.add(gateway);
  // Each group has its own order, so that the trees do not all share the same roots.
  const shuffled = (servers: Set<string>) =>
    [...servers]
      .map((server) => ({ server, rank: random.next() }))
      .sort((left, right) => left.rank - right.rank)
      .map(({ server }) => server);
  const trees = members.map((servers) => new Overlay(shuffled(servers)));
  const coordinators = members.map(() => random.pick(gateways));
  const pointsOf = members.map((): number[] => []);
  for (let point = 0; point < spaceSide ** 2; point++) pointsOf[groupOf(point)]!.push(point);

  return {
    name: `${count} groups`,
    publish(publication) {
      const { gateway, readings } = publication;
      const carry = carrier(publication);
      return trees.flatMap((tree, group) => {
        const rows = [...readings.keys()].filter((row) => groupOf(pointOf(readings[row]!)) === group);
        const entry = rows.length > 0 ? tree.entryFor(gateway) : undefined;
        if (entry === undefined) return [];
        const way = entry === gateway ? [] : [{ from: gateway, to: entry }];
        return [...way, ...tree.linksFrom(entry)].map((link) => carry(link, rows));
      });
    },
    change({ gateway, points }, _adding, others) {
      const isMember = (group: number) => pointsOf[group]!.some((point) => others.gatewaysAt(point).has(gateway));
      return [...new Set(points.map(groupOf))]
        .filter((group) => !isMember(group))
        .flatMap((group) => {
          const [tree, coordinator] = [trees[group]!, coordinators[group]!];
          const entry = tree.entryFor(gateway);
          const neighbour = entry === gateway ? tree.linksFrom(gateway)[0]?.to : entry;
          const bytes = membershipBytes(gateway, group);
          return [coordinator, neighbour ?? coordinator].map((to) => ({ from: gateway, to, bytes }));
        });
    },
  };
}
