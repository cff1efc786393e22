import type { Miniflare } from "miniflare";
import { cronEveryMs } from "../../core/protocol/messages/watchdog.ts";

const hourMs = 3_600_000;

/**
 * Runs the Worker's cron trigger, which Miniflare does not. The first run starts at once and is dated to the last full
 * hour, since the run on the hour does the most work. Returns a function that stops the runs.
 */
export function startCron(miniflare: Miniflare): () => void {
  let timer: NodeJS.Timeout;
  const run = (scheduledAt: number) => {
    const nextAt = Math.max(scheduledAt, Date.now() - (Date.now() % cronEveryMs)) + cronEveryMs;
    timer = setTimeout(run, nextAt - Date.now(), nextAt);
    // The Worker logs why a run fails, and the next run does the same work.
    triggerCron(miniflare, scheduledAt).catch(() => {});
  };
  run(Date.now() - (Date.now() % hourMs));
  return () => clearTimeout(timer);
}

export async function triggerCron(miniflare: Miniflare, scheduledAt: number): Promise<string> {
  const worker = (await miniflare.getWorker()) as unknown as {
    scheduled(options: { scheduledTime: Date }): Promise<{ outcome: string }>;
  };
  return (await worker.scheduled({ scheduledTime: new Date(scheduledAt) })).outcome;
}
