import { constants } from "node:os";

const controller = new AbortController();
let exitCode = 0;

/**
 * Aborts on Ctrl-C, on a request to terminate, and when nobody reads the output any more. Commands pass it to all that
 * they wait for, and clean up as they unwind. A second signal changes nothing, since npm repeats the terminal's.
 */
export const interruption: AbortSignal = controller.signal;

/** As a shell would report the signal, and 0 for a closed pipe: `| head` is no failure. */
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

/** For a command that runs until it is stopped, and for which being stopped is success. */
export async function untilInterrupted(work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!interruption.aborted || exitCode === 1) throw error;
  }
}
