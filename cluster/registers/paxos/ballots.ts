import type { Ballot, CopyState } from "../../../core/protocol/messages/register.ts";
import { registerHosts } from "../../../core/protocol/names.ts";

/** A copy keeps a tombstone for this long after all three have it. */
export const forgetAfterMs = 600_000;
/**
 * Where nothing is stored, a ballot or swap this old is refused, since a tombstone that would have stopped it may have
 * been forgotten. So safety needs no bound on delay, only clock skew below `forgetAfterMs - staleAfterMs`.
 */
export const staleAfterMs = 300_000;

export const ballotAt = (timeMs: number, copy: number): Ballot => Math.floor(timeMs) * registerHosts.length + copy;
export const copyOf = (ballot: Ballot) => ballot % registerHosts.length;
export const timeOf = (ballot: Ballot) => Math.floor(ballot / registerHosts.length);

/** If two copies agree, their value was chosen, and no later value had been chosen when the first of them was asked. */
export function agree(left: CopyState, right: CopyState): boolean {
  return left.accepted === right.accepted || (left.blank && right.blank);
}
