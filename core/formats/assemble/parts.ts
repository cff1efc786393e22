import { BatchBuilder } from "../../batch/builder.ts";
import { Identifier } from "../../batch/identity.ts";
import type { Row } from "../../batch/row.ts";
import type { DecodeOptions, Part } from "../types.ts";

/** Cuts a request's rows into batches, and remembers where in the request each row came from. */
export class PartWriter {
  /** The size of the batches cut so far, without their optional sections. */
  byteLength = 0;
  readonly #parts: Part[] = [];
  readonly #identifier: Identifier;
  #builder = new BatchBuilder();
  #indexes: number[] = [];
  #lines: number[] = [];
  #nanoseconds: number[] = [];

  constructor({ requestKey, dedupe, earlierRepeats }: DecodeOptions) {
    this.#identifier = new Identifier(requestKey, dedupe, earlierRepeats);
  }

  /** `nanoseconds` is the part of the row's time below the millisecond. */
  add(row: Row, rowBytes: number, index: number, line: number, nanoseconds: number): void {
    if (!this.#builder.hasRoomFor(row, rowBytes)) {
      this.#cut();
      this.#builder = new BatchBuilder();
      this.#indexes = [];
      this.#lines = [];
      this.#nanoseconds = [];
    }
    this.#builder.add(row);
    this.#indexes.push(index);
    this.#lines.push(line);
    this.#nanoseconds.push(nanoseconds);
  }

  finish(): Part[] {
    if (this.#builder.count > 0) this.#cut();
    return this.#parts;
  }

  #cut(): void {
    const sections = this.#builder.finish();
    const { bytes } = this.#identifier.identify(sections, this.#indexes, this.#nanoseconds);
    this.#parts.push({ bytes, indexes: new Uint32Array(this.#indexes), lines: new Uint32Array(this.#lines) });
    this.byteLength += sections.bytes.length;
  }
}
