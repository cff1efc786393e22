import type { ParseSettings } from "./streams.ts";

// These files are the published types, so they import nothing of the server's. Times in replies are ISO 8601 in UTC.

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export type Row = Record<string, Json>;

/** Such as "500ms", "30s", "1h30m" or "7d". */
export type Duration = string;

/** A date, Unix milliseconds, ISO 8601, or an offset from now such as "-6h". */
export type Time = Date | number | string;

export type Region = "wnam" | "enam" | "weur" | "eeur" | "apac" | "oc" | "sam" | "afr" | "me";

export interface Counts {
  accepted: number;
  /** Accepted before, perhaps by an earlier try of the same request. */
  duplicate: number;
  late: number;
  rejected: number;
}

/** Why one reading of a request did not count. */
export interface Problem {
  /** Its position in the request, from 0. */
  index: number;
  /** The line on which it starts, from 1. */
  line: number;
  code: string;
  source?: string;
  message: string;
}

export interface Receipt extends Counts {
  /** The first 100. */
  problems: Problem[];
  warnings?: string[];
  /** Only for a body that starts with a `#bridgenet-repeats` line: how the stream and the token have bodies read. */
  parsing?: ParseSettings & { dedupe: boolean; forcedSource?: string };
}

/** One window of one query. A later one with the same `query` and `start` replaces it. */
export interface Result<R = Row> {
  query: string;
  version: number;
  start: string;
  end: string;
  closed: boolean;
  /** False while a cell is known to be missing. */
  complete: boolean;
  /** 0 while the window is open. */
  revision: number;
  /** Null for a token that sees only some of the rows. */
  readingCount: number | null;
  flags: string[];
  rows: R[];
  /** The groups past `maxGroups`, together. */
  other?: R;
}

/** What a subscription asks for. `where` picks rows of a query's results. */
export type Interest = { sql: string; where?: string } | { query: string; where?: string } | { alert: string };

/** What a subscription yields. To go on after one in another process, keep its `cursor`. */
export type Message<R = Row> = { cursor: string } & (
  | { type: "subscribed"; warnings: string[] }
  | { type: "readings"; readings: R[] }
  | { type: "result"; result: Result<R> }
  | {
      type: "alert";
      alert: string;
      state: "firing" | "resolved";
      group: Row;
      row: R | null;
      since: string;
      time: string;
    }
  | { type: "gap"; reason: string }
);
