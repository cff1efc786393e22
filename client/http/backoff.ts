const firstMs = 250;
const longestMs = 8000;

/** The wait after `failures` failures in a row, with jitter so that clients do not all reconnect at once. */
export function backoffMs(failures: number): number {
  return Math.min(longestMs, firstMs * 2 ** (failures - 1)) * (0.5 + Math.random() / 2);
}

/** Ends early, and without an error, on an abort. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal.addEventListener("abort", wake);
  });
}

/**
 * Aborts `controller` with any of the signals, until the returned function is called. `AbortSignal.any` leaks on Node
 * 20.
 */
export function linkAbort(controller: AbortController, ...signals: (AbortSignal | undefined)[]): () => void {
  const check = () => {
    for (const signal of signals) if (signal?.aborted) controller.abort(signal.reason);
  };
  check();
  for (const signal of signals) signal?.addEventListener("abort", check);
  return () => {
    for (const signal of signals) signal?.removeEventListener("abort", check);
  };
}
