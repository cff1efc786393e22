import { limits } from "../../core/protocol/limits.ts";
import { parseDuration } from "../../core/protocol/time.ts";
import { usageKey } from "../../runtime/usage-meter.ts";
import type { Cluster } from "../platform/cluster.ts";
import { Routine } from "./days/routine.ts";
import { type Line, report } from "./support/report.ts";

const retention = "1d";
/** The last day is compared with the peak of these first days, by the end of which the history has long been full. */
const fillingDays = 2;
/** What a peak may rise by, since numbers gain digits and checkpoints fall differently each day. */
const slack = { share: 0.1, rows: 4, bytes: 2048 };
/** Smaller kinds are judged too, and shown only if they grow. */
const shownBytesMin = 10_000;

/** Keyed by role and key prefix. */
type Stored = Map<string, { rows: number; bytes: number }>;

/** Leaves out each object's usage records, which grow for a month by design. */
function storedIn(cluster: Cluster): Stored {
  const stored: Stored = new Map();
  for (const { role, store } of cluster.objects) {
    for (const key of store.keys({ from: "", to: usageKey })) {
      const kind = `${role}: ${/[a-z]+(\/[a-z]+(?=\/|$))?/i.exec(key)![0]}`;
      const { rows = 0, bytes = 0 } = stored.get(kind) ?? {};
      stored.set(kind, { rows: rows + 1, bytes: bytes + store.get(key)!.length });
    }
  }
  return stored;
}

/**
 * Returns each kind's peak, sampled after every post. Logs are truncated many times an hour, so rarer samples miss
 * peaks.
 */
async function passDay(routine: Routine): Promise<Stored> {
  const peaks: Stored = new Map();
  const sample = () => {
    for (const [kind, now] of storedIn(routine.cluster)) {
      const { rows, bytes } = peaks.get(kind) ?? now;
      peaks.set(kind, { rows: Math.max(rows, now.rows), bytes: Math.max(bytes, now.bytes) });
    }
  };
  for (let hour = 0; hour < 24; hour++) await routine.cluster.scheduler.run(routine.passHour(sample));
  return peaks;
}

const kilobytes = (bytes: number) => Math.round(bytes / 1000).toLocaleString("en");
const isLevel = (byDay: number[], allowance: number) =>
  byDay.at(-1)! <= Math.max(...byDay.slice(0, fillingDays)) * (1 + slack.share) + allowance;

/** Checks that storage stays level over several days. `DAYS` sets how many, at least three. */
export async function run(): Promise<boolean> {
  const dayCount = Math.max(fillingDays + 1, Number(process.env.DAYS ?? 4));
  // An alert's history would otherwise go on filling for a month.
  Object.assign(limits, { alertHistoryMs: parseDuration(retention) });
  const routine = new Routine();
  const { scheduler, bugs } = routine.cluster;
  await scheduler.run(routine.setUp(retention));
  const days: Stored[] = [];
  while (days.length < dayCount) days.push(await passDay(routine));

  const kinds = [...new Set(days.flatMap((stored) => [...stored.keys()]))].sort();
  const storage = kinds.flatMap((kind): Line[] => {
    const rows = days.map((stored) => stored.get(kind)?.rows ?? 0);
    const bytes = days.map((stored) => stored.get(kind)?.bytes ?? 0);
    const met = isLevel(rows, slack.rows) && isLevel(bytes, slack.bytes);
    if (met && Math.max(...bytes) < shownBytesMin) return [];
    return [{ cells: [kind, ...rows.map((count, day) => `${count} / ${kilobytes(bytes[day]!)}`), "level"], met }];
  });
  const counted = await scheduler.run(routine.counted());
  const work: Line[] = [
    { cells: ["readings counted", `${counted}`, `${routine.sent}`], met: counted === routine.sent },
    ...Object.entries(routine.seen).map(([what, count]) => ({ cells: [what, `${count}`, "≥ 1"], met: count > 0 })),
    { cells: ["throws and broken limits", `${bugs.length}`, "0"], met: bugs.length === 0 },
  ];
  const headings = ["", ...days.map((_, day) => `day ${day + 1}`), "target"];
  return [
    report(
      `Rows / kB stored at each day's peak, with a retention of ${retention}: ${kinds.length} kinds`,
      headings,
      storage,
    ),
    report("The work done", ["", "measured", "target"], work),
  ].every(Boolean);
}
