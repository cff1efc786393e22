import { limits } from "../../../core/protocol/limits.ts";
import { isNearlyFull, percentFull } from "../../../runtime/storage/fullness.ts";

/*
 * A leaf's identities, key receipts, log, unsure readings and source records share one limit, `leafBytesMax`. None may
 * be dropped early, or a reading could be lost or count twice. So a full leaf refuses readings until some can go.
 */

const advice = {
  bucket: "It cannot write to the bucket, and keeps every reading until it can. Check R2 and the bucket's binding.",
  settling:
    "It holds old readings that wait to be compared with the archive, which needs every cell and the bucket in reach.",
  seal: "It was upgraded, and remembers each reading until the time of those from before the upgrade is sealed. Seal the stream up to where its readings are complete.",
  lateness:
    "It was upgraded, and remembers each reading until those from before the upgrade are late. Shorten `lateness`, or send less.",
  traffic:
    "It remembers each reading for some minutes, and keeps it whole until the archive, queries and subscribers have it. Send less.",
} as const;

/** What keeps a leaf from freeing its storage. */
export type Holdup = keyof typeof advice;

/** The refusal's message if a leaf that stores this much is full; otherwise undefined. */
export function whyFull(storedBytes: number, holdup: Holdup): string | undefined {
  if (storedBytes < limits.leafBytesMax) return undefined;
  return `A cell of this stream is full: it stores ${limits.leafBytesMax} bytes (leafBytesMax). ${advice[holdup]}`;
}

export function storageWarning(storedBytes: number, holdup: Holdup): string | undefined {
  if (!isNearlyFull(storedBytes, limits.leafBytesMax)) return undefined;
  const share = percentFull(storedBytes, limits.leafBytesMax);
  return `A cell of this stream is ${share} full (leafBytesMax), and will refuse readings at 100%. ${advice[holdup]}`;
}

/** Two such leaves can merge without filling the survivor. */
export function isSmallEnoughToMerge(storedBytes: number): boolean {
  return storedBytes <= limits.leafBytesMax / 2;
}
