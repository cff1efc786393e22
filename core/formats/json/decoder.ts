import { Cell } from "../../batch/row.ts";
import { CLOSE_BRACE, CLOSE_BRACKET, COMMA, END, OPEN_BRACE, OPEN_BRACKET } from "../ascii.ts";
import type { Assembler } from "../assemble/assembler.ts";
import { EncodingCheck } from "../encoding.ts";
import { unreadable } from "../faults.ts";
import type { Decoded, Fault } from "../types.ts";
import { take } from "./members.ts";
import { BAD_JSON, ObjectReader, readScalar, syntaxFault } from "./object.ts";
import { brokenRecordEnd, endsCleanly } from "./recovery.ts";
import { JsonScanner } from "./scanner.ts";
import { mayHoldMetrics, TelegrafReader } from "./telegraf.ts";

const notAnObject: Fault = {
  code: "not_an_object",
  message: 'A reading must be a JSON object, like {"source": "s7", "temp": 21.5}.',
};

/** Reads arrays of objects, or objects one after another: alone, a line each, or pretty-printed. */
export function decodeJson(bytes: Uint8Array, assembler: Assembler): Decoded {
  const fault = new JsonDecoder(bytes, assembler).readBody();
  return fault && !assembler.refusal ? unreadable(fault.code, fault.message) : assembler.finish();
}

function ofWholeBody({ code, message }: Fault): Fault {
  return { code, message: `${message} No reading of the request was taken.` };
}

export class JsonDecoder {
  readonly #scanner: JsonScanner;
  readonly #assembler: Assembler;
  readonly #encoding: EncodingCheck;
  readonly #objects: ObjectReader;
  readonly #telegraf: TelegrafReader | undefined;
  /** Cleared once a search for a closing bracket has run to the body's end, which only one may do in linear time. */
  #bracketsBalance = true;

  constructor(bytes: Uint8Array, assembler: Assembler) {
    this.#scanner = new JsonScanner(bytes);
    this.#assembler = assembler;
    this.#encoding = new EncodingCheck(bytes);
    this.#objects = new ObjectReader(this.#scanner, assembler);
    this.#telegraf = mayHoldMetrics(bytes) ? new TelegrafReader(this.#scanner, assembler) : undefined;
  }

  /** Gives a fault if the body as a whole cannot be read. */
  readBody(): Fault | undefined {
    const scanner = this.#scanner;
    if (scanner.peek() !== OPEN_BRACKET) return this.#readRecords(false);
    while (scanner.peek() === OPEN_BRACKET && !this.#assembler.refusal) {
      const fault = this.#readArray();
      if (fault) return ofWholeBody(fault);
    }
    const fault = scanner.peek() === OPEN_BRACE ? this.#readRecords(true) : undefined;
    if (fault) return fault;
    return scanner.peek() === END ? undefined : syntaxFault(scanner, "nothing after the array");
  }

  /** A broken record costs only itself. Gives the first fault if nothing was valid JSON, or that of a broken batch. */
  #readRecords(followsArray: boolean): Fault | undefined {
    const scanner = this.#scanner;
    const assembler = this.#assembler;
    let firstFault: Fault | undefined;
    let anyValid = followsArray;
    for (let byte = scanner.peek(); byte !== END && !assembler.refusal; byte = scanner.peek()) {
      if (this.#telegraf?.enterBatch()) {
        const fault = this.#readArray() ?? (take(scanner, CLOSE_BRACE) ? undefined : syntaxFault(scanner, "}"));
        if (fault) return ofWholeBody(fault);
        anyValid = true;
        continue;
      }
      const { at, line } = scanner;
      assembler.begin(line);
      let fault = byte === OPEN_BRACE ? this.#readObject() : syntaxFault(scanner, "an object");
      if (!fault && !endsCleanly(scanner.bytes, scanner.at)) fault = syntaxFault(scanner, "the end of the line");
      if (fault) {
        scanner.at = at;
        scanner.line = line;
        if (fault.code === BAD_JSON || !this.#skipContainer()) scanner.advanceTo(brokenRecordEnd(scanner));
      }
      const rejection = this.#endReading(at, fault);
      firstFault ??= rejection;
      anyValid ||= fault?.code !== BAD_JSON;
      const lastLine = scanner.line;
      if (scanner.peek() === COMMA && scanner.line === lastLine) scanner.at++;
    }
    return anyValid ? undefined : firstFault;
  }

  /** After a syntax error nothing tells where the next element starts, or how many are left: that fault is the body's. */
  #readArray(): Fault | undefined {
    const scanner = this.#scanner;
    scanner.at++;
    while (scanner.peek() !== CLOSE_BRACKET && !this.#assembler.refusal) {
      const fault = this.#readElement();
      if (fault) return fault;
      if (scanner.peek() === COMMA) scanner.at++;
      else if (scanner.peek() !== CLOSE_BRACKET) return syntaxFault(scanner, "a comma or ]");
    }
    scanner.at++;
    return undefined;
  }

  #readElement(): Fault | undefined {
    const scanner = this.#scanner;
    const byte = scanner.peek();
    const { at, line } = scanner;
    this.#assembler.begin(line);
    const fault = byte === OPEN_BRACE ? this.#readObject() : notAnObject;
    if (fault?.code === BAD_JSON) return fault;
    if (fault) {
      scanner.at = at;
      scanner.line = line;
      const isContainer = byte === OPEN_BRACE || byte === OPEN_BRACKET;
      const skipped = isContainer ? this.#skipContainer() : readScalar(scanner, byte, new Cell(""));
      if (!skipped) return syntaxFault(scanner, "a complete value");
    }
    this.#endReading(at, fault);
    return undefined;
  }

  /** Ends the reading that runs from `start` to the scanner. A wrong encoding goes first, since it may cause `fault`. */
  #endReading(start: number, fault: Fault | undefined): Fault | undefined {
    const { at, sawNonAscii } = this.#scanner;
    const rejection = fault || sawNonAscii ? (this.#encoding.faultIn(start, at) ?? fault) : undefined;
    if (rejection) this.#assembler.reject(rejection);
    else this.#assembler.accept();
    return rejection;
  }

  #readObject(): Fault | undefined {
    if (this.#telegraf === undefined) return this.#objects.read();
    if (this.#assembler.holdsManyFields) this.#objects.forget();
    return this.#telegraf.takeMetric() ? undefined : this.#objects.read();
  }

  #skipContainer(): boolean {
    const end = this.#bracketsBalance ? this.#scanner.containerEnd("body") : undefined;
    if (end === undefined) this.#bracketsBalance = false;
    else this.#scanner.advanceTo(end);
    return end !== undefined;
  }
}
