export const dayMs = 86_400_000;

const unitsMs = { d: dayMs, h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;

/** Reads "500ms", "30s", "1.5h" or "1h30m". Undefined for anything else, and for a fraction of a millisecond. */
export function parseDuration(text: string): number | undefined {
  if (!/^(\d+(\.\d+)?(ms|[smhd])){1,5}$/.test(text)) return undefined;
  let totalMs = 0;
  for (const [, amount, unit] of text.matchAll(/([\d.]+)(ms|[smhd])/g)) {
    totalMs += Number(amount) * unitsMs[unit as keyof typeof unitsMs];
  }
  const wholeMs = Math.round(totalMs);
  return Number.isSafeInteger(wholeMs) && Math.abs(totalMs - wholeMs) < 1e-6 ? wholeMs : undefined;
}

/** The advice for a duration that uses `M`, `mo` or `Y`, which elsewhere mean months and years. Otherwise undefined. */
export function calendarUnitAdvice(text: string): string | undefined {
  if (!/\d(M|[Yy]|[Mm][Oo])(?![A-Za-z])/.test(text)) return undefined;
  return "Write 1m for a minute. Only a WINDOW takes months (1mo) and years (1y): here write days, such as 30d or 365d.";
}

/** A duration for people, in its two largest units: "20m", "2h5m", "750ms". */
export function formatDuration(durationMs: number): string {
  const parts: string[] = [];
  let restMs = Math.round(durationMs);
  for (const [unit, unitMs] of Object.entries(unitsMs)) {
    if (parts.length > 0 || restMs >= unitMs)
      parts.push(restMs >= unitMs ? `${Math.floor(restMs / unitMs)}${unit}` : "");
    restMs %= unitMs;
  }
  return parts.slice(0, 2).join("") || "0s";
}

/** Every time in the system lies in [earliestMs, latestMs): the years 1 to 9999. */
export const earliestMs = -62_135_596_800_000;
export const latestMs = 253_402_300_800_000;

/** A duration that no reading's or result's age reaches. Unlike `never`, JSON can hold it. Set no alarm by it. */
export const foreverMs = latestMs - earliestMs;

/** Later than any time or sequence: when to wake if nothing is due. JSON cannot hold it. */
export const never = Number.POSITIVE_INFINITY;

/** `toISOString` is slow, and readings that go out together are mostly of one second. */
const lastSecond = { startMs: Number.NaN, text: "" };

/** ISO 8601 in UTC with milliseconds: the form in which every time goes out. */
export function formatTime(timeMs: number): string {
  const wholeMs = Math.floor(timeMs);
  const startMs = floorTo(wholeMs, 1000);
  if (startMs !== lastSecond.startMs) {
    lastSecond.text = new Date(startMs).toISOString().slice(0, -"000Z".length);
    lastSecond.startMs = startMs;
  }
  return `${lastSecond.text}${String(wholeMs - startMs).padStart(3, "0")}Z`;
}

/** The greatest multiple of `stepMs` that is not after `timeMs`, even for times before 1970. */
export function floorTo(timeMs: number, stepMs: number): number {
  return Math.floor(timeMs / stepMs) * stepMs;
}
