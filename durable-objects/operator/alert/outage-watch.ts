import { type Spans, union } from "../../../core/archive/spans.ts";
import { floorTo } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { Records } from "../../../runtime/storage/records.ts";

const outagesKey = "outages";
const wokeKey = "woke";
/** An alarm that is later than this is taken to follow an outage. */
const lateMs = 1000;
const outagesMax = 32;

/**
 * Finds the times at which the service was down. Nothing runs then, so all that shows one is an alarm that comes late.
 */
export class OutageWatch {
  /** The last few. */
  outages: Spans;
  readonly #port: Port;
  readonly #records: Records;
  readonly #local: Records;
  #wokeAt: number;

  /** The standby gets neither `local` nor word of these alarms, since that would treble what each of them costs. */
  constructor(port: Port, records: Records, local: Records) {
    this.#port = port;
    this.#records = records;
    this.#local = local;
    this.outages = records.get<Spans>(outagesKey) ?? [];
    // A successor cannot know when the primary before it last woke.
    this.#wokeAt = local.ensure(wokeKey, port.now());
  }

  /** For work that was due at `dueAt`, and is starting only now. */
  noteStart(dueAt: number): void {
    const now = this.#port.now();
    if (now - dueAt <= lateMs) return;
    this.outages = union(this.outages, [{ from: dueAt, to: now }]).slice(-outagesMax);
    this.#records.put(outagesKey, this.outages);
  }

  /** Wakes at least every `everyMs` while the alert rests, and notes if it is late. Call it after every event. */
  keepWatch(rest: { from: number; to: number }, everyMs: number): void {
    const stepMs = Math.ceil((rest.to - rest.from) / Math.ceil((rest.to - rest.from) / everyMs));
    const nextWake = () => rest.from + floorTo(Math.max(0, this.#wokeAt - rest.from), stepMs) + stepMs;
    const now = this.#port.now();
    if (nextWake() < rest.to && nextWake() <= now) {
      this.noteStart(nextWake());
      this.#wokeAt = now;
      this.#local.put(wokeKey, now);
    }
    if (nextWake() < rest.to) this.#port.wakeBy(nextWake());
  }
}
