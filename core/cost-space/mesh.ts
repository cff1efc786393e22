/**
 * One host's end of a degree-bounded mesh. A link exists while both ends hold it. Each end counts only what it holds
 * itself, so no fault of a message can take it past its degree: at worst it holds half a link until the next probe.
 */
import type { Host } from "../protocol/regions.ts";

/** A host with no more neighbours than this may displace a link to get one, and is not displaced for a better one. */
const neighboursMin = 2;
/** A link gives way only to one that this many times as many sessions use. */
const advantage = 1.25;
/** A link in use is safe for this long, so that trees which come and go do not rewire the mesh each time. */
const linkAgeMinMs = 120_000;
/** The far end's count of sessions stands for this long. */
const remoteCountMs = 180_000;

/** Asks for a link, or to keep one. */
export interface LinkRequest {
  /** How many sessions' trees use the link, as far as the sender knows: its bounding degree. */
  sessions: number;
  /** How many other neighbours the sender has. */
  others: number;
  /** The sender is all but alone, or the link would join two parts of the mesh. */
  need?: "company" | "bridge";
}

export interface Neighbour extends LinkRequest {
  host: Host;
  since: number;
  heardAt: number;
}

/** The least name among the busy hosts of one part of the mesh. It travels only along links. */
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

  /** What to say to a host for a link with it. */
  linkRequestFor(host: Host): LinkRequest {
    const others = this.#neighbours.length - Number(this.has(host));
    const isolated = this.#neighbours.length < Math.min(neighboursMin, this.#degree) && !this.has(host);
    return { sessions: this.#sessionsWith(host), others, ...(isolated && { need: "company" }) };
  }

  wouldAdmit(host: Host, request: LinkRequest, now: number): boolean {
    return this.has(host) || this.#neighbours.length < this.#degree || this.#victimOf(host, request, now) !== undefined;
  }

  /** Holds or renews a link if it can, and returns the neighbour that had to go for it. */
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

  /** Adaptation never displaces a bridge, or it would cut again what was repaired. */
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
