import type { Region } from "../regions.ts";

/** Of a token's claims and of what is stored about tokens. A token of any other format is refused. */
export const tokenFormat = 1;

/** What an issued token allows. */
export interface Grant {
  /** Streams. */
  write: string[];
  /** Streams, for raw readings and ad-hoc SQL. */
  read: string[];
  /** Named queries, for their results. */
  queries: string[];
  /** The source of all that it writes. */
  source?: string | undefined;
  /** A condition on all that it reads. */
  where?: string | undefined;
  region?: Region | undefined;
}

/*
 * What the catalog's volume of tokens holds, by key:
 *
 *   keyring      the signing key
 *   token/ID     a token's record, for the list. Ids start with the time, so the oldest comes first.
 *   shard-N      a few hundred tokens in force, each with a serial number that the shard never gives again
 *   status-N     for some of the shards, which serial numbers have ended. Tokens are checked against these.
 *   token-ID     the record of an unsharded token
 *
 * Unsharded tokens are those of the first release. The keyring lists them, and no more are issued.
 */
export const keyringKey = "keyring";
export const recordPrefix = "token/";
export const unshardedRecordPrefix = "token-";
export const shardKey = (shard: number) => `shard-${shard}`;
/** Every reader asks after all of them, and a revocation rewrites one. Stored tokens rely on their number. */
export const statusKeys = Array.from({ length: 16 }, (_, index) => `status-${index}`);
export const statusKeyOf = (shard: number) => statusKeys[shard % statusKeys.length]!;

/** What a token says. It is no secret, and goes where the token itself does not. */
export type Credential = Grant & { id: string; expiresAt: number | null } & (
    | { shard: number; serial: number }
    /** Every keyring from this version on lists the token, unless it has been revoked or has expired. */
    | { keyringVersion: number }
  );

export interface Keyring {
  format: typeof tokenFormat;
  version: number;
  /** Signs every token. It is made once, and has nothing to do with the admin token. */
  key: string;
  /** When each unsharded token expires, by its id. */
  inForce: Record<string, number | null>;
}

export interface Shard {
  format: typeof tokenFormat;
  version: number;
  nextSerial: number;
  /** By id. One that has expired stays until a new token takes its place. */
  tokens: Record<string, [serial: number, expiresAt: number | null]>;
  /** The greatest id that was revoked here. None up to it is added, so a slow issue cannot undo a revocation. */
  revokedThrough: string;
}

/** A shard as it was at some version. It is published when a token is revoked, and when the shard is full. */
export interface ShardStatus {
  version: number;
  /**
   * From serial number 0 on, the lengths of alternate runs in force and ended, as in "3,1,40,2". Later numbers are in
   * force. There is at most one pair more than the shard has tokens, however many have been revoked.
   */
  runs: string;
  size: number;
  firstExpiresAt: number | null;
}

export interface StatusPage {
  format: typeof tokenFormat;
  version: number;
  /** By the shard's number. One that is missing has room, and has had nothing revoked. */
  shards: Record<number, ShardStatus>;
}

/** What the list of tokens shows. */
export interface TokenRecord extends Grant {
  format: typeof tokenFormat;
  id: string;
  name?: string | undefined;
  createdAt: number;
  expiresAt: number | null;
  /** An unsharded token has none. */
  shard?: number;
}

export function hasExpired(expiresAt: number | null, now: number): boolean {
  return expiresAt !== null && expiresAt <= now;
}

export function keyringLists(keyring: Keyring | null, id: string): boolean {
  return keyring !== null && Object.hasOwn(keyring.inForce, id);
}
