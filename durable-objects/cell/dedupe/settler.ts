import type { SettlingRound, Unsure } from "../../../core/protocol/data/archive.ts";
import type { SourceRecord } from "../../../core/protocol/data/sources.ts";
import { Finding } from "../../../core/protocol/messages/archive.ts";
import { Verdict } from "../../../core/protocol/messages/messages.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { LeafStore } from "../log/leaf-store.ts";
import type { LogEntry } from "../log/log.ts";
import { SourceCounts } from "../sources/source-counts.ts";
import { joinUnsure } from "./unsure-batches.ts";

const stateKey = "settling";
/** Longer than a request can take from reading the directory to taking its cut. */
const latelyMs = 120_000;

interface State {
  /** The latest round that has taken a cut here. */
  round: SettlingRound;
  /** That round has settled batches here, so its cut lacks the readings that were new. */
  spent: boolean;
  /** What has lately been settled as new, all of it at sequences up to `through`. */
  logged: { through: number; unsure: Unsure } | null;
  settledAt?: number;
}

export interface SettlingLeaf {
  /** The sequences up to this one have been applied for good. */
  stable(): number;
  watched(): boolean;
  /** Adds to sources' counts, at whichever leaves have their records now. */
  countSources(changes: SourceRecord[]): void;
  /** Called with each entry that settling logs. */
  logged(entry: LogEntry): void;
}

const verdictByFinding: Record<number, number> = {
  [Finding.new]: Verdict.accepted,
  [Finding.duplicate]: Verdict.duplicate,
  [Finding.held]: Verdict.unsure,
};

const compareRounds = (left: SettlingRound, right: SettlingRound) => left[0] - right[0] || left[1] - right[1];

/**
 * The leaf's side of settling. A round's verdicts hold only while no other round has logged readings that its cut
 * lacks, so each round fences the earlier ones at every leaf as it takes its cut.
 */
export class Settler {
  readonly #records: Records;
  readonly #store: LeafStore;
  readonly #leaf: SettlingLeaf;
  #stored: State | undefined;

  constructor(records: Records, store: LeafStore, leaf: SettlingLeaf) {
    this.#records = records;
    this.#store = store;
    this.#leaf = leaf;
  }

  /** What the readings up to `sequence` leave out: the unsure ones, and those that were settled as new after it. */
  unsureAfter(sequence: number): Unsure | null {
    const { logged } = this.#state;
    return joinUnsure(this.#store.unsure.summary, logged && logged.through > sequence ? logged.unsure : null);
  }

  settledLately(now: number): boolean {
    return now < (this.#state.settledAt ?? -never) + latelyMs;
  }

  /** Makes `round` the only one that may settle. False if a later one has begun. */
  begin(round: SettlingRound): boolean {
    const order = compareRounds(round, this.#state.round);
    if (order > 0) this.#save({ ...this.#state, round, spent: false });
    return order >= 0;
  }

  /**
   * Logs the batches, each row as a duplicate or as new, but for those that are held. False if the round may not. Never
   * awaits.
   */
  settle(round: SettlingRound, batches: { id: number; known: Uint8Array }[], now: number): boolean {
    const store = this.#store;
    if (!this.#isCurrent(round)) return false;
    const waiting = batches.filter(
      ({ id, known }) => store.unsure.has(id) && known.some((row) => row !== Finding.held),
    );
    if (waiting.length === 0) return true;
    if (this.#state.spent) return false;

    let { logged } = this.#state;
    if (logged && logged.through <= this.#leaf.stable()) logged = null;
    const counts = new SourceCounts();
    for (const { id, known } of waiting) {
      const { batch, ...origin } = store.unsure.take(id);
      if (known.length !== batch.count) throw new Error(`Unsure batch ${id} was settled with ${known.length} rows.`);
      const verdicts = known.map((finding) => verdictByFinding[finding]!);
      store.unsure.keep(id, origin, batch, verdicts);
      for (const [row, verdict] of verdicts.entries()) {
        if (verdict === Verdict.unsure) continue;
        counts.of(batch.source(row), origin.region)[verdict === Verdict.accepted ? "accepted" : "duplicate"]++;
      }
      const entry = store.appendSettled({ ...origin, batch, verdicts }, now, this.#leaf.watched() && !origin.forwarded);
      this.#leaf.logged(entry);
      if (!entry.span) continue;
      logged = { through: entry.through, unsure: joinUnsure(logged?.unsure ?? null, { span: entry.span, last: id })! };
    }
    store.unsure.summariseAgain();
    this.#leaf.countSources(counts.records);
    this.#save({ round, spent: true, logged, settledAt: now });
    return true;
  }

  #isCurrent(round: SettlingRound): boolean {
    return compareRounds(round, this.#state.round) === 0;
  }

  get #state(): State {
    this.#stored ??= this.#records.get<State>(stateKey) ?? { round: [0, 0], spent: true, logged: null };
    return this.#stored;
  }

  #save(state: State): void {
    this.#records.put(stateKey, state);
    this.#stored = state;
  }
}
