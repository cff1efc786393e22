import type { Reading } from "../scenario/questions.ts";

/** One request that held a reading. */
export interface Attempt {
  sentAt: number;
  endedAt: number;
  /** `taken` for accepted or duplicate, or else the code of its problem. Undefined if the request failed. */
  told: string | undefined;
}

export interface Sent extends Omit<Reading, "time"> {
  /** Absent for a reading that is stamped on arrival. */
  time?: number;
  firstSentAt: number;
  attempts: Attempt[];
}

/** A reading that counted, under the time that it counted at. */
export type Counted = Reading & Sent;

export const wasTold = ({ attempts }: Sent, what: string) => attempts.some(({ told }) => told === what);
