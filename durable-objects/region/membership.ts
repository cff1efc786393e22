import type { HostSite, NetworkMap } from "../../core/cost-space/network-map.ts";
import type { HostProfile, Sighting } from "../../core/protocol/messages/region.ts";
import type { Host } from "../../core/protocol/regions.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { checkpointMs, hostsMax, probeMs, reportTtlMs, rumoursMax } from "./limits.ts";

const key = "roster";
/** A silent host is kept this long, so that an old rumour cannot bring it back. A seed host is kept for ever. */
const forgetMs = 3_600_000;
/** How many times a host's arrival or departure is gossiped ahead of other rumours. */
const newsRepeats = 6;
/** A change of load that is worth a write. */
const loadStep = 0.1;

/** Gossip membership: the other hosts of the seed map, overlaid with the latest sighting of each host. */
export class Membership {
  readonly #own: Host;
  readonly #seed: NetworkMap;
  readonly #seeded: Map<Host, HostSite>;
  readonly #records: Records;
  readonly #sightings = new Map<Host, Sighting>();
  /** For each host that has lately arrived or left, how many more times to gossip that first. */
  readonly #news = new Map<Host, number>();
  #hosts: Host[] | undefined;
  #savedAt: number;
  #unsaved: "nothing" | "drift" | "news" = "nothing";

  constructor(own: Host, seed: NetworkMap, records: Records) {
    this.#own = own;
    this.#seed = seed;
    this.#seeded = new Map(seed.hosts.map((site) => [site.location, site]));
    this.#records = records;
    const stored = records.get<{ at: number; sightings: Sighting[] }>(key);
    this.#savedAt = stored?.at ?? 0;
    for (const { location: host, coordinate } of seed.hosts)
      if (host !== own) this.#sightings.set(host, { host, coordinate, load: 0, at: 0 });
    for (const sighting of stored?.sightings ?? []) this.#sightings.set(sighting.host, sighting);
  }

  /** Includes silent hosts. */
  get hosts(): readonly Host[] {
    this.#hosts ??= [...this.#sightings.keys()];
    return this.#hosts;
  }

  of(host: Host): Sighting | undefined {
    return this.#sightings.get(host);
  }

  /** Direct contact overrides any rumour, whatever the clocks say. */
  recordContact(profile: HostProfile, now: number): void {
    this.#put({ ...profile, at: Math.max(now, (this.of(profile.host)?.at ?? 0) + 1) });
  }

  recordRumour(rumour: Sighting, now: number): void {
    if (rumour.at > (this.of(rumour.host)?.at ?? now - forgetMs)) this.#put(rumour);
  }

  /** Any sighting after `since` overrides this. */
  markSilent(host: Host, since: number): void {
    const known = this.of(host);
    if (known) this.#put({ ...known, silent: true, at: Math.max(since, known.at + 1) });
  }

  /** Recent arrivals and departures, then consecutive other sightings from a random start. */
  rumoursFor(recipient: Host, random: () => number): Sighting[] {
    const { hosts } = this;
    const count = this.#rumourCount;
    const chosen = new Set<Host>();
    for (const [host, left] of this.#news) {
      if (chosen.size >= 0.75 * count) break;
      if (host === recipient) continue;
      chosen.add(host);
      if (left > 1) this.#news.set(host, left - 1);
      else this.#news.delete(host);
    }
    const start = Math.floor(random() * hosts.length);
    for (let step = 0; step < hosts.length && chosen.size < count; step++) {
      const host = hosts[(start + step) % hosts.length]!;
      if (host !== recipient && this.of(host)!.at > 0) chosen.add(host);
    }
    return [...chosen].map((host) => this.of(host)!);
  }

  networkMap(own: HostProfile, now: number): NetworkMap {
    const loadedSince = now - reportTtlMs - this.#spreadMs;
    const siteOf = ({ host, coordinate, roundTripsMs }: HostProfile, load: number): HostSite => {
      const figures = { ...this.#seeded.get(host)?.roundTripsMs };
      // A measurement by either end of a link replaces the seed's figure at both ends.
      for (const other in figures)
        figures[other] = (other === own.host ? own : this.of(other))?.roundTripsMs?.[host] ?? figures[other]!;
      return { location: host, coordinate, roundTripsMs: Object.assign(figures, roundTripsMs), load };
    };
    const hosts = [siteOf(own, own.load)];
    for (const sighting of this.#sightings.values())
      if (!sighting.silent) hosts.push(siteOf(sighting, sighting.at > loadedSince ? sighting.load : 0));
    // Keep the seed's order, so that every region breaks ties the same way.
    const live = this.#seed.hosts.filter(({ location }) => !this.of(location)?.silent);
    const ownIndex = live.findIndex(({ location }) => location === this.#own);
    if (ownIndex > 0) hosts.splice(ownIndex, 0, hosts.shift()!);
    return { hosts, clients: this.#seed.clients };
  }

  /** Returns whether it wrote. The more hosts there are to write, the longer news waits. */
  saveIfDue(now: number, last: boolean): boolean {
    const waitMs = this.#unsaved === "news" ? Math.min(checkpointMs, 200 * this.#sightings.size) : checkpointMs;
    if (this.#unsaved === "nothing" || (!last && now < this.#savedAt + waitMs)) return false;
    for (const { host, silent, at } of this.#sightings.values()) if (silent && at < now - forgetMs) this.#forget(host);
    this.#records.put(key, { at: now, sightings: [...this.#sightings.values()].filter(({ at }) => at > 0) });
    this.#savedAt = now;
    this.#unsaved = "nothing";
    return true;
  }

  get #rumourCount(): number {
    return Math.min(rumoursMax, Math.ceil(this.#sightings.size / 16));
  }

  /** About how long gossip takes to bring a sighting to every host. */
  get #spreadMs(): number {
    const { size } = this.#sightings;
    return (probeMs * size * Math.log2(size + 1)) / (this.#rumourCount + 1);
  }

  #put(sighting: Sighting): void {
    const { host } = sighting;
    const known = this.of(host);
    if (host === this.#own || (!known && !this.#makeRoom())) return;
    this.#sightings.set(host, sighting);
    if (!known) this.#hosts = undefined;
    const arrivedOrLeft = !known || known.silent !== sighting.silent;
    if (arrivedOrLeft) this.#news.set(host, newsRepeats);
    if (arrivedOrLeft || Math.abs(known.load - sighting.load) >= loadStep) this.#unsaved = "news";
    else if (this.#unsaved === "nothing") this.#unsaved = "drift";
  }

  #makeRoom(): boolean {
    if (this.#sightings.size < hostsMax) return true;
    for (const { host, silent } of this.#sightings.values()) if (silent && this.#forget(host)) break;
    return this.#sightings.size < hostsMax;
  }

  #forget(host: Host): boolean {
    if (this.#seeded.has(host)) return false;
    this.#hosts = undefined;
    this.#news.delete(host);
    return this.#sightings.delete(host);
  }
}
