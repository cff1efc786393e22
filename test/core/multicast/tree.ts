import { depthMax, splitList } from "../../../core/multicast/split.ts";
import { Random } from "../../../sim/platform/random.ts";

/** The destinations are 0, 1, 2 and so on, in their order. */
export const SENDER = -1;

export type Distance = (from: number, to: number) => number;

export interface Message {
  from: number;
  next: number;
  rest: number[];
  /** 1 for a message from the sender. */
  depth: number;
}

export interface Multicast {
  size: number;
  distance: Distance;
  ordered: boolean;
  depth?: number;
  seed?: number;
}

export function range(size: number): number[] {
  return Array.from({ length: size }, (_, index) => index);
}

/** Every message of one multicast, each receiver splitting its list in turn. */
export function grow({ size, distance, ordered, depth = depthMax, seed = 1 }: Multicast): Message[] {
  const random = new Random(seed);
  const forward = (from: number, list: number[], above: number): Message[] =>
    splitList(Object.freeze(list), {
      fromSender: (to) => distance(from, to),
      between: distance,
      depthLeft: depth - above,
      ordered,
      random: () => random.next(),
    }).flatMap((hop) => [{ from, ...hop, depth: above + 1 }, ...forward(hop.next, hop.rest, above + 1)]);
  return forward(SENDER, range(size), 0);
}

/** The messages that each node sent. */
export function bySender(messages: readonly Message[]): Map<number, Message[]> {
  const sent = new Map<number, Message[]>();
  for (const message of messages) sent.set(message.from, [...(sent.get(message.from) ?? []), message]);
  return sent;
}
