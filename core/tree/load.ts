/** A cell's load in each epoch, oldest first, as shares of its capacity. */
export interface Load {
  /** Readings at a leaf; groups of partial aggregates further up. */
  work: Float64Array;
  calls: Float64Array;
}

/** Half of the platform's limit for one object. */
export const callsPerSecondMax = 500;
/** The groups that an inner cell or the rendezvous can decode and merge in half its time. */
export const groupsPerSecondMax = 100_000;

/** `cellCapacity` already allows for the calls that bring the readings, so the larger share is the load. */
export function leafLoad({ work, calls }: Load): Float64Array {
  return work.map((share, epoch) => Math.max(share, calls[epoch]!));
}

export function branchLoad({ work, calls }: Load): Float64Array {
  return work.map((share, epoch) => share + calls[epoch]!);
}

/** Formats a load for messages to users. */
export const inShares = (share: number) => `${share.toFixed(2)} of its capacity`;
