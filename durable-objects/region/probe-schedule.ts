import type { Mesh } from "../../core/cost-space/mesh.ts";
import type { Host } from "../../core/protocol/regions.ts";
import type { Membership } from "./membership.ts";

/** Probes in a row that a host must miss to count as silent. */
const missesMax = 3;
/** A host that was asked for a link is not asked again for this long. */
const askAgainMs = 180_000;
/** A silent host is probed on only one in this many of the turns that pick it. */
const silentTurns = 3;

/** Past this many planned probes, the oldest is dropped. An idle host never sends them. */
const plannedMax = 8;

/** Chooses the host to probe next. Its state is only in memory, since losing it merely delays a probe. */
export class ProbeSchedule {
  readonly #mesh: Mesh;
  readonly #membership: Membership;
  readonly #random: () => number;
  /** Dropped neighbours that have yet to be told, and hosts to build a bridge to. */
  readonly #planned = new Map<Host, "unlink" | "bridge">();
  readonly #suspects = new Map<Host, { misses: number; since: number }>();
  readonly #askedAt = new Map<Host, number>();
  #answeredAt = 0;
  #silentTurn = 0;
  #turn: number;

  constructor(mesh: Mesh, membership: Membership, random: () => number) {
    this.#mesh = mesh;
    this.#membership = membership;
    this.#random = random;
    // Random, or a region that keeps being evicted would always take the same turn.
    this.#turn = Math.floor(4 * random());
  }

  /** Of four turns, two go to neighbours, one to a random host, and one to a planned probe or a new link, if any. */
  next(sessions: ReadonlyMap<Host, number>, now: number): { host: Host; bridge: boolean } | undefined {
    const turn = this.#turn++ % 4;
    const [suspect] = this.#suspects.keys();
    const [planned] = this.#planned.keys();
    const host =
      (turn === 1 ? (planned ?? this.#linkCandidate(sessions, now)) : undefined) ??
      (turn % 2 === 0 ? (suspect ?? this.#neighbour()) : undefined) ??
      this.#nonNeighbour() ??
      this.#neighbour() ??
      this.#pick(this.#membership.hosts);
    if (host === undefined) return undefined;
    const bridge = this.#planned.get(host) === "bridge";
    this.#planned.delete(host);
    return { host, bridge };
  }

  plan(host: Host, purpose: "unlink" | "bridge"): void {
    this.#planned.set(host, purpose);
    if (this.#planned.size > plannedMax) this.#planned.delete(this.#planned.keys().next().value!);
  }

  recordContact(host: Host, now: number): void {
    this.#suspects.delete(host);
    this.#answeredAt = now;
  }

  recordMiss(host: Host, now: number): void {
    const known = this.#membership.of(host);
    const { misses, since } = this.#suspects.get(host) ?? { misses: 0, since: now };
    this.#suspects.delete(host);
    if (known?.silent) return;
    if (misses + 1 < missesMax) this.#suspects.set(host, { misses: misses + 1, since });
    else {
      this.#mesh.drop(host);
      // If no other host has answered either, this host may be the one cut off, so let others' sightings win.
      this.#membership.markSilent(host, this.#answeredAt > since ? since : 0);
    }
  }

  #neighbour(): Host | undefined {
    const waiting = this.#mesh.neighbours.toSorted((left, right) => left.heardAt - right.heardAt);
    // Sometimes pick at random: a neighbour that keeps probing this host is never the stalest, yet must be measured.
    return (this.#random() < 0.25 ? this.#pick(waiting) : waiting[0])?.host;
  }

  #nonNeighbour(): Host | undefined {
    const host = this.#pick(this.#membership.hosts.filter((other) => !this.#mesh.has(other)));
    if (host === undefined || !this.#membership.of(host)!.silent) return host;
    return this.#silentTurn++ % silentTurns === 0 ? host : undefined;
  }

  /** The host that the most sessions use, among those that this host has room to link to. */
  #linkCandidate(sessions: ReadonlyMap<Host, number>, now: number): Host | undefined {
    for (const [host, at] of this.#askedAt) if (at < now - askAgainMs) this.#askedAt.delete(host);
    const mesh = this.#mesh;
    const [host] =
      [...sessions]
        .filter(([other]) => !mesh.has(other) && !this.#askedAt.has(other) && !this.#membership.of(other)?.silent)
        .sort((left, right) => right[1] - left[1])
        .find(([other]) => mesh.wouldAdmit(other, { sessions: 0, others: 0 }, now)) ?? [];
    if (host !== undefined) this.#askedAt.set(host, now);
    return host;
  }

  #pick<Item>(items: readonly Item[]): Item | undefined {
    return items[Math.floor(this.#random() * items.length)];
  }
}
