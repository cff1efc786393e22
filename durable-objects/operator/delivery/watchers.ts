import { limits } from "../../../core/protocol/limits.ts";
import type { ReplyOf } from "../../../core/protocol/messages/messages.ts";
import { type WatchRequest, watchLeaseMs } from "../../../core/protocol/messages/operators.ts";
import { done } from "../../../core/protocol/messages/reply.ts";
import type { Watch } from "../../../core/protocol/metadata/directory.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const key = "watches";

type Lease = Watch & { stamp: number; until: number };

/** The gateways that an operator sends to. Each holds a lease, so a delayed request cannot subscribe one for good. */
export class Watchers {
  readonly #records: Records;
  #leases: Lease[];

  constructor(records: Records) {
    this.#records = records;
    this.#leases = records.get<Lease[]>(key) ?? [];
  }

  get all(): readonly Watch[] {
    return this.#leases;
  }

  get gateways(): string[] {
    return [...new Set(this.#leases.map(({ gateway }) => gateway))];
  }

  watched(topic: string): boolean {
    return this.#leases.some((lease) => lease.topic === topic);
  }

  change({ gateway, topic, stamp, wanted }: WatchRequest, now: number): ReplyOf<"operator", "watch"> {
    const known = this.#leases.find((lease) => lease.gateway === gateway && lease.topic === topic);
    if (known && known.stamp > stamp) return { ...done, fresh: false };
    const others = this.#leases.filter((lease) => lease !== known);
    if (wanted && others.length >= limits.watchesPerStreamMax)
      return { ok: false, code: "full", message: "The query has as many subscribers as it can serve." };
    this.#keep(wanted ? [...others, { gateway, topic, stamp, until: now + watchLeaseMs }] : others);
    return { ...done, fresh: !known };
  }

  /** Removes the leases that have expired, and returns when the last of the others will. */
  expire(now: number): number {
    const held = this.#leases.filter(({ until }) => until > now);
    if (held.length < this.#leases.length) this.#keep(held);
    return held.length === 0 ? never : Math.max(...held.map(({ until }) => until));
  }

  #keep(leases: Lease[]): void {
    this.#leases = leases;
    if (leases.length > 0) this.#records.put(key, leases);
    else this.#records.delete(key);
  }
}
