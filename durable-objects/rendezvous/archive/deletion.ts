import { askLeaves } from "../../../cluster/directory/client.ts";
import { amendDirectory } from "../../../cluster/directory/editor.ts";
import { Failure } from "../../../cluster/errors.ts";
import { forgetReadings } from "../../../control/streams/sources.ts";
import type { Cut, Segment, Selection } from "../../../core/protocol/data/archive.ts";
import type { Rewritten } from "../../../core/protocol/messages/scanner.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { ArchiveStore } from "./archive-store.ts";
import { rowOf } from "./file-index.ts";
import type { Files } from "./files.ts";
import type { ArchiveHost } from "./host.ts";
import { type IndexedFile, mayHoldSources } from "./indexed-file.ts";
import type { Job } from "./lane.ts";
import type { BatchIds, Settling } from "./settling.ts";

const stateKey = "deletions";
const requestKey = (id: string) => `selection/${encodeURIComponent(id)}`;
const waitingMax = 16;
const outcomesKept = 64;
/** A deletion gives up after this many failures in a row, since other work waits for it. */
const attemptsMax = 6;
const filesPerStep = 256;
const leafAway = "A part of the stream that may hold such readings cannot be reached.";

type Phase =
  | { name: "starting" }
  | { name: "settling"; unsure: BatchIds }
  /** `cut` has all that was acknowledged before the request. */
  | { name: "archiving"; cut: Cut }
  /** Files up to `serial` are visited in the order of their rows. `after` is the last that has been. */
  | { name: "rewriting"; serial: number; after: string }
  | { name: "raising" };

/** A deletion that has ended. With `error`, it did not delete all that it should. */
export interface Outcome {
  id: string;
  deleted: number;
  error?: string;
}

interface Request extends Outcome {
  phase: Phase;
  /** Just past the newest reading that it has deleted. */
  deletedBefore: number;
  /** The directory version of its first cut. */
  cutAt?: number;
  failures: number;
}

/** Deletes readings, for one request after another. */
export class Deletion implements Job {
  readonly name = "deletion";
  readonly #port: Port;
  readonly #store: ArchiveStore;
  readonly #host: ArchiveHost;
  readonly #files: Files;
  readonly #settling: Settling;
  readonly #state: { waiting: Request[]; ended: Outcome[] };

  constructor(port: Port, store: ArchiveStore, host: ArchiveHost, files: Files, settling: Settling) {
    this.#port = port;
    this.#store = store;
    this.#host = host;
    this.#files = files;
    this.#settling = settling;
    this.#state = store.get(stateKey) ?? { waiting: [], ended: [] };
  }

  /** Meanwhile no other job may replace a file, or it could move readings to one that is not visited. */
  get isRewriting(): boolean {
    return this.#state.waiting[0]?.phase.name === "rewriting";
  }

  /** Does nothing if the id is known. False if too many are waiting. */
  request(id: string, selection: Selection): boolean {
    const { waiting } = this.#state;
    if (this.outcomeOf(id) || waiting.some((request) => request.id === id)) return true;
    if (waiting.length === waitingMax) return false;
    waiting.push({ id, deleted: 0, phase: { name: "starting" }, deletedBefore: earliestMs, failures: 0 });
    this.#store.put(requestKey(id), selection);
    this.#save();
    return true;
  }

  outcomeOf(id: string): Outcome | undefined {
    return this.#state.ended.find((outcome) => outcome.id === id);
  }

  deletedSoFar(id: string): number {
    return (this.outcomeOf(id) ?? this.#state.waiting.find((request) => request.id === id))?.deleted ?? 0;
  }

  dueAt(): number {
    return this.#state.waiting.length > 0 ? 0 : never;
  }

  async step(): Promise<boolean> {
    const request = this.#state.waiting[0]!;
    try {
      await this.#advance(request);
      request.failures = 0;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      // Once readings are gone, the floor has to rise however long that takes.
      if (request.phase.name === "raising" || (error.status !== 400 && ++request.failures < attemptsMax)) {
        this.#save();
        throw error;
      }
      this.#giveUp(request, error.message);
    }
    this.#save();
    return true;
  }

  /** Each phase stores its result in the commit of its last change. */
  async #advance(request: Request): Promise<void> {
    const { phase } = request;
    switch (phase.name) {
      case "starting":
      case "settling":
        return this.#takeCut(request);
      case "archiving":
        await this.#archiveLogs(phase.cut);
        // A leaf that has been deposed since may pass on readings that are in no cut.
        if (this.#failedOverSince(request)) return this.#giveUp(request, leafAway);
        request.phase = { name: "rewriting", serial: this.#files.index.serial, after: "" };
        return;
      case "rewriting":
        return this.#rewriteNext(request, phase);
      case "raising":
        if (request.deleted > 0) await this.#raiseFloor(request.deletedBefore);
        if (request.deleted > 0 || !request.error) await this.#forgetAtLeaves(request);
        return this.#end(request);
    }
  }

  /** An unsure reading that was left would be settled as new afterwards, and so come back. */
  async #takeCut(request: Request): Promise<void> {
    const { phase } = request;
    if (phase.name === "settling" && !this.#settling.hasSettled(phase.unsure)) {
      this.#settling.want(phase.unsure);
      if (!(await this.#settling.step())) throw new Failure(503, "unavailable", leafAway);
      return;
    }
    const { cut, unsure, away, directoryVersion } = await this.#settling.beginRound();
    request.cutAt ??= directoryVersion;
    if (away.length > 0) return this.#giveUp(request, leafAway);
    const ids = Object.fromEntries(Object.entries(unsure).map(([leaf, { last }]) => [leaf, last]));
    request.phase = this.#mustSettle(phase, ids) ? { name: "settling", unsure: ids } : { name: "archiving", cut };
  }

  #failedOverSince({ cutAt = 0 }: Request): boolean {
    return (this.#host.directory.tree.takenOverAt ?? 0) > cutAt;
  }

  /** What becomes unsure after the first cut was sent after the deletion began, and may stay. */
  #mustSettle({ name }: Phase, unsure: BatchIds): boolean {
    return name === "starting" && Object.keys(unsure).length > 0;
  }

  /** A deposed leaf is not asked: once it is back it archives its log unasked, in order to retire. */
  async #archiveLogs(cut: Cut): Promise<void> {
    const { ranges } = this.#files;
    const behind = new Set(ranges.beyond(cut).logs.map(({ leaf }) => leaf));
    const { directory } = this.#host;
    await askLeaves(this.#port, directory, "configure", { directory, drain: "archived" }, ({ id }) => behind.has(id));
    if (ranges.beyond(cut).logs.length > 0) throw new Failure(503, "unavailable", leafAway);
  }

  async #rewriteNext(request: Request, phase: Extract<Phase, { name: "rewriting" }>): Promise<void> {
    const selection = this.#store.get<Selection>(requestKey(request.id))!;
    let passed = 0;
    for (const file of this.#files.index.overlapping(selection.span, phase.after)) {
      const visits = file.serial <= phase.serial && mayHoldSources(file.segment, selection.sources);
      if (visits) this.#commit(request, file, await this.#without(file, selection));
      phase.after = rowOf(file.segment);
      if (visits || ++passed === filesPerStep) return this.#save();
    }
    request.phase = { name: "raising" };
  }

  /** A file that is picked whole is not read. That is also the way to be rid of a damaged one. */
  async #without(file: IndexedFile, selection: Selection): Promise<Rewritten> {
    if (!picksAll(selection, file.segment)) return this.#files.rewrite([file], selection);
    return { segments: [], removed: file.segment.readings, spans: [file.segment.span] };
  }

  #commit(request: Request, file: IndexedFile, { segments, removed, spans }: Rewritten): void {
    if (!segments) return;
    this.#files.replace([file], segments);
    this.#host.readingsDeleted(spans);
    request.deleted += removed;
    request.deletedBefore = Math.max(request.deletedBefore, ...spans.map(({ to }) => to));
  }

  /** Leaves still know the deleted readings, and would take one that is sent again for a duplicate. */
  async #raiseFloor(deletedBefore: number): Promise<void> {
    const raised = await amendDirectory(this.#port, this.#host, (current) => {
      const version = current.version + 1;
      const isHigher = deletedBefore > (current.deletedBefore ?? earliestMs);
      return isHigher ? { ...current, deletedBefore, version, configVersion: version } : current;
    });
    if (!raised) throw new Failure(503, "unavailable", "The stream's directory cannot be reached.");
    const { directory } = this.#host;
    await askLeaves(this.#port, directory, "configure", { directory });
  }

  /** The records of sources hold values of readings too. */
  #forgetAtLeaves({ id }: Request): Promise<void> {
    const { directory } = this.#host;
    const selection = this.#store.get<Selection>(requestKey(id))!;
    // Replaced attributes are not kept for ever. Without the condition more is forgotten, and found again by a scan.
    const isTestable = this.#host.keepsAttributes(selection.attributes?.version ?? 0);
    return forgetReadings(this.#port, directory, id, isTestable ? selection : { ...selection, where: undefined });
  }

  #giveUp(request: Request, error: string): void {
    request.error = error;
    request.phase = { name: "raising" };
  }

  #end({ id, deleted, error }: Request): void {
    const state = this.#state;
    state.waiting.shift();
    state.ended = [{ id, deleted, ...(error && { error }) }, ...state.ended].slice(0, outcomesKept);
    this.#store.delete(requestKey(id));
  }

  #save(): void {
    this.#store.put(stateKey, this.#state);
  }
}

function picksAll({ span, sources, where }: Selection, segment: Segment): boolean {
  const [first, last] = segment.sources ?? [];
  const allSources = !sources || (first !== undefined && first === last && sources.includes(first));
  return where === undefined && allSources && span.from <= segment.span.from && segment.span.to <= span.to;
}
