import { constants } from "node:os";

const controller = new AbortController();
let exitCode = 0;

/**
 * Aborts on Ctrl-C, on SIGTERM or SIGHUP, and when standard output is closed. Commands pass it to everything that they
 * wait for, and clean up as they unwind. A second signal is ignored, since npm forwards the terminal's signal again.
 */
export const interruption: AbortSignal = controller.signal;

/** 128 plus the signal's number, as in a shell. 0 for a closed pipe, since `| head` is not a failure. */
export const interruptedExitCode = () => exitCode;

function interrupt(code: number): void {
  if (interruption.aborted) return;
  exitCode = code;
  controller.abort();
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => interrupt(128 + constants.signals[signal]));
}
process.stdout.on("error", ({ code, message }: NodeJS.ErrnoException) => {
  if (code !== "EPIPE" && !interruption.aborted) console.error(`error: Cannot write the output: ${message}.`);
  interrupt(code === "EPIPE" ? 0 : 1);
});
process.stderr.on("error", () => {});

/** Runs a command that goes on until it is interrupted, and treats the interruption as success. */
export async function untilInterrupted(work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!interruption.aborted || exitCode === 1) throw error;
  }
}
