import type { Row } from "../sql/plan.ts";

export type Flag = "started_midway" | "overflow" | "failover" | "truncated";

/** One window of one query, as users see it. */
export interface Result {
  query: string;
  version: number;
  start: string;
  end: string;
  closed: boolean;
  complete: boolean;
  /** 0 while the window is open. */
  revision: number;
  /** Null for a token that may see only some of the rows. */
  readingCount: number | null;
  flags: Flag[];
  rows: Row[];
  other?: Row;
}

/** A result on its way: written as JSON once, with what those who pass it on need to know beside it. */
export interface Published {
  start: number;
  version: number;
  revision: number;
  madeAt: number;
  json: string;
}
