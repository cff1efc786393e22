import type { DirectoryHolder } from "../../../cluster/directory/editor.ts";
import { hullOf, type TimeSpan } from "../../../core/archive/spans.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { Floors } from "../../../core/protocol/messages/messages.ts";
import { unarchivedLatenessMs } from "../../../core/protocol/metadata/settings.ts";
import { earliestMs, never } from "../../../core/protocol/time.ts";
import type { Tunables } from "../../../core/protocol/tunables.ts";

/** An earlier release kept identities this much longer than `lateness`, for retries and for clocks that step back. */
const unarchivedMarginMs = 60_000;
/** Arrivals are noted in this many steps to an `identityMs`. */
const stepsPerHorizon = 4;

export interface HorizonState extends Floors {
  /** Oldest first: the identities that arrived by `at` are all from before the time `before`. */
  arrivals: { at: number; before: number }[];
  /** The times of the readings that an earlier release left in the log. The rendezvous may not have them yet. */
  leftInLog?: TimeSpan;
}

type Holder = Pick<DirectoryHolder, "directory" | "tuning">;

/** The time from which an earlier release would still hold identities. */
function unarchivedKeptFrom({ directory, tuning }: Holder, now: number): number {
  if (tuning.clock === "manual") return directory.lateBefore;
  return Math.max(directory.lateBefore, Math.floor(now - unarchivedLatenessMs(tuning) - unarchivedMarginMs));
}

/** For a leaf's first run under this release. `used` says whether it has logged or been handed any reading. */
export function newHorizonState(holder: Holder, now: number, used: boolean): HorizonState {
  const upgraded = used || holder.directory.unarchived !== null;
  return {
    forgottenBefore: upgraded ? unarchivedKeptFrom(holder, now) : earliestMs,
    floor: earliestMs - 1,
    arrivals: [],
  };
}

/**
 * How far back a leaf can tell a new reading from a resend. Both floors only rise, so a reading that the leaf was once
 * unsure of is never taken for new.
 *
 * Identities are dropped by their readings' times, up to the newest that arrived `identityMs` ago. So a stream's first
 * readings are remembered that long however old they are, and a clock that is stuck holds nothing back. Those of recent
 * and future times are kept unless they are sealed, so that one fast clock does not make the leaf forget all the others.
 */
export class Horizon {
  readonly #holder: Holder;
  readonly #tunables: Tunables;
  readonly #state: HorizonState;
  readonly #save: () => void;

  /** `save` must persist `state`. */
  constructor(holder: Holder, tunables: Tunables, state: HorizonState, save: () => void) {
    this.#holder = holder;
    this.#tunables = tunables;
    this.#state = state;
    this.#save = save;
  }

  get floors(): Floors {
    return { forgottenBefore: this.#state.forgottenBefore, floor: this.#state.floor };
  }

  /** As `Directory.unarchived`, with what this leaf has yet to ship. */
  get unarchived(): TimeSpan | null | undefined {
    const [{ unarchived }, { leftInLog }] = [this.#holder.directory, this.#state];
    return unarchived === undefined || !leftInLog ? unarchived : hullOf([unarchived, leftInLog]);
  }

  /** Whether identities are kept by an earlier release's rule, since the archive lacks some of their readings. */
  get keepsUnarchived(): boolean {
    return this.#state.forgottenBefore < this.#unarchivedTo;
  }

  /** When `advance` will pass every identity that is held now. */
  get expiresAt(): number {
    const { arrivals } = this.#state;
    if (arrivals.length === 0) return never;
    const before = Math.max(...arrivals.map((arrival) => arrival.before));
    const { directory, tuning } = this.#holder;
    const { at } = arrivals.at(-1)!;
    const sealed = before <= this.#sealedBefore;
    if (!sealed && tuning.clock === "manual" && before > at + limits.futureMsMax) return never;
    const agedAt = Math.max(at, sealed ? earliestMs : before) + this.#tunables.identityMs;
    const unarchived = Math.min(before, this.#unarchivedTo);
    if (!this.keepsUnarchived || unarchived <= directory.lateBefore) return agedAt;
    if (tuning.clock === "manual") return never;
    return Math.max(agedAt, unarchived + unarchivedLatenessMs(tuning) + unarchivedMarginMs);
  }

  raise({ forgottenBefore = earliestMs, floor = earliestMs - 1 }: Partial<Floors>): void {
    const state = this.#state;
    if (forgottenBefore <= state.forgottenBefore && floor <= state.floor) return;
    state.forgottenBefore = Math.max(state.forgottenBefore, forgottenBefore);
    state.floor = Math.max(state.floor, floor);
    this.#save();
  }

  /** Notes that identities from before the time `before` have been added. */
  noteArrival(now: number, before: number): void {
    const { arrivals } = this.#state;
    const last = arrivals.at(-1);
    if (last && last.at >= now) last.before = Math.max(last.before, before);
    else {
      this.#mergeAged(now);
      arrivals.push({ at: now + this.#tunables.identityMs / stepsPerHorizon, before });
    }
  }

  /** Returns the time before which identities may be dropped. The caller must save the state in the same commit. */
  advance(now: number): number {
    const state = this.#state;
    const aged = this.#mergeAged(now);
    if (!aged) return state.forgottenBefore;
    const byClock = Math.max(Math.floor(now - this.#tunables.identityMs), this.#sealedBefore);
    const reached = Math.min(aged.before, byClock, this.#unarchivedLimit(now));
    state.forgottenBefore = Math.max(state.forgottenBefore, reached);
    if (aged.before <= state.forgottenBefore) state.arrivals.shift();
    return state.forgottenBefore;
  }

  get #sealedBefore(): number {
    const { directory, tuning } = this.#holder;
    return tuning.clock === "manual" ? directory.lateBefore : earliestMs;
  }

  /** Until the directory says otherwise, any time may be unarchived. */
  get #unarchivedTo(): number {
    const { unarchived } = this;
    return unarchived === undefined ? never : (unarchived?.to ?? earliestMs);
  }

  #unarchivedLimit(now: number): number {
    const keptFrom = unarchivedKeptFrom(this.#holder, now);
    return this.keepsUnarchived && keptFrom < this.#unarchivedTo ? keptFrom : never;
  }

  /** Makes the arrivals that are `identityMs` old into one, and returns it. */
  #mergeAged(now: number) {
    const { arrivals } = this.#state;
    const aged = arrivals.filter(({ at }) => at + this.#tunables.identityMs <= now);
    if (aged.length === 0) return undefined;
    const merged = { at: aged.at(-1)!.at, before: Math.max(...aged.map(({ before }) => before)) };
    arrivals.splice(0, aged.length, merged);
    return merged;
  }
}
