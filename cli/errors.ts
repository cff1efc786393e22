import { getSystemErrorMap } from "node:util";
import stringWidth from "string-width";
import { BridgenetError } from "../client/error.ts";
import { escapeControls } from "./output/text.ts";

export const exitCodes = { failure: 1, usage: 2 } as const;

/** Ends a command with a message and no stack. Any other error that reaches the top is a bug. */
export class CommandError extends Error {
  readonly exitCode: number = exitCodes.failure;
  /** Lines to print under the message. */
  readonly details: readonly string[];

  constructor(message: string, details: readonly string[] = []) {
    super(message);
    this.details = details;
  }
}

export class UsageError extends CommandError {
  override readonly exitCode = exitCodes.usage;
}

/** Ends a command that has printed an answer with `complete: false`. */
export function incompleteError(): CommandError {
  return new CommandError("The answer is incomplete: some readings could not be reached. Ask again in a moment.");
}

/** Shows the faulty line with a caret under the place. `line` and `column` count from 1, columns in code points. */
export function sqlError(sql: string, fault: { message: string; line: number; column: number }): CommandError {
  const { message, line, column } = fault;
  const text = (sql.split(/\r\n?|\n/)[line - 1] ?? "").replaceAll("\t", " ");
  const indent = stringWidth(escapeControls([...text].slice(0, column - 1).join("")));
  return new CommandError(`line ${line}, column ${column}: ${message}`, [`  ${text}`, `  ${" ".repeat(indent)}^`]);
}

/** Returns a handler that rethrows. If the error has a line and column, it adds a caret under that place in `sql`. */
export function rethrowWithCaret(sql: string | undefined): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof BridgenetError) || sql === undefined) throw error;
    const { message, line, column } = error;
    throw line && column ? sqlError(sql, { message, line, column }) : error;
  };
}

/** Turns a client error into a command's error, with advice on what to do. */
export function commandErrorOf({ code, status, message, cause }: BridgenetError): CommandError {
  if (code === "unreachable") {
    const advice = "Start a server with `bridgenet serve`, or check BRIDGENET_URL or --url.";
    return new CommandError(`${message.replace(/\.$/, "")}: ${reasonOf(cause)}. ${advice}`);
  }
  if (code === "bad_reply") return new CommandError(`${message} Check BRIDGENET_URL or --url.`);
  return new CommandError(status === 401 ? `${message} Check BRIDGENET_TOKEN or --token.` : message);
}

/** What went wrong in a system call, without its name and arguments: "no such file or directory". */
export function reasonOf(error: unknown): string {
  const { code, message, cause } = error as NodeJS.ErrnoException;
  if (cause instanceof Error) return reasonOf(cause);
  return [...getSystemErrorMap().values()].find(([name]) => name === code)?.[1] ?? message;
}
