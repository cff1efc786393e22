import { hullOf, spanHolding, type TimeSpan } from "../../../core/archive/spans.ts";
import type { QuerySet } from "../../../core/folds/query-set.ts";
import { addTally, emptyTally, type Parcel, type Tally } from "../../../core/protocol/data/parcel.ts";
import { earliestMs } from "../../../core/protocol/time.ts";
import { rootId } from "../../../core/tree/tree.ts";
import { sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { StreamMarksState } from "../marks/stream-marks.ts";
import { StreamMarks } from "../marks/stream-marks.ts";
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
  /** Absent in an earlier release's. */
  marks?: StreamMarksState;
  finalThrough: number;
  /** Absent in an earlier release's, whose readings are all unarchived. */
  unarchived?: TimeSpan | null;
}

interface LoggedParcel {
  parcel: Parcel;
  at: number;
}

/**
 * The sum of all parcels so far: ledger, panes, tally and marks. It is stored as a checkpoint and a log of the parcels
 * since, so that a parcel costs one row however many groups it has.
 */
export class AggregateStore {
  readonly ledger: Ledger;
  readonly tally: Tally;
  readonly panes: Panes;
  querySet: QuerySet;
  readonly marks: StreamMarks;
  /** A window that ends by this time may have had its panes dropped. */
  finalThrough: number;
  /** The times of the readings that an earlier release accepted, which are in no archive. */
  unarchived: TimeSpan | null;
  readonly #records: Records;
  #logged = { parcels: 0, characters: 0 };

  constructor(records: Records, querySet: QuerySet, store: PaneStore) {
    const checkpoint = records.get<Checkpoint>(checkpointKey);
    this.#records = records;
    this.querySet = querySet;
    this.panes = new Panes(store);
    this.ledger = new Ledger(checkpoint?.ledger ?? []);
    this.tally = checkpoint?.tally ?? emptyTally();
    this.marks = new StreamMarks(records, checkpoint?.marks);
    if (checkpoint && !checkpoint.marks) {
      // Leaves that have retired are in no ledger.
      this.marks.addUnmarked(rootId, 0, spanHolding(this.tally), this.tally.newest);
      for (const [leaf, { through, heardAt }] of checkpoint.ledger)
        this.marks.addUnmarked(leaf, through, spanHolding(this.tally), heardAt);
    }
    this.finalThrough = checkpoint?.finalThrough ?? earliestMs;
    this.unarchived = checkpoint?.unarchived === undefined ? spanHolding(this.tally) : checkpoint.unarchived;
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

  /**
   * Writes the panes and a checkpoint, and empties the log. `expire` may drop panes in between, and returns the marks.
   */
  checkpoint(expire: () => StreamMarksState): void {
    this.panes.flush();
    const marks = expire();
    const { tally, finalThrough, unarchived } = this;
    const checkpoint: Checkpoint = { ledger: this.ledger.state, tally, marks, finalThrough, unarchived };
    this.#records.put(checkpointKey, checkpoint);
    this.#records.deleteRange(under(logPrefix));
    this.#logged = { parcels: 0, characters: 0 };
  }

  /** Unless it only stops queries, this must follow a checkpoint: logged parcels were folded for the old queries. */
  changeQueries(querySet: QuerySet): void {
    this.panes.changeQueries(this.querySet, querySet);
    this.querySet = querySet;
  }

  #addMarks({ parcel, at }: LoggedParcel): void {
    for (const { leaf, after, through, marks } of parcel.manifest) {
      if (!marks && through > after) this.marks.addUnmarked(leaf, through, spanHolding(parcel.tally), at);
      for (const suspicion of marks ? this.marks.add(leaf, through, marks, at) : [])
        this.marks.suspected[suspicion] = this.ledger.appliedSequences;
    }
  }

  #add({ parcel, at }: LoggedParcel): Parcel["panes"] {
    this.ledger.apply(parcel.manifest, at);
    this.#addMarks({ parcel, at });
    addTally(this.tally, parcel.tally);
    this.#logged.parcels++;
    if (parcel.manifest.some(({ archived, after, through }) => !archived && through > after))
      this.unarchived = hullOf([this.unarchived, spanHolding(parcel.tally)]);
    return parcel.panes.filter(({ fold: id, start, partial }) => {
      this.#logged.characters += partial.length;
      // Leaves go on folding for a stopped query until their directory says that it has stopped.
      const fold = this.querySet.folds.get(id);
      if (fold) this.panes.add(fold, start, partial);
      return fold !== undefined;
    });
  }
}
