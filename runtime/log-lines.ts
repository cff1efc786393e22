import { limits } from "../core/protocol/limits.ts";
import { type LogEvent, logLevels } from "../core/protocol/log.ts";
import { formatTime } from "../core/protocol/time.ts";

const minuteMs = 60_000;
/** Issued tokens, webhook secrets, and URLs, which often hold a secret. An error's message may quote anything. */
const secretPattern = /eyJhbGciOi[\w.-]*|whsec_[\w+/=]*|https?:\/\/\S+/g;
/** Events that come in floods of near-identical lines when a host is down. They get a smaller allowance. */
const repetitive: LogEvent["event"][] = ["call_failed", "exhausted", "request_unavailable", "webhook_abandoned"];

interface Allowance {
  since: number;
  written: number;
  suppressed: number;
}

/** Turns events into lines of JSON. Each kind has its own allowance, so a flood of one hides no other. */
export class LogLines {
  readonly #allowances = new Map<LogEvent["event"], Allowance>();

  /** Undefined if this kind of event has used up the minute's lines. Its next line counts those as `suppressed`. */
  lineFor(entry: LogEvent, now: number): string | undefined {
    const { event } = entry;
    const allowance = this.#allowances.get(event) ?? { since: now, written: 0, suppressed: 0 };
    this.#allowances.set(event, allowance);
    if (now >= allowance.since + minuteMs) Object.assign(allowance, { since: now, written: 0 });
    const linesMax = repetitive.includes(event) ? limits.logRepeatsPerMinuteMax : limits.logLinesPerMinuteMax;
    if (allowance.written >= linesMax) {
      allowance.suppressed++;
      return undefined;
    }
    const suppressed = allowance.suppressed || undefined;
    Object.assign(allowance, { written: allowance.written + 1, suppressed: 0 });
    return JSON.stringify({ time: formatTime(now), level: logLevels[event], ...entry, suppressed }, (_, value) =>
      typeof value === "string" ? value.replace(secretPattern, "[hidden]").slice(0, limits.logCharactersMax) : value,
    );
  }
}
