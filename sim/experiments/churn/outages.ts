import { hostIn } from "../../../core/protocol/names.ts";
import type { Host } from "../../../core/protocol/regions.ts";
import { ownerOf } from "../../../core/tree/slots.ts";
import { cellOf } from "../../../core/tree/tree.ts";
import { chosenDirectory } from "../../checkers/registers.ts";
import type { Cluster } from "../../platform/cluster.ts";

/** A serving leaf or primary rendezvous whose host left. */
export interface Outage {
  role: "leaf" | "rendezvous";
  /** Whether every replica that could have taken over was also on a host that left. */
  alone: boolean;
  /** Absent if its host came back first. */
  recoveryMs?: number;
}

/** Follows the leaf and the rendezvous of a stream with one source, and so with one slot. */
export class OutageWatch {
  readonly outages: Outage[] = [];
  readonly #cluster: Cluster;
  readonly #incarnation: string;
  readonly #slot: number;
  #open: { outage: Outage; since: number; holder: string | number }[] = [];

  constructor(cluster: Cluster, incarnation: string, slot: number) {
    this.#cluster = cluster;
    this.#incarnation = incarnation;
    this.#slot = slot;
  }

  /** Call this just after hosts have left, once all that left earlier are back. */
  hostsChanged(): void {
    const { unreachable, scheduler } = this.#cluster;
    const { tree, rendezvous, succession } = this.#directory;
    const leaf = cellOf(tree, ownerOf(tree.owners, this.#slot))!;
    const open = (role: Outage["role"], holder: string | number, replicas: { host: Host }[]) => {
      const outage = { role, alone: replicas.every(({ host }) => unreachable.has(host)) };
      this.outages.push(outage);
      this.#open.push({ outage, since: scheduler.now, holder });
    };
    this.#open = [];
    if (unreachable.has(leaf.host)) open("leaf", leaf.id, leaf.replicas ?? []);
    const inSync = succession.replicas.filter(({ inSync }) => inSync);
    if (unreachable.has(hostIn(rendezvous)!)) open("rendezvous", rendezvous, inSync);
  }

  /** A leaf has recovered once another leaf owns its slot and a sender has been answered. */
  acknowledged(): void {
    if (this.#open.length > 0) this.#close("leaf", ownerOf(this.#directory.tree.owners, this.#slot));
  }

  /** A rendezvous has recovered when the directory names another. */
  directoryAnswered(): void {
    if (this.#open.length > 0) this.#close("rendezvous", this.#directory.rendezvous);
  }

  get #directory() {
    return chosenDirectory(this.#cluster, this.#incarnation)!;
  }

  #close(role: Outage["role"], holderNow: string | number): void {
    const ended = this.#open.find(({ outage, holder }) => outage.role === role && holder !== holderNow);
    if (!ended) return;
    ended.outage.recoveryMs = this.#cluster.scheduler.now - ended.since;
    this.#open = this.#open.filter((open) => open !== ended);
  }
}
