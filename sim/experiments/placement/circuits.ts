/** Random queries to place. */
import type { Location } from "../../../core/cost-space/network-map.ts";
import type { Circuit } from "../../../core/cost-space/placement/solver.ts";
import type { Random } from "../../platform/random.ts";

export const consumer = "consumer";

/** A full tree of operators. Each has `fanIn` inputs, and puts out `selectivity` × their rate. */
export interface Shape {
  levels: number;
  fanIn: number;
  selectivity: number;
}

export const oneOperator: Shape = { levels: 1, fanIn: 4, selectivity: 1 / 8 };

/** The consumer and the producers are anywhere among `locations`; a producer's rate is uniform from 1 to 10. */
export function drawCircuit(shape: Shape, locations: readonly Location[], random: Random): Circuit<string> {
  const circuit: Circuit<string> = { pinned: new Map([[consumer, random.pick(locations)]]), free: [], links: [] };
  const grow = (from: string, to: string, level: number): number => {
    let rate = 0;
    if (level === 0) {
      circuit.pinned.set(from, random.pick(locations));
      rate = 1 + 9 * random.next();
    } else {
      circuit.free.push(from);
      for (let input = 0; input < shape.fanIn; input++) {
        rate += shape.selectivity * grow(`${from}.${input}`, from, level - 1);
      }
    }
    circuit.links.push({ from, to, rate });
    return rate;
  };
  grow("root", consumer, shape.levels);
  return circuit;
}
