import { amendDirectory, type DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { allTime, hullOf, type Spans, spanHolding, union, within, without } from "../../../core/archive/spans.ts";
import { timesChanged } from "../../../core/attributes/changes.ts";
import type { Parcel } from "../../../core/protocol/data/parcel.ts";
import type { Probe, TablePart, UploadProgress } from "../../../core/protocol/messages/attributes.ts";
import { done, type Reply } from "../../../core/protocol/messages/reply.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import { randomId } from "../../../runtime/calls.ts";
import type { Port } from "../../../runtime/port.ts";
import { Pump } from "../../../runtime/pump.ts";
import { sortable } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";
import type { Archive } from "../archive/archive.ts";
import type { AggregateStore } from "../panes/aggregate-store.ts";
import { ConcernedTimes } from "./concerned-times.ts";
import { Draft, type Summary } from "./draft.ts";
import { Pages } from "./pages.ts";
import { AttributeReads } from "./reads.ts";

const stateKey = "attributes/state";
const replacedKey = (version: number) => `attributes/replaced/${sortable(version)}`;
/** A draft whose request has been silent for this long is discarded. */
const leaseMs = 15_000;
/** It is shorter than the caller's first deadline. */
const stableWaitMs = 2000;
const outcomesKept = 16;
/** Past this much, replaced versions are dropped before their time, and a scan that still reads one fails. */
const replacedBytesMax = 1024 * 1024 * 1024;

interface State extends Summary {
  /** The latest `nowMs` of any draft that was committed, so that no slow clock takes a change for one yet to come. */
  changedAt: number;
  /** Of the last requests that made a version, for a repeat of the call that committed it. */
  outcomes: [id: string, changed: number][];
  /** The first version that is still kept, and the size of what only those before `version` need. */
  oldest: number;
  replacedBytes: number;
  /** There may be pages of a draft. */
  drafting: boolean;
}

/** The pages that a version was the last to have. Scans may go on reading it for a while. */
interface Replaced {
  pages: number[];
  bytes: number;
  keptUntil: number;
}

interface Host extends DirectoryHolder {
  readonly engine: { readonly aggregates: Pick<AggregateStore, "tally" | "querySet"> };
  readonly archive: Pick<Archive, "summary">;
  whenStable(withinMs: number): Promise<boolean>;
  pump(): void;
}

/**
 * A stream's attributes, in the rendezvous's replicated store. One request at a time drafts the next version. That is
 * committed here, and takes effect when the directory names it, which it does only once every standby has it.
 */
export class AttributeTable {
  readonly reads: AttributeReads;
  readonly #port: Port;
  readonly #records: Records;
  readonly #host: Host;
  readonly #pages: Pages;
  readonly #announcing: Pump;
  #state: State;
  #draft: Draft | undefined;
  #leasedUntil = 0;
  #concerned: ConcernedTimes | undefined;
  /** Caches the record of the version `oldest`. */
  #oldest: Replaced | undefined;

  constructor(port: Port, records: Records, host: Host) {
    this.#port = port;
    this.#records = records;
    this.#host = host;
    this.#pages = new Pages(records);
    this.reads = new AttributeReads(port, this.#pages);
    const empty = { version: 0, fields: [], sources: 0, nextPage: 0 };
    const unused = { ...empty, changedAt: 0, outcomes: [], oldest: 1, replacedBytes: 0, drafting: false };
    this.#state = records.get<State>(stateKey) ?? unused;
    this.#announcing = new Pump(port, { dueAt: () => (this.#isAnnounced ? never : 0), send: () => this.#announce() });
  }

  async change(part: TablePart): Promise<Reply<UploadProgress>> {
    // Each step waits for the standbys to have the last, so that results never queue behind a whole table.
    const isPaced = this.#draft?.id !== part.id || (await this.#host.whenStable(stableWaitMs));
    const progress = isPaced ? this.#step(part) : this.#offsetOf(part);
    if (progress.state === "applied") await this.#announcing.runUntil(() => this.#isAnnounced);
    this.#host.pump();
    const waits = progress.state === "applied" && !this.#isAnnounced;
    return waits ? { ...done, state: "partial", offset: part.offset } : { ...done, ...progress };
  }

  /** Must be called with each parcel that is applied. */
  parcelApplied({ tally }: Parcel): void {
    this.#concerned?.parcelApplied(spanHolding(tally));
  }

  /** Holds the times of all the applied readings of the sources that a version changes. */
  timesConcerned(version: number): Spans {
    const known = this.#concerned?.version === version ? this.#concerned.spans : undefined;
    return known ?? [allTime];
  }

  keeps(version: number): boolean {
    return this.#pages.index(version) !== undefined;
  }

  /** Does what is due, and returns when to look again. */
  pump(): number {
    const now = this.#port.now();
    if (this.#state.drafting && now >= this.#leasedUntil) this.#discardDraft();
    while (this.#dropAt <= now) this.#dropOldest();
    if (this.#announcing.ready) this.#port.background(this.#announcing.run());
    const leaseEndsAt = this.#state.drafting ? this.#leasedUntil : never;
    return Math.min(leaseEndsAt, this.#dropAt, this.#announcing.checkAt(this.#host.tuning.epochMs));
  }

  get #isAnnounced(): boolean {
    return (this.#host.directory.attributes?.version ?? 0) >= this.#state.version;
  }

  #step(part: TablePart): UploadProgress {
    const now = this.#port.now();
    const outcome = this.#state.outcomes.find(([id]) => id === part.id);
    if (outcome) return { state: "applied", changed: outcome[1] };
    const isFree = this.#isAnnounced && (!this.#draft || now >= this.#leasedUntil);
    if (isFree && this.#draft?.id !== part.id && part.offset === 0) {
      this.#discardDraft();
      this.#draft = new Draft(this.#pages, this.#state, part, Math.max(now, part.madeAt, this.#state.changedAt));
    }
    const draft = this.#draft;
    if (draft?.id !== part.id) return this.#offsetOf(part);
    this.#leasedUntil = now + leaseMs;
    if (draft.offset === part.offset) draft.apply(part);
    const { refusal, changed } = draft;
    if (changed > 0 && !this.#state.drafting) {
      this.#state.drafting = true;
      this.#save();
    }

    if (!refusal && draft.offset < part.total) return this.#offsetOf(part);
    const probe = !refusal && changed > 0 && this.#probeFor(draft, part);
    if (probe) return { state: "probing", probe };
    if (refusal || changed === 0) this.#discardDraft();
    else this.#commit(draft);
    return refusal ? { state: "refused", message: refusal } : { state: "applied", changed };
  }

  /** What must be found out before a finished draft is committed, if anything. */
  #probeFor({ summary, changed, changedSources: sources }: Draft, { probed }: TablePart): Probe | undefined {
    const concerned = this.#concerned;
    if (concerned?.version === summary.version) {
      if (probed?.id !== concerned.probe.id) return concerned.probe;
      concerned.scanEnded(probed.spans);
      return undefined;
    }
    const { tally, querySet } = this.#host.engine.aggregates;
    const taken = spanHolding(tally);
    const plans = [...querySet.paneSets.values()].map(({ queries }) => queries[0]!.plan);
    const revised = hullOf(plans.flatMap((plan) => timesChanged(plan, this.#state, summary)));
    const [span] = taken && revised ? within([revised], taken) : [];
    if (!span || sources.length < changed) return undefined;
    // A query may be added meanwhile, whose times are not those of the probe.
    const unprobed = without([allTime], span);
    const unstored = { from: earliestMs, to: this.#host.archive.summary(tally.oldest).from ?? earliestMs };
    const probe = { id: randomId(this.#port), sources, span };
    this.#concerned = new ConcernedTimes(summary.version, probe, union(unprobed, [unstored]));
    return probe;
  }

  #offsetOf({ id }: TablePart): UploadProgress {
    return { state: "partial", offset: this.#draft?.id === id ? this.#draft.offset : 0 };
  }

  #commit({ id, summary, index, replaced, changed, nowMs }: Draft): void {
    const before = this.#state;
    const bytes = replaced.reduce((sum, entry) => sum + entry[2], this.#pages.sizeOfIndex(before.version));
    const keptUntil = this.#port.now() + this.#port.tunables.graceMs;
    const record: Replaced = { pages: replaced.map((entry) => entry[1]), bytes, keptUntil };
    if (before.version > 0) this.#records.add(replacedKey(before.version), record);
    this.#pages.putIndex(summary.version, index);
    this.#state = {
      ...summary,
      changedAt: nowMs,
      outcomes: [[id, changed], ...before.outcomes.slice(0, outcomesKept - 1)],
      oldest: before.oldest,
      replacedBytes: before.replacedBytes + bytes,
      drafting: false,
    };
    this.#draft = undefined;
    this.#save();
  }

  #discardDraft(): void {
    this.#draft = undefined;
    this.#concerned = undefined;
    if (!this.#state.drafting) return;
    this.#pages.deleteFrom(this.#state.nextPage);
    this.#state.drafting = false;
    this.#save();
  }

  /** The new `foldsVersion` has the rendezvous refuse whatever was folded under the version before. */
  async #announce(): Promise<boolean> {
    const fields = this.#state.fields.map(({ holders: _, ...field }) => field);
    const attributes = { version: this.#state.version, fields };
    if (!(await this.#host.whenStable(stableWaitMs))) return false;
    return amendDirectory(this.#port, this.#host, (current) => {
      if ((current.attributes?.version ?? 0) >= attributes.version) return current;
      const version = current.version + 1;
      return { ...current, attributes, version, configVersion: version, foldsVersion: version };
    });
  }

  /** The version that the directory names is never dropped. */
  get #dropAt(): number {
    const { oldest, version, replacedBytes } = this.#state;
    if (oldest >= Math.min(version, this.#host.directory.attributes?.version ?? 0)) return never;
    this.#oldest ??= this.#records.get<Replaced>(replacedKey(oldest))!;
    return replacedBytes > replacedBytesMax ? 0 : this.#oldest.keptUntil;
  }

  #dropOldest(): void {
    const state = this.#state;
    for (const id of this.#oldest!.pages) this.#pages.delete(id);
    this.#pages.deleteIndex(state.oldest);
    this.#records.delete(replacedKey(state.oldest++));
    state.replacedBytes -= this.#oldest!.bytes;
    this.#oldest = undefined;
    this.#save();
  }

  #save(): void {
    this.#records.put(stateKey, this.#state);
  }
}
