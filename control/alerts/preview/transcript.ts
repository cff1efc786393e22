import { type Change, messageOf } from "../../../core/alerts/group.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { earliestMs, parseDuration } from "../../../core/protocol/time.ts";
import { answerMeterOf } from "../../archive/budget.ts";

/** Gathers what a preview finds. */
export class Transcript {
  readonly meter = answerMeterOf(undefined);
  readonly warnings = new Set<string>();
  complete = true;
  /** The time up to which the rule has been run. */
  through = earliestMs;
  readonly #alert: string;
  readonly #repeatMs: number;
  readonly #listed: Change[] = [];
  readonly #counts = { fired: 0, resolved: 0, repeated: 0 };
  /** By key, when each group that is firing fired. */
  readonly #firedAt = new Map<string, number>();
  #characters = 0;

  constructor(alert: string, repeat: string | undefined) {
    this.#alert = alert;
    this.#repeatMs = repeat === undefined ? Number.POSITIVE_INFINITY : parseDuration(repeat)!;
  }

  /** One group's changes must come in order. */
  add(change: Change): void {
    const { key, state, time, past } = change;
    this.#counts[state === "firing" ? "fired" : "resolved"]++;
    if (state === "resolved") this.#countRepeats(key, time);
    else if (!past) this.#firedAt.set(key, time);
    if (this.#listed.length === limits.previewChangesMax || this.#characters > limits.previewCharactersMax) return;
    this.#listed.push(change);
    this.#characters += JSON.stringify(change).length;
  }

  finish() {
    const firingCount = this.#firedAt.size;
    for (const key of this.#firedAt.keys()) this.#countRepeats(key, this.through);
    const changes = this.#listed
      .sort((left, right) => left.time - right.time)
      .map((each) => messageOf(this.#alert, each));
    const truncated = changes.length < this.#counts.fired + this.#counts.resolved;
    return { changes, truncated, ...this.#counts, firingCount, complete: this.complete, warnings: [...this.warnings] };
  }

  #countRepeats(key: string, until: number): void {
    this.#counts.repeated += Math.max(0, Math.ceil((until - this.#firedAt.get(key)!) / this.#repeatMs) - 1);
    this.#firedAt.delete(key);
  }
}
