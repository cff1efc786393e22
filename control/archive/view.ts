import type { Folding } from "../../cluster/archive/fold.ts";
import { Scan } from "../../cluster/archive/scan.ts";
import { Failure, tooExpensive } from "../../cluster/errors.ts";
import type { TimeSpan } from "../../core/archive/spans.ts";
import type { Scanned } from "../../core/protocol/data/archive.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import type { Credential } from "../../core/protocol/metadata/tokens.ts";
import type { Caller } from "../../runtime/port.ts";
import { scanOptionsOf } from "./budget.ts";

/** Who reads which stream. `credential` is undefined for the admin token. */
export interface Reader {
  caller: Caller;
  directory: Directory;
  credential: Credential | undefined;
}

export const isFenced = ({ credential }: Reader) => credential?.where !== undefined;

/**
 * A scan as one reader may know of it. A scan reads past a fence, so under one its counts and the text of its errors
 * are withheld. The caller must put the fence in every condition that it gives.
 */
export class View {
  readonly span: TimeSpan;
  readonly #reader: Reader;
  /** Undefined if the span is empty. */
  readonly #scan: Scan | undefined;

  private constructor(reader: Reader, span: TimeSpan, scan: Scan | undefined) {
    this.span = span;
    this.#reader = reader;
    this.#scan = scan;
  }

  /** `readingsRead` is what earlier scans have used of the same budget. `awaited` is as in `ScanOptions`. */
  static async open(reader: Reader, span: TimeSpan, readingsRead = 0, awaited?: TimeSpan): Promise<View> {
    const { caller, directory, credential } = reader;
    if (span.from >= span.to) return new View(reader, span, undefined);
    const options = { ...scanOptionsOf(credential, readingsRead), awaited };
    return new View(reader, span, await Scan.open(caller, directory, span, options));
  }

  get complete(): boolean {
    return this.#scan?.complete ?? true;
  }

  get scanned(): Scanned | null {
    return isFenced(this.#reader) ? null : { readings: 0, bytes: 0, ...this.#scan?.scanned };
  }

  /** For budgets only: it counts readings outside a fence too. */
  get readingsRead(): number {
    return this.#scan?.scanned.readings ?? 0;
  }

  /** For a reply that has no way to say that it lacks readings. */
  requireComplete(): void {
    const message = "Some of the stream's readings cannot be reached just now. Send the request again later.";
    if (!this.complete) throw new Failure(503, "unavailable", message);
  }

  panes(folding: Folding, span?: TimeSpan) {
    return this.#guarded(this.#scan?.panes(folding, span));
  }

  readings(request: Parameters<Scan["readings"]>[0]) {
    return this.#guarded(this.#scan?.readings(request));
  }

  newest(request: Parameters<Scan["newest"]>[0]) {
    return this.#guarded(this.#scan?.newest(request));
  }

  async *#guarded<Page>(pages: AsyncIterable<Page> | undefined): AsyncGenerator<Page> {
    try {
      if (pages) yield* pages;
    } catch (error) {
      throw error instanceof Failure && isFenced(this.#reader) ? withoutDetail(error) : error;
    }
  }
}

function withoutDetail(failure: Failure): Failure {
  const { status, code } = failure;
  if (code === "invalid_parameter") return failure;
  if (code !== "too_expensive") return new Failure(status, code, "Some readings in that range could not be read.");
  return tooExpensive("That takes more work than this token is allowed. Narrow it with from and to, or simplify it.");
}
