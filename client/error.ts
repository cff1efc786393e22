/** Every failure that the client reports, except an abort, which throws its signal's reason. */
export class BridgenetError extends Error {
  override readonly name = "BridgenetError";
  /** The server's code, or one of the client's own, such as `unreachable` or `queue_full`. */
  readonly code: string;
  /** The HTTP status, if there was one. */
  readonly status: number | undefined;
  /** Where a mistake in SQL is, from 1. */
  readonly line: number | undefined;
  readonly column: number | undefined;

  constructor(
    code: string,
    message: string,
    details: { status?: number; line?: number; column?: number; cause?: unknown } = {},
  ) {
    super(message, "cause" in details ? { cause: details.cause } : {});
    this.code = code;
    this.status = details.status;
    this.line = details.line;
    this.column = details.column;
  }
}
