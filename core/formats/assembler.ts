import { rowBytesAtMost } from "../batch/builder.ts";
import { Identifier } from "../batch/identity.ts";
import { NULL, TEXT } from "../batch/layout.ts";
import { Cell, Row, Span } from "../batch/row.ts";
import { limits } from "../protocol/limits.ts";
import type { Problem } from "../protocol/reading.ts";
import { nameTooLong, quote, readingTooLarge, textTooLong, tooLarge, tooManyFields } from "./faults.ts";
import { Field, isBuiltIn, Roles, UNRANKED } from "./fields.ts";
import { PartWriter } from "./parts.ts";
import { TimeReader } from "./time/reader.ts";
import type { Decoded, DecodeOptions, Fault, Refusal } from "./types.ts";

/**
 * Turns named values into readings, by the rules that all formats share: source, time, tags, limits and identity.
 *
 * For each reading, a decoder calls `begin`, fills and `put`s its fields, and calls either `accept` or `reject`.
 * It stops once `refusal` is set.
 */
export class Assembler {
  readonly roles: Roles;
  refusal: Refusal | undefined;

  readonly #options: DecodeOptions;
  readonly #defaultSource: Span;
  readonly #tags = new Map<string, Cell>();
  readonly #time: TimeReader;
  readonly #identifier: Identifier;
  readonly #parts = new PartWriter();
  readonly #problems: Problem[] = [];
  #rejected = 0;
  readonly #fieldsByName = new Map<string, Field>();
  #nameBytes = 0;

  #index = -1;
  #line = 0;
  readonly #fields: Field[] = [];
  #fieldCount = 0;
  readonly #row = new Row();

  constructor(options: DecodeOptions) {
    this.roles = new Roles(options);
    this.#options = options;
    this.#defaultSource = Span.of(options.source || "unknown");
    this.#time = new TimeReader(options);
    this.#identifier = new Identifier(options.requestKey);
    for (const [tagName, value] of options.tags ?? []) {
      const name = isBuiltIn(tagName) ? `${tagName}_` : tagName;
      const cell = new Cell(name);
      cell.set(value);
      this.#tags.set(name, cell);
    }
  }

  /** The one field of this name. Decoders keep it, to fill it again without a look-up. */
  field(name: string): Field {
    let field = this.#fieldsByName.get(name);
    if (field === undefined) {
      field = new Field(name, this.roles);
      this.#fieldsByName.set(name, field);
      // Nesting lets a short body spell long names, so they count even if their readings are rejected.
      this.#nameBytes += field.name.length;
      if (this.#nameBytes > limits.decodedBytesMax) this.refusal = decodedTooLarge;
    }
    return field;
  }

  /** Frees the fields made so far. Call it between readings, and drop those that you kept. */
  forgetFields(): void {
    this.#fieldsByName.clear();
  }

  begin(line: number): void {
    this.#line = line;
    this.#fieldCount = 0;
    if (++this.#index >= limits.readingsPerRequestMax) this.refusal = tooManyReadings;
  }

  /** Adds a filled field; one put twice keeps its last value. False if the reading now has too many. */
  put(field: Field): boolean {
    if (field.readingIndex !== this.#index) {
      field.readingIndex = this.#index;
      this.#fields[this.#fieldCount++] = field;
    }
    return this.#fieldCount <= limits.fieldsPerReadingMax;
  }

  /** Ends the reading, which counts unless its time cannot be read or it is past a limit. */
  accept(): void {
    const fault = this.#fieldCount > limits.fieldsPerReadingMax ? tooManyFields : this.#assemble();
    if (fault) this.reject(fault);
  }

  reject({ code, message }: Fault): void {
    if (this.#rejected++ >= limits.problemsMax) return;
    const source = this.#findSource()?.text ?? (this.#options.source ? this.#defaultSource : undefined);
    const named = source !== undefined && source.length <= limits.nameBytesMax;
    this.#problems.push({ index: this.#index, line: this.#line, code, ...(named && { source: `${source}` }), message });
  }

  finish(): Decoded {
    if (this.refusal) return this.refusal;
    const parts = this.#parts.finish();
    if (this.#parts.byteLength > limits.decodedBytesMax) return decodedTooLarge;
    return { ok: true, parts, rejected: this.#rejected, problems: this.#problems };
  }

  #assemble(): Fault | undefined {
    const row = this.#row;
    const source = this.#findSource();
    row.source = source?.text ?? this.#defaultSource;
    if (row.source.length > limits.nameBytesMax) return nameTooLong(row.source);

    const time = this.#findTime();
    const timeParts = time === undefined && this.roles.timeParts.length > 0 ? this.#findTimeParts() : undefined;
    const timeFault = time ? this.#time.read(time.text) : timeParts && this.#readJoinedTime(timeParts);
    if (timeFault) return timeFault;
    row.stamped = time === undefined && timeParts === undefined;
    row.timeMs = row.stamped ? this.#options.nowMs : this.#time.instant.toMs();

    row.cellCount = 0;
    let displaced: Field[] | undefined;
    for (let at = 0; at < this.#fieldCount; at++) {
      const field = this.#fields[at]!;
      if (field.type === NULL) continue;
      if (!field.builtIn) row.cells[row.cellCount++] = field;
      else if (field !== source && field !== time && !timeParts?.includes(field)) {
        displaced ??= [];
        displaced.push(field);
      }
    }
    if (displaced) for (const field of displaced) row.cells[row.cellCount++] = this.#rename(field);
    if (this.#tags.size > 0) {
      for (const [name, tag] of this.#tags) if (!this.#has(name)) row.cells[row.cellCount++] = tag;
    }
    return this.#store(row);
  }

  #store(row: Row): Fault | undefined {
    const rowBytes = rowBytesAtMost(row);
    // A row smaller than the least of the limits is within all of them.
    const fault = rowBytes > limits.nameBytesMax ? sizeFault(row, rowBytes) : undefined;
    if (fault) return fault;
    if (row.stamped || !this.#options.dedupe) this.#identifier.byPosition(row, this.#index);
    else this.#identifier.byContent(row, this.#time.instant.seconds, this.#time.instant.nanoseconds);
    this.#parts.add(row, rowBytes, this.#index, this.#line);
    if (this.#parts.byteLength > limits.decodedBytesMax) this.refusal = decodedTooLarge;
    return undefined;
  }

  #findSource(): Field | undefined {
    let best: Field | undefined;
    for (let at = 0; at < this.#fieldCount; at++) {
      const field = this.#fields[at]!;
      if (field.sourceRank === UNRANKED || !isPresent(field)) continue;
      if (best === undefined || precedes(field, best, field.sourceRank - best.sourceRank)) best = field;
    }
    return best;
  }

  #findTime(): Field | undefined {
    let best: Field | undefined;
    for (let at = 0; at < this.#fieldCount; at++) {
      const field = this.#fields[at]!;
      if (field.timeRank === UNRANKED || !isPresent(field)) continue;
      if (best === undefined || precedes(field, best, field.timeRank - best.timeRank)) best = field;
    }
    return best;
  }

  /** The fields to join, with a hole for each that is missing. Undefined if all are. */
  #findTimeParts(): (Field | undefined)[] | undefined {
    const candidates = this.#fields
      .slice(0, this.#fieldCount)
      .filter((field) => field.timePart >= 0 && isPresent(field));
    if (candidates.length === 0) return undefined;
    candidates.sort((left, right) => (left.key < right.key ? -1 : 1));
    return this.roles.timeParts.map(
      (name, part) =>
        candidates.find(({ key }) => key === name) ?? candidates.find(({ timePart }) => timePart === part),
    );
  }

  #readJoinedTime(parts: (Field | undefined)[]): Fault | undefined {
    const missing = this.roles.timeParts[parts.indexOf(undefined)];
    if (missing === undefined) return this.#time.read(Span.of(parts.map((field) => field!.text).join(" ")));
    return {
      code: "bad_time",
      message: `The time is joined from ${this.roles.timeParts.join(" and ")}, but ${quote(missing)} has no value. Send it, or change timeField.`,
    };
  }

  /** Moves a value out of the way of a built-in column, to the first free name with trailing underscores. */
  #rename(field: Field): Field {
    let name = `${field.key}_`;
    while (this.#has(name)) name += "_";
    const copy = this.field(name);
    copy.readingIndex = this.#index;
    copy.type = field.type;
    copy.number = field.number;
    copy.text.point(field.text.bytes, field.text.start, field.text.end);
    return copy;
  }

  #has(name: string): boolean {
    const field = this.#fieldsByName.get(name);
    return field?.readingIndex === this.#index && field.type !== NULL;
  }
}

const tooManyReadings = tooLarge("too_many_readings", `The body has over ${limits.readingsPerRequestMax} readings.`);
const decodedTooLarge = tooLarge("too_large", `The readings take over ${limits.decodedBytesMax} bytes once decoded.`);

/** An empty text names no source and no time. */
function isPresent(field: Field): boolean {
  return field.type !== NULL && field.text.length > 0;
}

/** Spellings of one rank go in sorted order, so that the order of a reading's fields never matters. */
function precedes(field: Field, other: Field, rankDifference: number): boolean {
  return rankDifference < 0 || (rankDifference === 0 && field.key < other.key);
}

function sizeFault(row: Row, rowBytes: number): Fault | undefined {
  for (let at = 0; at < row.cellCount; at++) {
    const { name, type, text } = row.cells[at]!;
    if (name.length > limits.nameBytesMax) return nameTooLong(name);
    if (type === TEXT && text.length > limits.textBytesMax) return textTooLong(name);
  }
  return rowBytes > limits.readingBytesMax ? readingTooLarge : undefined;
}
