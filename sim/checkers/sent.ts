import type { Region } from "../../core/protocol/regions.ts";
import type { Reading } from "../scenario/query-model.ts";

/** One request that carried a reading. */
export interface Attempt {
  sentAt: number;
  /** The present, while it is under way. */
  endedAt: number;
  /** `taken` if it was accepted or a duplicate, otherwise the code of its problem. Undefined if it has no reply. */
  answer: string | undefined;
  region: Region;
}

export interface Sent extends Omit<Reading, "time"> {
  /** Absent for a reading that is stamped on arrival. */
  time?: number;
  firstSentAt: number;
  attempts: Attempt[];
}

/** A reading that was counted, with the time that it was counted at. */
export type Counted = Reading & Sent;

/** The times that the reading may have: its own, or any at which it may have been stamped. */
export function timesOf({ time, firstSentAt, attempts }: Sent): { oldest: number; newest: number } {
  if (time !== undefined) return { oldest: time, newest: time };
  return { oldest: firstSentAt, newest: Math.max(...attempts.map(({ endedAt }) => endedAt)) };
}

/** The regions that the reading was sent from. Each may have a copy of it, until the archive has been searched. */
export const regionsOf = ({ attempts }: Sent) => new Set(attempts.map(({ region }) => region)).size;

export const wasAnswered = ({ attempts }: Sent, what: string) => attempts.some(({ answer }) => answer === what);
