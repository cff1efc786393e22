import type { Duration, Json, Region } from "./data.ts";

/** A scope that is left out grants nothing. */
export interface Grant {
  name?: string;
  write?: string[];
  read?: string[];
  queries?: string[];
  source?: string;
  where?: string;
  region?: Region;
  expiresIn?: Duration;
}

export interface Token {
  id: string;
  name: string | null;
  write: string[];
  read: string[];
  queries: string[];
  source: string | null;
  where: string | null;
  region: Region | null;
  createdAt: string;
  expiresAt: string | null;
}

export type Usage = Record<string, Json>;
