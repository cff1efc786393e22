import type { Batch } from "../../../core/batch/batch.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { type IngestCall, Verdict } from "../../../core/protocol/messages/messages.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import type { Tuning } from "../../../core/protocol/metadata/settings.ts";
import { type Identities, identitiesIn } from "./identities.ts";
import type { KeyReceipts } from "./key-receipts.ts";

/**
 * Identities are kept this much longer than `lateness`. The margin covers the router's own retries, a reading stamped
 * on arrival when `lateness` is zero, and a clock that steps back.
 */
export const identityMarginMs = 60_000;

/** The range of reading times that a leaf accepts at one moment. */
export interface TimeBounds {
  /** A reading with its own timestamp is late before this. */
  from: number;
  /** Identities are kept from this whole ms on. A reading stamped on arrival is late only before this. */
  rememberedFrom: number;
  /** A reading after this is rejected as being in the future. */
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

/**
 * Drops duplicates: gives each row its `Verdict`, and remembers the accepted rows, by identity or by `Idempotency-Key`.
 * The caller must log the batch and save the receipts before its next await.
 */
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
    // Duplicate wins over late: the first copy did count, and the sender should be told so.
    verdicts[row] = known ? Verdict.duplicate : verdict;
  }
  return verdicts;
}
