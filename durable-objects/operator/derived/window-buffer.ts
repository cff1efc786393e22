import type { InputWindow } from "../../../core/planner/execute/window-evaluator.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { WindowRows } from "../../../core/protocol/messages/operators.ts";
import { between, numberEnding, sortable, under } from "../../../runtime/storage/keys.ts";
import type { Records } from "../../../runtime/storage/records.ts";

export interface BufferedRows extends WindowRows {
  cameAt: number;
  /** Read from the input's history. A join's rows may then differ from what it sends under the same revision. */
  recalled?: true;
}

const startIn = (key: string) => numberEnding(key.slice(0, key.lastIndexOf("/")));

/** Stores the rows of input windows, by start and then by input. Ranges are of starts, as [from, to). */
export class WindowBuffer {
  readonly #records: Records;
  readonly #prefix: string;

  /** The rows of recent windows, as the inputs send them. */
  static live = (records: Records) => new WindowBuffer(records, "sheet/");
  /** The rows that a rebuild has read and still needs. */
  static staged = (records: Records) => new WindowBuffer(records, "staged/");

  private constructor(records: Records, prefix: string) {
    this.#records = records;
    this.#prefix = prefix;
  }

  get isFull(): boolean {
    return this.#records.storedBytes >= limits.operatorBytesMax;
  }

  get(start: number, input: number): BufferedRows | undefined {
    return this.#records.get<BufferedRows>(this.#keyOf(start, input));
  }

  put(input: number, rows: BufferedRows): void {
    this.#records.put(this.#keyOf(rows.start, input), rows);
  }

  firstStart(from: number, to: number): number | undefined {
    const key = this.#records.first(between(this.#prefix, from, to));
    return key === undefined ? undefined : startIn(key);
  }

  lastStart(from: number, to: number): number | undefined {
    const key = this.#records.last(between(this.#prefix, from, to));
    return key === undefined ? undefined : startIn(key);
  }

  *all(): Generator<BufferedRows> {
    for (const key of this.#records.walk(under(this.#prefix))) yield this.#records.get<BufferedRows>(key)!;
  }

  /** Gives one window with no rows if there are none, since that is how an empty window is evaluated. */
  *windows(from: number, to: number): Generator<InputWindow> {
    let window: InputWindow | undefined;
    for (const key of this.#records.walk(between(this.#prefix, from, to))) {
      if (window && window.start !== startIn(key)) yield window;
      if (window?.start !== startIn(key)) window = { start: startIn(key), inputs: [] };
      window.inputs[Number(key.slice(key.lastIndexOf("/") + 1))] = this.#records.get<BufferedRows>(key);
    }
    yield window ?? { start: from, inputs: [] };
  }

  drop(from: number, to: number): void {
    this.#records.deleteRange(between(this.#prefix, from, to));
  }

  dropInput(input: number): void {
    for (const key of this.#records.keys(under(this.#prefix))) if (key.endsWith(`/${input}`)) this.#records.delete(key);
  }

  clear(): void {
    this.#records.deleteRange(under(this.#prefix));
  }

  #keyOf(start: number, input: number): string {
    return `${this.#prefix}${sortable(start)}/${input}`;
  }
}
