import type { MethodName } from "../../../../core/protocol/messages/messages.ts";
import { hostIn } from "../../../../core/protocol/names.ts";
import type { Host } from "../../../../core/protocol/regions.ts";
import type { Edit } from "../../../../core/tree/edits.ts";
import type { Cluster } from "../../../platform/cluster.ts";
import type { Message } from "../../../platform/message.ts";
import { bytesOf, Totals } from "../../medym/traffic.ts";
import type { World } from "../world.ts";

/** The calls that carry readings, their partial aggregates, and results. */
const carriers = new Set<MethodName>(["ingest", "ship", "send", "deliver"]);
const forFailover = new Set<MethodName>(["beat", "mirror", "probe", "suspect"]);

/**
 * Measures link stress: how many data messages cross a link. PlanetLab's data has no routers, so the underlay is
 * modelled as a link from each host to its region, and a link between each two regions.
 */
export class Stress {
  readonly #world: World;
  readonly #crossings = new Totals();

  constructor(cluster: Cluster, world: World) {
    this.#world = world;
    cluster.taps.push(({ origin, name, envelope }) => {
      if (carriers.has(envelope.method)) this.hop(origin, hostIn(name) ?? origin);
    });
  }

  hop(from: Host, to: Host): void {
    if (from === to) return;
    const [here, there] = [this.#world.regionOf(from), this.#world.regionOf(to)];
    this.#crossings.add(from, 1);
    this.#crossings.add(to, 1);
    if (here !== there) this.#crossings.add(here < there ? `${here} ${there}` : `${there} ${here}`, 1);
  }

  /** Returns the counts since the last call, and resets them. */
  take(): { crossings: number; links: number } {
    const taken = { crossings: this.#crossings.sum, links: this.#crossings.size };
    this.#crossings.clear();
    return taken;
  }
}

export type Purpose = "data" | "monitoring" | "adaptation" | "backups";

function purposeOf({ role, envelope }: Message): Purpose {
  if (carriers.has(envelope.method)) return "data";
  if (role === "region") return "monitoring";
  return forFailover.has(envelope.method) ? "backups" : "adaptation";
}

/** Adds up the bytes of calls and replies between hosts, by `Purpose`, while `running`. */
export function meterBytes(cluster: Cluster, running: () => boolean): Map<string, number> {
  const bytes = new Totals();
  const charge = (message: Message, payload: unknown) => {
    if (!running() || (hostIn(message.name) ?? message.origin) === message.origin) return;
    // A directory attached to a data reply counts as a cost of adaptation.
    const { directory } = payload as { directory?: unknown };
    bytes.add(directory && purposeOf(message) === "data" ? "adaptation" : purposeOf(message), bytesOf(payload));
  };
  cluster.taps.push((message) => charge(message, message.envelope));
  cluster.observers.push(charge);
  return bytes;
}

export interface Handover {
  type: "split" | "merge" | "migrate";
  /** From the sending leaf's first call until the directory has committed. */
  ms: number;
}

export function timeHandovers(cluster: Cluster): Handover[] {
  const handovers: Handover[] = [];
  const begun = new Map<string, { type: Handover["type"]; at: number }>();
  const editIn = ({ from, envelope }: Message) =>
    from === "cell" && envelope.method === "edit" ? (envelope.request as { edit: Edit }).edit : undefined;
  cluster.taps.push((message) => {
    const edit = editIn(message);
    if (edit?.type === "abort") begun.delete(message.fromName);
    if (edit?.type === "begin" && !begun.has(message.fromName))
      begun.set(message.fromName, { type: edit.taker.type, at: cluster.scheduler.now });
  });
  cluster.observers.push((message, reply) => {
    const start = begun.get(message.fromName);
    if (!start || editIn(message)?.type !== "commit" || !(reply as { ok: boolean }).ok) return;
    begun.delete(message.fromName);
    handovers.push({ type: start.type, ms: cluster.scheduler.now - start.at });
  });
  return handovers;
}
