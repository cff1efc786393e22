import type { AttributeReader } from "../../../cluster/attributes/reader.ts";
import { succeeds } from "../../../cluster/errors.ts";
import type { Selection } from "../../../core/protocol/data/archive.ts";
import { countsChange, type Resolution, type SourceRecord } from "../../../core/protocol/data/sources.ts";
import type { RequestOf } from "../../../core/protocol/messages/messages.ts";
import { done, type Reply, unreachable } from "../../../core/protocol/messages/reply.ts";
import type { SourceRange } from "../../../core/protocol/messages/scanner.ts";
import { regions } from "../../../core/protocol/regions.ts";
import { bucketOf, slotOf } from "../../../core/tree/slots.ts";
import type { Port } from "../../../runtime/port.ts";
import type { HandoverSender } from "../handover/sender.ts";
import type { LeafStore } from "../log/leaf-store.ts";
import { DeletedReadings } from "./deleted-readings.ts";

interface Parts {
  readonly store: LeafStore;
  readonly sender: HandoverSender;
  owns(slot: number): boolean;
  /** Whether it owns the slot and is not handing it over. */
  serves(slot: number): boolean;
  /** Passes changes on to the leaves that own their slots. */
  transfer(changes: SourceRecord[]): void;
  attributes(version: Selection["attributes"], fields: string[]): AttributeReader | undefined;
}

/** Reads and changes a leaf's records of its sources, while their slots may be moving to other leaves. */
export class LeafSources {
  readonly #port: Port;
  readonly #parts: Parts;
  #forgetting: { key: string; reply: Promise<Reply> } | undefined;

  constructor(port: Port, parts: Parts) {
    this.#port = port;
    this.#parts = parts;
  }

  page(range: SourceRange) {
    const { store, owns } = this.#parts;
    return {
      ...done,
      ...store.sources.page(range, ({ slot }) => owns(slot)),
      overflowed: store.sources.pages.overflowed,
    };
  }

  count(changes: SourceRecord[]): void {
    const { store, serves, transfer } = this.#parts;
    const others = changes.filter(({ slot }) => !serves(slot));
    store.sources.append(changes.filter(({ slot }) => serves(slot)));
    if (others.length > 0) transfer(others);
  }

  forget(id: string) {
    const { store, sender } = this.#parts;
    // A handover may be copying the source's record to another leaf.
    if (sender.busy) return unreachable;
    store.checkpoint(this.#port.now());
    store.sources.forget(id);
    return done;
  }

  /** Removes the values that a deletion covers. That may outlast a call, so a repeat of the call waits for the first. */
  async forgetReadings({ id, directoryVersion, selection }: RequestOf<"cell", "forgetReadings">): Promise<Reply> {
    const key = `${id} ${directoryVersion}`;
    if (id === undefined || this.#forgetting?.key !== key) this.#forgetting = { key, reply: this.#forget(selection) };
    const reply = await this.#forgetting.reply;
    if (!reply.ok) this.#forgetting = undefined;
    return reply;
  }

  async #forget(selection: Selection): Promise<Reply> {
    const { store, sender, attributes } = this.#parts;
    const deleted = new DeletedReadings(selection);
    const reader = attributes(selection.attributes, deleted.tested);
    const tested = await succeeds(async () => {
      for (const { records } of store.sources.allPages("", () => true)) await deleted.test(records, reader);
    });
    if (!tested) return unreachable;
    store.sources.pages.countDeletion();
    let changes = false;
    for (const record of store.sources.all()) changes ||= deleted.removeFrom(record) !== record;
    if (!changes) return done;
    if (sender.busy) return unreachable;
    store.checkpoint(this.#port.now());
    store.sources.pages.compact(
      () => true,
      (record) => deleted.removeFrom(record),
    );
    return done;
  }

  get deletions(): number {
    return this.#parts.store.sources.pages.deletions;
  }

  /** Completes the records of these sources, unless readings have been deleted since they were scanned. */
  resolve(resolutions: Resolution[], deletions: number | undefined) {
    const { store, serves } = this.#parts;
    const mayServe = ({ id }: Resolution) => regions.some((region) => serves(slotOf(region, bucketOf(id))));
    const byId = new Map(resolutions.filter(mayServe).map((resolution) => [resolution.id, resolution]));
    if (deletions !== this.deletions || byId.size === 0) return done;
    store.checkpoint(this.#port.now());
    const changes = new Map<string, SourceRecord>();
    for (const { id, slot } of store.sources.pages.find(new Set(byId.keys()))) {
      const { values: earlier, through: resolves } = byId.get(id)!;
      if (serves(slot)) changes.set(`${slot} ${id}`, { ...countsChange(id, slot, {}), earlier, resolves });
    }
    store.sources.append([...changes.values()]);
    return done;
  }
}
