import type { Region } from "../regions.ts";
import type { Counts } from "./parcel.ts";
import type { SourceRecord } from "./sources.ts";

/** Something that has ended up away from the leaf that owns its slots. Each part must arrive exactly once. */
export interface Transfer {
  /** Records, or changes to them, to merge in. */
  sources?: SourceRecord[] | undefined;
  /** To add to the stream's totals. */
  counts?: Counts | undefined;
  /** Acknowledged readings, which the receiver takes as unsure. */
  readings?: (Origin & { batch: Uint8Array }) | undefined;
}

/** What an unsure reading keeps of the request that it came in. */
export interface Origin {
  region: Region;
  /** The hash of the request's `Idempotency-Key`, if some of its readings have no time of their own. */
  key?: number | undefined;
  /** Another leaf has sent the readings to their subscribers. */
  forwarded?: true | undefined;
}

/** By sender, the id of a call that carried transfers. */
export type TransferIds = Record<number, number>;
