/** What a cell has to do in each epoch, oldest first, as shares of what it can do. */
export interface Load {
  /** Readings at a leaf; groups of partial aggregates further up. */
  work: Float64Array;
  calls: Float64Array;
}

/** Half of what the platform gives one object. */
export const callsPerSecondMax = 500;
/** Groups that a cell above the leaves can decode and merge, leaving half its time. */
export const groupsPerSecondMax = 100_000;

/** `cellCapacity` already allows for the calls that bring the readings, so the larger share is the load. */
export function leafLoad({ work, calls }: Load): Float64Array {
  return work.map((share, epoch) => Math.max(share, calls[epoch]!));
}

export function branchLoad({ work, calls }: Load): Float64Array {
  return work.map((share, epoch) => share + calls[epoch]!);
}

/** "1.25 of its capacity", for reasons. */
export const inShares = (share: number) => `${share.toFixed(2)} of its capacity`;
