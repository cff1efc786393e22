import type { Batch } from "../../../core/batch/batch.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { type IngestCall, Verdict } from "../../../core/protocol/messages/messages.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import type { Tuning } from "../../../core/protocol/metadata/settings.ts";
import { type Identities, identitiesIn } from "./identities.ts";
import type { KeyReceipts } from "./key-receipts.ts";

/**
 * Identities are kept this much longer than `lateness`. It covers the router's own retries, a reading stamped on
 * arrival when `lateness` is zero, and a clock that steps back.
 */
export const identityMarginMs = 60_000;

/** The times that a leaf takes at one moment. */
export interface TimeBounds {
  /** A reading with a time of its own is late before this. */
  from: number;
  /** Identities are kept from this whole ms on, and a reading stamped on arrival is late only before it. */
  rememberedFrom: number;
  /** A reading is from the future after this. */
  through: number;
}

export function timeBoundsAt(now: number, { lateBefore }: Directory, { clock, latenessMs }: Tuning): TimeBounds {
  if (clock === "manual") return { from: lateBefore, rememberedFrom: lateBefore, through: Number.POSITIVE_INFINITY };
  return {
    from: Math.max(lateBefore, now - latenessMs),
    rememberedFrom: Math.max(lateBefore, Math.floor(now - latenessMs - identityMarginMs)),
    through: now + limits.futureMsMax,
  };
}

type Keyed = IngestCall["keyed"] & { receipts: KeyReceipts };

/** Gives each row its `Verdict`, and remembers the accepted ones. The caller stores all before its next await. */
export function judgeRows(batch: Batch, bounds: TimeBounds, identities: Identities, keyed: Keyed | null): Uint8Array {
  const verdicts = new Uint8Array(batch.count);
  const list = identitiesIn(batch);
  for (let row = 0; row < batch.count; row++) {
    const time = batch.times[row]!;
    const stamped = batch.stamped[row] === 1;
    const byKey = keyed !== null && (keyed.all || stamped);
    const earliest = stamped ? bounds.rememberedFrom : bounds.from;
    const verdict = time > bounds.through ? Verdict.future : time < earliest ? Verdict.late : Verdict.accepted;
    const timely = verdict === Verdict.accepted;
    let known: boolean;
    if (byKey) {
      known = keyed.receipts.has(batch.source(row), keyed.positions[row]!);
      if (timely && !known) keyed.receipts.add(batch.source(row), keyed.positions[row]!);
    } else known = timely ? !identities.add(list, row) : identities.has(list, row);
    // Duplicates come first: a resend that has turned late meanwhile did count, and its sender should hear so.
    verdicts[row] = known ? Verdict.duplicate : verdict;
  }
  return verdicts;
}
