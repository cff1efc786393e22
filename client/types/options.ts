import type { BridgenetError } from "../error.ts";
import type { ParseSettings, Region, Time } from "./api.ts";

export interface ClientOptions {
  url: string | URL;
  token: string;
  /** How often a call that may yet succeed is tried again, within five minutes. 9 unless given. */
  retries?: number;
  /** Ends every call, writer and subscription of this client. */
  signal?: AbortSignal;
  /** Replaces the global `fetch`, except for subscriptions. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface CallOptions {
  signal?: AbortSignal;
  retries?: number;
}

export interface RequestOptions extends CallOptions {
  /** Text and bytes go as they are, anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  /** The URL's parameters. Null and undefined are left out. */
  parameters?: Record<string, unknown>;
}

export interface QueryOptions extends CallOptions {
  /** How far back new SQL covers stored readings: "all", "none" or a time. By default, 1,000 windows. */
  backfill?: Time;
}

export interface LatestOptions extends CallOptions {
  /** Skips open windows. */
  closed?: boolean;
  /** A condition on the query's columns, which picks rows. */
  where?: string;
}

export interface ResultsOptions extends CallOptions {
  /** Selects the windows with `from` ≤ start < `to`. */
  from?: Time;
  to?: Time;
  /** With "end", `from` and `to` select on a window's end. */
  by?: "start" | "end";
  /** A condition on the query's columns, which picks rows. */
  where?: string;
  /** Reads this version's results. By default each window comes from the newest version that has it. */
  version?: number;
  /** Gives each group a row in each closed window of the range. */
  fill?: "null" | "previous" | "linear" | number;
  /** Results in a request. 1,000 unless given. */
  pageSize?: number;
}

/** Picks the stored readings that meet all that is given: `from` ≤ time < `to`, a source, and a SQL condition. */
export interface Selection {
  from?: Time;
  to?: Time;
  source?: string | string[];
  where?: string;
}

interface ReadBackOptions extends Selection, CallOptions {
  /** The fields to give, besides `source` and `time`. */
  fields?: string[];
  /** "desc" is newest first. */
  order?: "asc" | "desc";
}

export interface PageOptions extends ReadBackOptions {
  /** 1,000 unless given. */
  limit?: number;
  /** The `next` of the page before. */
  after?: string;
}

export interface ListOptions extends ReadBackOptions {
  /** Readings in a request. 1,000 unless given. */
  pageSize?: number;
}

export interface ExportOptions extends ReadBackOptions {
  format: "csv" | "ndjson" | "parquet";
  /** Called with each warning, such as that the range reaches readings that are no longer stored. */
  onWarning?: (warning: string) => void;
}

export interface DeleteOptions extends Selection, CallOptions {
  /** Only counts them. */
  dryRun?: boolean;
}

/** The range is everything unless given. */
export interface SqlOptions extends CallOptions {
  from?: Time;
  to?: Time;
}

/** How readings are read. Each overrides the stream's setting. `encoding` applies only to bytes and Blobs. */
export interface ReadingOptions extends ParseSettings {
  /** The source of readings that name none. */
  source?: string;
  region?: Region;
  /** The unit of numeric times. */
  precision?: "s" | "ms" | "us" | "ns";
  /** Text fields for every reading. */
  tags?: Record<string, string>;
}

export interface SendOptions extends ReadingOptions, CallOptions {
  /** Made for each call unless given. */
  idempotencyKey?: string;
  /** A Blob's own type unless given. With neither, the format is known by content. */
  contentType?: string;
}

export interface WriterOptions extends ReadingOptions {
  /** How long a reading waits for others to join it. 1,000 unless given. */
  delayMs?: number;
  /** Readings in a request. 5,000 unless given. */
  batchMax?: number;
  /** The most readings that may be queued or in flight. Further ones are dropped. 100,000 unless given. */
  queueMax?: number;
  /** How long a batch is tried before it is dropped. Five minutes unless given; more is safe if readings have times. */
  retryMs?: number;
  /** Called for each dropped reading, and for the first 100 of each request that were late or rejected. */
  onProblem?: (problem: { code: string; message: string; reading: unknown }) => void;
  /** Drops whatever has not been sent. */
  signal?: AbortSignal;
}

export type ConnectionState = "connecting" | "live" | "reconnecting" | "closed";

export interface SubscribeOptions {
  /** Resumes after the message that had this cursor. */
  cursor?: string;
  region?: Region;
  /** Called at each change of state; with `reconnecting`, it also gets the cause. */
  onState?: (state: ConnectionState, cause?: BridgenetError) => void;
  /** The time between pings. A socket that is silent for two or three of them is replaced. 15,000 unless given. */
  pingMs?: number;
  /** Ends the iteration, without an error. */
  signal?: AbortSignal;
}
