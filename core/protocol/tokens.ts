import type { Region } from "./regions.ts";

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

/** What a token says. It is no secret, and goes where the token itself does not. */
export interface Pass extends Grant {
  id: string;
  expiresAt: number | null;
  /** Every keyring from this version on lists the token, unless it has been revoked or has expired. */
  keyringVersion: number;
}

/** All that is needed to judge any token. It lists those in force, so a revocation leaves nothing behind. */
export interface Keyring {
  format: typeof tokenFormat;
  version: number;
  /** Signs every token. It is made once, and has nothing to do with the admin token. */
  key: string;
  /** When each expires, by its id. */
  inForce: Record<string, number | null>;
}

/** What the list of tokens shows. */
export interface TokenRecord extends Grant {
  format: typeof tokenFormat;
  id: string;
  name?: string | undefined;
  createdAt: number;
  expiresAt: number | null;
}

export function hasExpired(expiresAt: number | null, now: number): boolean {
  return expiresAt !== null && expiresAt <= now;
}

export function lists(keyring: Keyring | null, id: string): boolean {
  return keyring !== null && Object.hasOwn(keyring.inForce, id);
}
