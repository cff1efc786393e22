import { decodePosition } from "../../core/archive/reading-keys.ts";
import { overlap, overlapsAny, type Spans, type TimeSpan, union, without } from "../../core/archive/spans.ts";
import type { Scanned } from "../../core/protocol/data/archive.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { hasLeafAway } from "../../core/tree/tree.ts";
import type { Caller } from "../../runtime/port.ts";
import { fetchDirectory } from "../directory/fetch.ts";
import { Failure, requireAnswer } from "../errors.ts";
import { askRendezvous } from "../failure-detection/failover-client.ts";
import { type TakenCut, takeCut } from "./cut.ts";
import type { Folded, Folding } from "./fold.ts";
import type { Page } from "./pager.ts";
import { type Budget, ScanMeter } from "./scan-meter.ts";
import { type NewestRequest, scanNewest } from "./scan-newest.ts";
import { scanPanes } from "./scan-panes.ts";
import { type ReadingsRequest, scanReadings } from "./scan-readings.ts";
import { scanTimes } from "./scan-times.ts";
import { Slices } from "./slices.ts";

export interface ScanOptions {
  /** Past this many readings or steps, the scan throws `too_expensive`: before the work, where the index can tell. */
  budget: Budget;
  /** Where to wait for unsure readings, if it may read more than its own span. */
  awaited?: TimeSpan | undefined;
}

/**
 * One request's view of a stream's readings: all that were acknowledged before it was opened. Every step may throw a
 * `Failure`. One for a missing or damaged file names its span of time.
 */
export class Scan {
  /** False if a leaf is away, or unsure readings in a span that it reads are still waiting. */
  complete: boolean;
  /** So far. */
  readonly scanned: Scanned;
  readonly #slices: Slices;
  readonly #span: TimeSpan;
  /** The times of the unsure readings that it did not wait for. */
  readonly #unsure: Spans;

  private constructor(slices: Slices, span: TimeSpan, complete: boolean, unsure: Spans) {
    this.#unsure = unsure;
    this.complete = complete;
    this.scanned = slices.context.meter.scanned;
    this.#slices = slices;
    this.#span = span;
  }

  /** Takes a cut, and waits a little for unsure readings in `span` to be settled. `directory` is as for `takeCut`. */
  static async open(caller: Caller, directory: Directory, span: TimeSpan, options: ScanOptions): Promise<Scan> {
    const { budget, awaited = span } = options;
    const first = await takeCut(caller, directory);
    const { taken, current, settled } = await afterSettling(caller, directory, awaited, first);
    const slices = new Slices({ caller, directory: current, meter: new ScanMeter(budget) }, taken.cut);
    const unsure = union(
      [],
      Object.values(first.unsure).map((each) => each.span),
    );
    return new Scan(slices, span, settled && taken.away.length === 0, without(unsure, awaited));
  }

  /** The panes of its span or another, some at a time. The parts come in `order`, and tile the span. */
  panes(folding: Folding, span = this.#span): AsyncIterable<Folded> {
    if (overlapsAny(this.#unsure, span)) this.complete = false;
    return scanPanes(this.#slices, span, folding);
  }

  /** Ever narrower spans that hold the times of these sources' readings. */
  times(sources: string[]) {
    return scanTimes(this.#slices, this.#span, sources);
  }

  /** Each field's newest value, by source. */
  newest(request: NewestRequest) {
    return scanNewest(this.#slices, this.#span, request);
  }

  /** The readings that match, by time, then source, then identity. `after` is from a page's `positionAfter`. */
  readings({ after, ...request }: ReadingsRequest & { after?: string | undefined }): AsyncIterable<Page> {
    const position = after === undefined ? undefined : decodePosition(after);
    if (after !== undefined && !position)
      throw new Failure(400, "invalid_parameter", '"after" must be the "next" of an earlier page.');
    return scanReadings(this.#slices, this.#span, request, position);
  }
}

/**
 * Waits for the first cut's unsure readings, and cuts again if any have lately been settled. One that was settled as a
 * duplicate counts at another leaf, which may have answered too early, or be too new for the directory.
 */
async function afterSettling(caller: Caller, directory: Directory, span: TimeSpan, first: TakenCut) {
  const unsureIn = ({ unsure }: TakenCut) => Object.entries(unsure).filter(([, each]) => overlap(each.span, span));
  const unsure = Object.fromEntries(unsureIn(first).map(([leaf, { last }]) => [leaf, last]));
  const waits = Object.keys(unsure).length > 0;
  if (!waits && first.settling.length === 0) return { taken: first, current: directory, settled: true };
  const settled = !waits || (await askRendezvous(caller, directory, "awaitSettled", { unsure })).settled;
  const { directory: current } = await requireAnswer(caller, () => fetchDirectory(caller, directory.incarnation));
  const taken = await takeCut(caller, current);
  // What is unsure now came after the request, unless its leaf had not answered.
  const doubtful = [...unsureIn(taken).map(([leaf]) => Number(leaf)), ...taken.settling];
  // A leaf that is deposed passes readings on, and they become unsure at other leaves.
  const failedOver = hasLeafAway(directory.tree) || (current.tree.takenOverAt ?? 0) > directory.version;
  return { taken, current, settled: settled && !failedOver && !doubtful.some((leaf) => first.away.includes(leaf)) };
}
