import type { Region } from "../regions.ts";

/** The version of a token's claims and of the stored token records. A token of any other format is refused. */
export const tokenFormat = 1;

/** What an issued token allows. */
export interface Grant {
  /** The streams that it may write to. */
  write: string[];
  /** The streams whose raw readings it may read, and run ad-hoc SQL on. */
  read: string[];
  /** The named queries whose results it may read. */
  queries: string[];
  /** The streams whose stored readings it may read. Absent in tokens of earlier releases, which may read none. */
  history?: string[];
  /** The source that is given to every reading it writes. */
  source?: string | undefined;
  /** The token's fence: a SQL condition on everything that it reads. */
  where?: string | undefined;
  region?: Region | undefined;
}

export type Scope = "write" | "read" | "queries" | "history";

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
/** A `KeyringCopy` reads all these pages, and a revocation rewrites one. Issued tokens depend on their number. */
export const statusKeys = Array.from({ length: 16 }, (_, index) => `status-${index}`);
export const statusKeyOf = (shard: number) => statusKeys[shard % statusKeys.length]!;

/** A token's claims without the signature. They are no secret, so they can be passed where the token must not. */
export type Credential = Grant & { id: string; expiresAt: number | null } & (
    | { shard: number; serial: number }
    /** An unsharded token. Every keyring from this version on lists it, unless it is revoked or has expired. */
    | { keyringVersion: number }
  );

export interface Keyring {
  format: typeof tokenFormat;
  version: number;
  /** Signs every token. It is made once, and is independent of the admin token. */
  key: string;
  /** When each unsharded token expires, by its id. */
  inForce: Record<string, number | null>;
}

export interface Shard {
  format: typeof tokenFormat;
  version: number;
  nextSerial: number;
  /** By token id. An expired token stays until a new token takes its place. */
  tokens: Record<string, [serial: number, expiresAt: number | null]>;
  /** The greatest id revoked here. No id up to it may be added, so a slow issue cannot undo a revocation. */
  revokedThrough: string;
}

/** A summary of a shard at some version. It is published when a token is revoked, and when the shard is full. */
export interface ShardStatus {
  version: number;
  /**
   * Run lengths from serial number 0, alternately in force and ended, as in "3,1,40,2". Later numbers are in force.
   * There is at most one pair more than the shard has tokens, however many have been revoked.
   */
  runs: string;
  size: number;
  firstExpiresAt: number | null;
}

export interface StatusPage {
  format: typeof tokenFormat;
  version: number;
  /** By shard number. A shard that is missing has room, and has had nothing revoked. */
  shards: Record<number, ShardStatus>;
}

/** What the list of tokens shows. */
export interface TokenRecord extends Grant {
  format: typeof tokenFormat;
  id: string;
  name?: string | undefined;
  createdAt: number;
  expiresAt: number | null;
  /** Absent for an unsharded token. */
  shard?: number;
}

export function hasExpired(expiresAt: number | null, now: number): boolean {
  return expiresAt !== null && expiresAt <= now;
}

export function keyringLists(keyring: Keyring | null, id: string): boolean {
  return keyring !== null && Object.hasOwn(keyring.inForce, id);
}
