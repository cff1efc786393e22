import { PartialAggregate } from "../../../core/folds/partial-aggregate.ts";
import type { QuerySet } from "../../../core/folds/query-set.ts";
import { addTally, emptyTally, type Parcel, type Tally } from "../../../core/protocol/data/parcel.ts";
import { earliestMs } from "../../../core/protocol/time.ts";
import { sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import { Ledger, type LedgerState } from "./ledger.ts";
import type { PaneStore } from "./pane-store.ts";
import { Panes } from "./panes.ts";

const checkpointKey = "checkpoint";
const logPrefix = "log/";

/** A cold start replays the logged parcels, and the panes hold them in memory, so these bound work and memory. */
const checkpointEvery = { parcels: 32, characters: 4 * 1024 * 1024 };

interface Checkpoint {
  ledger: LedgerState;
  tally: Tally;
  lost: number;
  finalThrough: number;
}

interface LoggedParcel {
  parcel: Parcel;
  at: number;
}

/**
 * The sum of all parcels so far: ledger, panes and tally. It is stored as a checkpoint and a log of the parcels since,
 * so that a parcel costs one row however many groups it has.
 */
export class AggregateStore {
  readonly ledger: Ledger;
  readonly tally: Tally;
  readonly panes: Panes;
  querySet: QuerySet;
  /** How many readings arrived for panes that had already been dropped. */
  lost: number;
  /** A window that ends by this time may have lost panes, and is never revised again. */
  finalThrough: number;
  readonly #records: Records;
  #logged = { parcels: 0, characters: 0 };

  constructor(records: Records, querySet: QuerySet, store: PaneStore) {
    const checkpoint = records.get<Checkpoint>(checkpointKey);
    this.#records = records;
    this.querySet = querySet;
    this.panes = new Panes(store);
    this.ledger = new Ledger(checkpoint?.ledger ?? []);
    this.tally = checkpoint?.tally ?? emptyTally();
    this.lost = checkpoint?.lost ?? 0;
    this.finalThrough = checkpoint?.finalThrough ?? earliestMs;
    for (const key of records.walk(under(logPrefix))) this.#add(records.get<LoggedParcel>(key)!);
  }

  get checkpointDue(): boolean {
    const { parcels, characters } = this.#logged;
    return parcels >= checkpointEvery.parcels || characters >= checkpointEvery.characters;
  }

  /** Applies a parcel whole and returns the panes that it changed, or refuses it whole. */
  apply(parcel: Parcel, now: number): Parcel["panes"] | undefined {
    const current = parcel.manifest.every(({ foldsVersion }) => foldsVersion === this.querySet.foldsVersion);
    if (!current || !this.ledger.admits(parcel.manifest)) return undefined;
    const logged: LoggedParcel = { parcel, at: now };
    this.#records.add(logPrefix + sortable(this.#logged.parcels), logged);
    return this.#add(logged);
  }

  /** Writes a checkpoint and empties the log. Drops the panes that are in no window ending after `expiredThrough`. */
  checkpoint(expiredThrough: number): void {
    this.panes.flush();
    this.finalThrough = Math.max(this.finalThrough, this.panes.expire(this.querySet, expiredThrough));
    const { tally, lost, finalThrough } = this;
    this.#records.put(checkpointKey, { ledger: this.ledger.state, tally, lost, finalThrough } satisfies Checkpoint);
    this.#records.deleteRange(under(logPrefix));
    this.#logged = { parcels: 0, characters: 0 };
  }

  /** Unless it only stops queries, this must follow a checkpoint: logged parcels were folded for the old queries. */
  changeQueries(querySet: QuerySet): void {
    this.panes.changeQueries(this.querySet, querySet);
    this.querySet = querySet;
  }

  #add({ parcel, at }: LoggedParcel): Parcel["panes"] {
    this.ledger.apply(parcel.manifest, at);
    addTally(this.tally, parcel.tally);
    this.#logged.parcels++;
    const lostByFold = new Map<string, number>();
    const changed = parcel.panes.filter(({ fold: id, start, partial }) => {
      this.#logged.characters += partial.length;
      // Leaves go on folding for a stopped query until their directory says that it has stopped.
      const fold = this.querySet.folds.get(id);
      if (!fold) return false;
      const final = start + fold.paneMs <= this.finalThrough;
      if (final) lostByFold.set(id, (lostByFold.get(id) ?? 0) + PartialAggregate.decode(partial).readingCount);
      else this.panes.add(fold, start, partial);
      return !final;
    });
    // All folds see the same readings, so a sum would count a reading once for each fold.
    this.lost += Math.max(0, ...lostByFold.values());
    return changed;
  }
}
