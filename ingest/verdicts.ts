import { Batch } from "../core/batch/batch.ts";
import type { Part } from "../core/formats/decode.ts";
import { type Counts, noCounts } from "../core/protocol/data/parcel.ts";
import type { Rejection } from "../core/protocol/data/sources.ts";
import { limits } from "../core/protocol/limits.ts";
import { type IngestVerdicts, Verdict } from "../core/protocol/messages/messages.ts";
import type { Directory } from "../core/protocol/metadata/directory.ts";
import { tuningOf } from "../core/protocol/metadata/settings.ts";
import type { Problem } from "../core/protocol/schemas/replies.ts";
import { formatDuration, formatTime } from "../core/protocol/time.ts";

const hourMs = 3_600_000;
/** Seconds that are read as nanoseconds, as on InfluxDB's routes, land in 1970 too. */
const unsetHint =
  " The sender's clock looks unset: set it, or send no time. If the clock is right, set `precision` to its unit.";

/** The problems to report for the rows that a leaf found late, in the future or before `notBefore`. */
export function problemsOf(part: Part, { verdicts, judgedAt }: IngestVerdicts, directory: Directory): Problem[] {
  const batch = new Batch(part.bytes);
  const problems: Problem[] = [];
  for (let row = 0; row < verdicts.length && problems.length < limits.problemsMax; row++) {
    const verdict = verdicts[row]!;
    if (verdict === Verdict.accepted || verdict === Verdict.duplicate) continue;
    const { code, message } = explainVerdict(verdict, batch.times[row]!, judgedAt, directory);
    problems.push({ index: part.indexes[row]!, line: part.lines[row]!, code, source: batch.source(row), message });
  }
  return problems;
}

export function explainVerdict(verdict: number, time: number, now: number, directory: Directory) {
  if (verdict === Verdict.unsetClock) return { code: "unset_clock", message: whyUnset(time, directory) };
  return verdict === Verdict.late
    ? { code: "late", message: whyLate(time, now, directory) }
    : { code: "future_time", message: whyFuture(time, now) };
}

function whyLate(time: number, now: number, { settings, lateBefore }: Directory): string {
  const { clock, latenessMs, readingRetentionMs } = tuningOf(settings);
  const stamp = `The time ${formatTime(time)}`;
  if (clock === "manual" && time < lateBefore) {
    return `${stamp} is before ${formatTime(lateBefore)}, up to which the stream is sealed.`;
  }
  const limitMs = Math.min(latenessMs, readingRetentionMs);
  if (clock === "wall" && time < now - limitMs) {
    const setting = `the stream's ${limitMs === latenessMs ? "lateness" : "readingRetention"} is ${formatDuration(limitMs)}`;
    return `${stamp} is ${formatDuration(now - time)} old, and ${setting}, so it counts in no window.${zoneHint(now - time)}`;
  }
  return `${stamp} lies among readings from before the stream's upgrade, which are in no archive, so it could not be told from a resend. Earlier and later times count.`;
}

function whyUnset(time: number, { settings }: Directory): string {
  const notBefore = formatTime(tuningOf(settings).notBefore);
  return `The time ${formatTime(time)} is before the stream's notBefore, ${notBefore}.${unsetHint} To import readings this old, lower \`notBefore\`.`;
}

function whyFuture(time: number, now: number): string {
  const limit = formatDuration(limits.futureMsMax);
  const hint = zoneHint(time - now) || " Check the sender's clock, and `precision` if the time is a number.";
  return `The time ${formatTime(time)} is ${formatDuration(time - now)} ahead, and at most ${limit} is allowed.${hint}`;
}

/** Zones differ from UTC by a whole number of quarter hours, from one hour to fourteen. */
function zoneHint(offByMs: number): string {
  const quarters = Math.round(offByMs / (hourMs / 4));
  const likeAZone = quarters >= 4 && quarters <= 56 && Math.abs(offByMs - quarters * (hourMs / 4)) < 3 * 60_000;
  return likeAZone ? " If the sender stamps local time, name its zone in the setting `inputTimezone`." : "";
}

/** The verdicts as a sender is told them: an unsure reading is durable, and will count once. */
export function asReplied(verdicts: Uint8Array): Uint8Array {
  if (!verdicts.includes(Verdict.unsure)) return verdicts;
  return verdicts.map((verdict) => (verdict === Verdict.unsure ? Verdict.accepted : verdict));
}

/** Unsure rows are left out, since they are counted when they are settled. */
export function countVerdicts(verdicts: Uint8Array, rejections: Rejection[]): Counts {
  const counts = noCounts();
  for (const { count } of rejections) counts.rejected += count;
  for (let row = 0; row < verdicts.length; row++) {
    const verdict = verdicts[row];
    if (verdict === Verdict.accepted) counts.accepted++;
    else if (verdict === Verdict.duplicate) counts.duplicate++;
    else if (verdict === Verdict.late) counts.late++;
    else if (verdict !== Verdict.unsure) counts.rejected++;
  }
  return counts;
}
