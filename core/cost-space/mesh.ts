/**
 * One host's view of a degree-bounded mesh. A link exists while both ends record it. Each end enforces its own degree,
 * so a lost or repeated message cannot exceed it: at worst, a link is one-sided until the next probe.
 */
import type { Host } from "../protocol/regions.ts";

/** A host with fewer neighbours may evict another's link to get one. With no more, its links are protected. */
const neighboursMin = 2;
/** A link is replaced only by one that has more than this many times its sessions. */
const advantage = 1.25;
/** A link in use is kept at least this long, so that short-lived multicast trees do not rewire the mesh. */
const linkAgeMinMs = 120_000;
/** How long a neighbour's reported count of sessions stays valid. */
const remoteCountMs = 180_000;

/** Asks for a link, or to keep one. */
export interface LinkRequest {
  /** How many sessions' trees use the link, as far as the sender knows: its bounding degree. */
  sessions: number;
  /** How many other neighbours the sender has. */
  others: number;
  /** "company": the sender has too few neighbours. "bridge": the link would join two disconnected parts. */
  need?: "company" | "bridge";
}

export interface Neighbour extends LinkRequest {
  host: Host;
  since: number;
  heardAt: number;
}

/** Flooded along links to detect a split mesh. `root` is the least name among the busy hosts of one part. */
export interface Beacon {
  root: Host;
  at: number;
}

export class Mesh {
  readonly #degree: number;
  readonly #sessionsWith: (host: Host) => number;
  #neighbours: Neighbour[];

  constructor(degree: number, neighbours: readonly Neighbour[], sessionsWith: (host: Host) => number) {
    this.#degree = degree;
    this.#neighbours = neighbours.slice(0, degree);
    this.#sessionsWith = sessionsWith;
  }

  get neighbours(): readonly Neighbour[] {
    return this.#neighbours;
  }

  has(host: Host): boolean {
    return this.#neighbours.some((neighbour) => neighbour.host === host);
  }

  linkRequestFor(host: Host): LinkRequest {
    const others = this.#neighbours.length - Number(this.has(host));
    const isolated = this.#neighbours.length < Math.min(neighboursMin, this.#degree) && !this.has(host);
    return { sessions: this.#sessionsWith(host), others, ...(isolated && { need: "company" }) };
  }

  wouldAdmit(host: Host, request: LinkRequest, now: number): boolean {
    return this.has(host) || this.#neighbours.length < this.#degree || this.#victimOf(host, request, now) !== undefined;
  }

  /** Adds or renews a link if it is admitted, and returns the neighbour that was evicted for it, if any. */
  admit(host: Host, request: LinkRequest, now: number): Host | undefined {
    if (!this.wouldAdmit(host, request, now)) return undefined;
    const held = this.#neighbours.find((neighbour) => neighbour.host === host);
    const victim = held || this.#neighbours.length < this.#degree ? undefined : this.#victimOf(host, request, now);
    this.#neighbours = this.#neighbours.filter((neighbour) => neighbour !== held && neighbour !== victim);
    this.#neighbours.push({
      host,
      sessions: request.sessions,
      others: request.others,
      ...((request.need === "bridge" || held?.need === "bridge") && { need: "bridge" }),
      since: held?.since ?? now,
      heardAt: now,
    });
    return victim?.host;
  }

  drop(host: Host): void {
    this.#neighbours = this.#neighbours.filter((neighbour) => neighbour.host !== host);
  }

  /** The link to evict for a request, if any. A busier link never evicts a bridge, which would split the mesh again. */
  #victimOf(host: Host, request: LinkRequest, now: number): Neighbour | undefined {
    const useOf = (neighbour: Neighbour) =>
      Math.max(this.#sessionsWith(neighbour.host), now - neighbour.heardAt < remoteCountMs ? neighbour.sessions : 0);
    const vital = (neighbour: Neighbour) => neighbour.need === "bridge" || neighbour.others < neighboursMin;
    const [cheapest] = this.#neighbours.toSorted(
      (left, right) =>
        Number(vital(left)) - Number(vital(right)) || useOf(left) - useOf(right) || right.others - left.others,
    );
    if (!cheapest || request.need === "bridge") return cheapest;
    if (request.need === "company") return vital(cheapest) && request.others > 0 ? undefined : cheapest;
    const use = useOf(cheapest);
    const safe = vital(cheapest) || (use > 0 && now - cheapest.since < linkAgeMinMs);
    return !safe && Math.max(request.sessions, this.#sessionsWith(host)) > advantage * use ? cheapest : undefined;
  }
}
