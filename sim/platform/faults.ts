import type { Random } from "./random.ts";

/** How often each kind of fault is injected. All but the durations are probabilities. */
export interface Faults {
  /** Per message. The caller learns of a loss at once or at its deadline, with equal probability. */
  requestLoss: number;
  replyLoss: number;
  duplication: number;
  /** Per message: it is delayed by up to `delayMsMax`, which may be past the caller's deadline. */
  delay: number;
  delayMsMax: number;
  /** Per turn: the object restarts, either before its writes commit, or after that but before it answers. */
  restart: number;
  /** Per write, and per setting of an alarm: it fails. */
  storageFailure: number;
  /** Per operation on the bucket: it gets no answer, and half the time has run all the same. */
  bucketFailure: number;
  /** Per alarm: it runs up to a minute late. */
  lateAlarm: number;
  /** Per alarm: it runs again. */
  repeatedAlarm: number;
  /** An object's clock is off by up to this much. The offset is drawn again at each cold start. */
  skewMsMax: number;
}

/** The faults that strike by chance. */
export type FaultKind = Exclude<keyof Faults, `${string}Max`>;

export const noFaults: Faults = {
  requestLoss: 0,
  replyLoss: 0,
  duplication: 0,
  delay: 0,
  delayMsMax: 0,
  restart: 0,
  storageFailure: 0,
  bucketFailure: 0,
  lateAlarm: 0,
  repeatedAlarm: 0,
  skewMsMax: 0,
};

/** Each kind is off in some runs, since one fault can hide another. */
export function randomFaults(random: Random): Faults {
  const upTo = (most: number) => (random.chance(0.3) ? 0 : random.next() * most);
  return {
    requestLoss: upTo(0.15),
    replyLoss: upTo(0.15),
    duplication: upTo(0.15),
    delay: upTo(0.15),
    delayMsMax: random.pick([200, 3000, 20_000]),
    restart: upTo(0.04),
    storageFailure: upTo(0.01),
    bucketFailure: upTo(0.2),
    lateAlarm: upTo(0.3),
    repeatedAlarm: upTo(0.1),
    skewMsMax: Math.round(upTo(3000)),
  };
}

/** The one error that may abort an object without being a bug. */
export class InjectedFailure extends Error {}
