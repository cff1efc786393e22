import { BatchBuilder } from "../batch/builder.ts";
import type { Row } from "../batch/row.ts";
import type { Part } from "./types.ts";

/** Cuts a request's rows into batches, and remembers where in the request each row came from. */
export class PartWriter {
  /** The size of the batches cut so far. */
  byteLength = 0;
  readonly #parts: Part[] = [];
  #builder = new BatchBuilder();
  #indexes: number[] = [];
  #lines: number[] = [];

  add(row: Row, rowBytes: number, index: number, line: number): void {
    if (!this.#builder.hasRoomFor(row, rowBytes)) {
      this.#cut();
      this.#builder = new BatchBuilder();
      this.#indexes = [];
      this.#lines = [];
    }
    this.#builder.add(row);
    this.#indexes.push(index);
    this.#lines.push(line);
  }

  finish(): Part[] {
    if (this.#builder.count > 0) this.#cut();
    return this.#parts;
  }

  #cut(): void {
    const bytes = this.#builder.finish();
    this.#parts.push({ bytes, indexes: new Uint32Array(this.#indexes), lines: new Uint32Array(this.#lines) });
    this.byteLength += bytes.length;
  }
}
