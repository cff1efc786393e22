import { BridgenetError } from "../../client/index.ts";
import type { Api } from "../api.ts";
import { type Input, progressOf } from "../input/inputs.ts";
import { type Parsing, readingOptionsOf } from "../input/parsing.ts";
import { type Piece, piecesOf } from "../input/pieces.ts";
import { showProgress } from "../output/terminal.ts";
import { counted } from "../output/text.ts";
import type { Report } from "./report.ts";

/** Posts readings to one stream, a request at a time, so that they arrive in the order in which they were read. */
export class Sender {
  readonly #api: Api;
  readonly #stream: string;
  readonly #parsing: Parsing;
  readonly #report: Report;

  constructor(api: Api, stream: string, parsing: Parsing, report: Report) {
    this.#api = api;
    this.#stream = stream;
    this.#parsing = parsing;
    this.#report = report;
  }

  /** `inspect` sees each piece before it goes. */
  async sendInputs(inputs: readonly Input[], inspect?: (piece: Piece) => void): Promise<void> {
    for (const input of inputs) {
      for await (const piece of piecesOf(input, this.#parsing)) {
        inspect?.(piece);
        if (!(await this.sendPiece(piece))) break;
        showProgress(progressOf(inputs), counted(this.#report.readingCount, "reading"));
      }
    }
  }

  /** Returns whether the rest of the piece's input is worth sending. */
  async sendPiece(piece: Piece): Promise<boolean> {
    const options = { ...readingOptionsOf(this.#parsing), contentType: piece.contentType };
    try {
      this.#report.add(piece, await this.#api.send(this.#stream, piece.body, options));
      return true;
    } catch (error) {
      if (!(error instanceof BridgenetError && blamesBody(error))) throw error;
      return this.#report.addUnreadable(piece, error);
    }
  }
}

function blamesBody({ status, code }: BridgenetError): boolean {
  if (code === "bad_reply") return false;
  return status === 413 || (status === 400 && !["invalid_parameter", "bad_setting"].includes(code));
}
