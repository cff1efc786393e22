import type { Selection } from "../../../core/protocol/data/archive.ts";
import type { SourceRecord } from "../../../core/protocol/data/sources.ts";
import type { SourceRange } from "../../../core/protocol/messages/messages.ts";
import { done, unreachable } from "../../../core/protocol/messages/reply.ts";
import type { Port } from "../../../runtime/port.ts";
import type { HandoverSender } from "../handover/sender.ts";
import type { LeafStore } from "../log/leaf-store.ts";
import { blankingChanges } from "./deleted-readings.ts";

interface Parts {
  readonly store: LeafStore;
  readonly sender: HandoverSender;
  owns(slot: number): boolean;
  /** Whether it owns the slot and is not handing it over. */
  serves(slot: number): boolean;
  /** Passes changes on to the leaves that own their slots. */
  transfer(changes: SourceRecord[]): void;
}

/** Reads and changes a leaf's records of its sources, while their slots may be moving to other leaves. */
export class LeafSources {
  readonly #port: Port;
  readonly #parts: Parts;

  constructor(port: Port, parts: Parts) {
    this.#port = port;
    this.#parts = parts;
  }

  page(range: SourceRange) {
    const { store, owns } = this.#parts;
    return { ...done, ...store.sources.page(range, ({ slot }) => owns(slot)) };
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

  /** Removes the sources' last readings that a deletion covers. */
  forgetReadings(selection: Selection) {
    const { store, sender } = this.#parts;
    const changes = blankingChanges(store.sources.all(), selection);
    if (changes.length === 0) return done;
    if (sender.busy) return unreachable;
    store.checkpoint(this.#port.now());
    store.sources.append(changes);
    store.sources.pages.compact(() => true);
    return done;
  }
}
