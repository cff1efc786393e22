import { DirectoryFollower } from "../../cluster/directory/follower.ts";
import { Placer } from "../../cluster/placement/placer.ts";
import { weights } from "../../core/adaptation/migration.ts";
import { append } from "../../core/lists.ts";
import { partitionOf } from "../../core/matching/partition/partitions.ts";
import { batchOf } from "../../core/multicast/shares.ts";
import { limits } from "../../core/protocol/limits.ts";
import type {
  Audience,
  FilterRegistration,
  ItemPick,
  MatchRequest,
  ReadingsItem,
} from "../../core/protocol/messages/delivery.ts";
import type { ReplyOf } from "../../core/protocol/messages/messages.ts";
import { done, gone } from "../../core/protocol/messages/reply.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { Port } from "../../runtime/port.ts";
import type { Records } from "../../runtime/storage/records.ts";
import { FilterRegistry } from "./filter-registry.ts";
import { MulticastBatcher } from "./multicast-batcher.ts";
import { PartitionScaler } from "./partition-scaler.ts";

/** A matcher that has a directory. It stores no readings: a leaf resends whatever a gateway missed. */
export class ActiveMatcher extends DirectoryFollower {
  readonly placer: Placer;
  readonly filters: FilterRegistry;
  readonly scaler: PartitionScaler;
  readonly #batcher: MulticastBatcher;

  constructor(port: Port, records: Records, directory: Directory) {
    super(port, records, directory);
    this.placer = new Placer(port, this);
    this.filters = new FilterRegistry(port, records, this);
    this.scaler = new PartitionScaler(port, records, this, this.filters);
    this.#batcher = new MulticastBatcher(port, this.placer);
  }

  get replaced(): boolean {
    return partitionOf(this.directory.matching.space, this.id) === undefined;
  }

  protected override directoryChanged(): void {
    if (this.replaced) this.port.wakeBy(this.port.now());
  }

  alarm(): void {
    this.port.wakeBy(this.scaler.tick());
  }

  register(registration: FilterRegistration): ReplyOf<"matcher", "register"> {
    const grows = registration.removed !== "others" && registration.added.length > 0;
    if (grows && this.filters.index.size >= limits.filtersPerPartitionMax) {
      const message = `Stream ${this.directory.stream} already has ${limits.filtersPerPartitionMax} filters that overlap this one.`;
      return { ok: false, code: "full", message };
    }
    const lacking = !this.filters.apply(registration);
    this.scaler.scaleUpIfNeeded();
    return { ...done, lacking };
  }

  async match({ items, audience, again, budgetMs }: MatchRequest): Promise<ReplyOf<"matcher", "match">> {
    const port = this.port;
    const endsAt = port.now() + budgetMs;
    const addressed = memberOf(audience);
    if (this.filters.awaited(addressed).length > 0) {
      await Promise.race([this.filters.collect(addressed), port.sleep(budgetMs / 2)]);
      if (this.replaced) return gone;
    }
    // A gateway whose filters have not arrived may want any of these readings, so it is reported as missed.
    const unknown = this.filters.awaited(addressed);

    const wanted = new Map<string, ItemPick[]>();
    for (const [index, item] of items.entries()) {
      for (const [gateway, rows] of this.filters.index.match(batchOf(item))) {
        if (addressed(gateway)) append(wanted, gateway, rows.length === item.rows.length ? [index] : [index, rows]);
      }
    }
    if (!again) this.#recordLoad(items, wanted);
    const missed = await this.#batcher.send(items, wanted, JSON.stringify(audience), endsAt);
    return { ...done, missed: [...unknown, ...missed] };
  }

  #recordLoad(items: ReadingsItem[], wanted: Map<string, ItemPick[]>): void {
    const now = this.port.now();
    const readingsIn = ([index, rows]: ItemPick) => (rows ?? items[index]!.rows).length;
    const unitsOf = (picks: ItemPick[]) =>
      weights.call + weights.reading * picks.reduce((sum, pick) => sum + readingsIn(pick), 0);
    this.placer.inflow.add(now, hostIn(items[0]!.origin)!, unitsOf(items.map((_, index) => [index])));
    for (const [gateway, picks] of wanted) this.placer.outflow.add(now, hostIn(gateway)!, unitsOf(picks));
    this.scaler.record(items.map(batchOf));
  }
}

function memberOf(audience: Audience): (gateway: string) => boolean {
  const named = new Set("only" in audience ? audience.only : audience.except);
  return "only" in audience ? (gateway) => named.has(gateway) : (gateway) => !named.has(gateway);
}
