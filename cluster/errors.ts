import type { Exhaustion } from "../core/protocol/exhaustion.ts";
import type { Refusal } from "../core/protocol/messages/reply.ts";
import type { Scope } from "../core/protocol/metadata/tokens.ts";
import { retrying } from "../runtime/calls.ts";
import type { Caller } from "../runtime/port.ts";

/** An error that ends a request and is reported to its sender. Calls between objects return a `Refusal` instead. */
export class Failure extends Error {
  readonly status: 400 | 401 | 403 | 404 | 405 | 409 | 413 | 415 | 429 | 500 | 503;
  readonly code: string;
  /** Further keys of the error's body. */
  readonly details: Record<string, unknown>;

  constructor(status: Failure["status"], code: string, message: string, details: Record<string, unknown> = {}) {
    super(message);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

const noAnswer = "Part of the service did not answer in time.";

export function failureOf(refusal: Refusal): Failure {
  switch (refusal.code) {
    case "unreachable":
      return new Failure(503, "unavailable", `${noAnswer} Send the request again.`);
    case "gone":
      return new Failure(409, "deleted", "The stream was deleted while this request was under way.");
    case "overloaded":
      return new Failure(429, "overloaded", `${refusal.message} Send the request again later.`);
    case "cut_off":
      return new Failure(503, "unavailable", `${refusal.message} Send the request again later.`);
    case "damaged":
      return new Failure(500, "archive_damaged", refusal.message);
    case "full":
      return new Failure(409, "too_many", refusal.message);
  }
}

/** For a call that has to succeed: retries it while the callee is unreachable, and throws if it is still refused. */
export async function requireAnswer<Answer extends { ok: true }>(
  caller: Caller,
  attempt: () => Promise<Answer | Refusal>,
): Promise<Answer> {
  const reply = await retrying<Answer | Refusal>(caller, attempt);
  if (!reply.ok) throw failureOf(reply);
  return reply;
}

/** Adds the cause to a 503. The rest of its message stays, since it may say how many readings were taken. */
export function withCause({ message, details }: Failure, cause: Exhaustion): Failure {
  const rest = message.replace(noAnswer, "").replace(cause.message, "").trim();
  return new Failure(503, cause.code, `${cause.message} ${rest}`, details);
}

export function notFound(kind: "stream" | "query" | "alert", name: string): Failure {
  return new Failure(404, `${kind}_not_found`, `There is no ${kind} called ${JSON.stringify(name)}.`);
}

export function nameTaken(name: string, kind: "stream" | "query"): Failure {
  const message = `${JSON.stringify(name)} is already a ${kind}. Streams and queries share one set of names.`;
  return new Failure(409, "name_taken", message);
}

export function forbidden(message: string): Failure {
  return new Failure(403, "forbidden", message);
}

export function tooExpensive(message: string): Failure {
  return new Failure(400, "too_expensive", message);
}

/** The error is the same whether or not the name exists, so that it reveals nothing. */
export function outOfScope(scope: Scope, name: string): Failure {
  return forbidden(`This token does not have ${JSON.stringify(name.slice(0, 64))} in its "${scope}" scope.`);
}

/** Runs work whose failure can be tolerated or retried later. False if it threw a `Failure`. */
export async function succeeds(work: () => Promise<unknown>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    ignoreFailure(error);
    return false;
  }
}

/** For `catch`: turns a `Failure` into undefined, and throws anything else, which is a bug. */
export function ignoreFailure(error: unknown): undefined {
  if (!(error instanceof Failure)) throw error;
}
