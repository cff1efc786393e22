import type { Duration, Region } from "./data.ts";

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

export interface UsageTotal {
  /** By UTC date, oldest first. */
  days: { date: string; requests: number; rowsWritten: number }[];
  bytesStored: number;
  monthlyEstimate: { requests: number; rowsWritten: number; cost: number };
  /** False if some object did not answer, whose share is then missing. */
  complete: boolean;
}

export interface Usage {
  streams: (UsageTotal & { name: string })[];
  /** What serves no one stream. */
  shared: UsageTotal;
  prices: {
    asOf: string;
    currency: string;
    perMillionRequests: number;
    perMillionRowsWritten: number;
    perGigabyteMonth: number;
  };
  notCounted: string[];
}
