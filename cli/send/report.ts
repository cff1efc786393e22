import type { Problem, Receipt } from "../../client/index.ts";
import { addCounts, noCounts } from "../../core/protocol/data/parcel.ts";
import type { FileLine, Piece } from "../input/pieces.ts";
import { printStderr, warn } from "../output/terminal.ts";
import { counted, grouped } from "../output/text.ts";

const keptProblemsMax = 100;
/** A file tends to repeat its mistake on every line. The allowance is renewed, since a pipe may stay open for long. */
const shownPerCodeMax = 5;
const allowanceMs = 60_000;

type PlacedProblem = FileLine & Omit<Problem, "index">;

/** Totals the outcomes of a command's readings, and prints problems as they occur. */
export class Report {
  readonly counts = noCounts();
  /** The first `keptProblemsMax` problems. */
  readonly problems: PlacedProblem[] = [];
  /** Whether some input could not be read at all, so that its readings are in no count. */
  incomplete = false;

  readonly #shownByCode = new Map<string, number>();
  readonly #warned = new Set<string>();
  #shownCount = 0;
  #allowanceEnd = 0;

  get readingCount(): number {
    const { accepted, duplicate, late, rejected } = this.counts;
    return accepted + duplicate + late + rejected;
  }

  add(piece: Pick<Piece, "placeOf">, receipt: Receipt): void {
    addCounts(this.counts, receipt);
    for (const warning of receipt.warnings ?? []) {
      if (this.#warned.has(warning) || this.#warned.size >= shownPerCodeMax) continue;
      this.#warned.add(warning);
      warn([warning]);
    }
    for (const { index: _, line, ...problem } of receipt.problems) {
      const placed = place(piece, line, problem);
      this.#keep(placed);
      if (!this.#mayShow(problem.code)) continue;
      this.#shownCount++;
      printStderr(`${placed.file}:${placed.line}: ${placed.code}: ${placed.message}`);
    }
  }

  /** A piece was refused whole. Returns whether the rest of its input is worth reading. */
  addUnreadable(piece: Piece, { code, message }: { code: string; message: string }): boolean {
    const placed = place(piece, piece.firstLine, { code, message });
    this.#keep(placed);
    this.incomplete ||= code !== "empty_body";
    printStderr(`${placed.file}${piece.isFirst ? "" : `, from line ${placed.line}`}: ${code}: ${placed.message}`);
    return !piece.isFirst || code === "bad_json";
  }

  summary(): string {
    const { accepted, duplicate, late, rejected } = this.counts;
    const counts = Object.entries({ accepted, duplicate, late, rejected });
    const unshown = late + rejected - this.#shownCount;
    const note = unshown > 0 ? ` (${counted(unshown, "problem")} not shown)` : "";
    return counts.map(([name, count]) => `${grouped(count)} ${name}`).join(", ") + note;
  }

  #keep(problem: PlacedProblem): void {
    if (this.problems.length < keptProblemsMax) this.problems.push(problem);
  }

  #mayShow(code: string): boolean {
    if (Date.now() > this.#allowanceEnd) {
      this.#allowanceEnd = Date.now() + allowanceMs;
      this.#shownByCode.clear();
    }
    const shown = this.#shownByCode.get(code) ?? 0;
    this.#shownByCode.set(code, shown + 1);
    return shown < shownPerCodeMax;
  }
}

/** Maps a problem's line from the piece to its file. That includes the line named in a JSON syntax error's message. */
function place(piece: Pick<Piece, "placeOf">, line: number, problem: Omit<Problem, "index" | "line">): PlacedProblem {
  const message =
    problem.code === "bad_json"
      ? problem.message.replace(/(?<=on line )\d+/, (named) => String(piece.placeOf(Number(named)).line))
      : problem.message;
  return { ...piece.placeOf(line), ...problem, message };
}
