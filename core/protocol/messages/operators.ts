import type { Stage } from "../../planner/stage.ts";
import type { Shape, Tuple } from "../../sql/plan/derived/plan.ts";
import type { Flag, PublishedResult } from "../data/result.ts";
import type { AlertStatus, AlertWork } from "../metadata/alerts.ts";
import type { Demand, DerivedSql, RevisionBound } from "../metadata/directory.ts";
import type { Tuning } from "../metadata/settings.ts";
import type { Host } from "../regions.ts";
import type { RangeRows } from "./replication.ts";
import type { Nothing, Reply } from "./reply.ts";

/**
 * Results run from a rendezvous to an operator, and from an operator to its readers. Calls the other way come from an
 * alarm or from a Worker. An operator that has moved answers `gone`, and its seat says where to.
 */
export interface OperatorProtocol {
  /** Brings a blank operator to life, if the catalog agrees. Of two configurations, the later holds. */
  configure(
    request: StreamQueryWork | DerivedQueryWork | AlertWork,
  ): Reply<{ highest: RevisionBound; gateways: string[] }>;
  record(request: RecordRequest): Reply;
  feed(request: FeedRequest): Reply<{ wanted: boolean }>;
  follow(request: FollowRequest): Reply;
  /** `fresh` if the gateway had no watch, or had let it lapse. */
  watch(request: WatchRequest): Reply<{ fresh: boolean }>;
  /** Answers once its inputs know what it wants of them, and names those that are operators. */
  connect(request: Nothing): Reply<{ next: string[] }>;
  /** Answers once its readers have all that it can make, and names them. */
  flush(request: Nothing): Reply<{ next: string[] }>;
  /** A window that it has not closed, as that stands; with no `start`, the current one or else the last before it. */
  peek(request: { start: number | null; depthLeft: number }): Reply<{ sheet: WindowRows | null }>;
  /** As the rendezvous's. */
  latest(request: { closedOnly: boolean }): Reply<{ json: string | null; open: boolean; sequence: number }>;
  history(request: HistoryRange): Reply<{ results: string[]; next: string | null }>;
  status(request: Nothing): Reply<OperatorStatus>;
  alertStatus(request: Nothing): Reply<AlertStatus>;
  /** To the object that it is moving to. Pieces are numbered from 1. */
  inherit(request: { index: number; ranges: RangeRows[] }): Reply;
  erase(request: Nothing): Reply;
}

export type Work = StreamQueryWork | DerivedQueryWork | JoinWork | AlertWork;

/** For a query of a stream, whose rendezvous makes the results. */
export interface StreamQueryWork {
  kind: "keep";
  query: string;
  version: number;
  sql: string;
  stream: string;
  directoryVersion: number;
  clock: Tuning["clock"];
  retentionMs: number;
  /** How long after its end a window may be revised. */
  revisableMs: number;
}

export interface DerivedQueryWork extends DerivedSql {
  kind: "derive";
  query: string;
  version: number;
  stages: Stage[];
  /** What it may have published while it read a stream. */
  revisionsUsed?: RevisionBound;
  /** What the seat says of a query with no name, which has no history and lives while it is watched. */
  unnamed?: Required<Pick<OperatorLocation, "signature" | "reads">>;
}

/** One join of some query's plan. It lives while any query reads it. */
export interface JoinWork extends DerivedSql {
  kind: "join";
  stage: Stage;
}

/** A window that ends by `through` has been sent unless it is empty. One that ends by `final` will not be revised. */
export interface Progress {
  through: number;
  final: number;
  /** The span of the readings that were taken before the query existed; null until that is known. */
  missed: { oldest: number; newest: number } | null;
  /** On a manual clock, the time of the newest reading, which stands for now. */
  newest?: number | undefined;
}

export interface RecordRequest {
  from: Host;
  /** Closed ones in the order that they were made, then open ones. */
  results: PublishedResult[];
  progress: (Progress & Pick<StreamQueryWork, "version" | "clock">) | null;
}

/** One window, as one operator hands it to another. */
export interface WindowRows {
  start: number;
  end: number;
  /** Of the query; 0 for a join. */
  version: number;
  /** 0 while the window is open. */
  revision: number;
  /** No stream beneath it had a reading. */
  empty: boolean;
  complete: boolean;
  flags: Flag[];
  /** Its tuples. */
  json: string;
}

/** All that a reader knows of an input beside its sheets. */
export interface OutputStatus extends Progress {
  /** Rises when time starts over, as it does for a backtest. Within one, progress never goes back. */
  era: number;
  /** The streams beneath it that have a manual clock. */
  backtests: string[];
  /** Of the query; 0 for a join. */
  version: number;
  window: Shape["window"];
  /** Windows that end by this time may have had results that the reader did not get. */
  since: number;
  /** The tuples of an empty window. */
  blank: readonly Tuple[];
  retentionMs: number;
  /** How long a sheet may be needed after it has come. */
  keepMs: number;
}

export interface FeedRequest {
  edge: string;
  from: string;
  sheets: WindowRows[];
  standing: OutputStatus;
  /** Calls so far since a rendezvous or an alarm, which the platform limits. */
  hops: number;
}

export interface FollowRequest {
  edge: string;
  reader: string;
  /** Rises with each call, so that one which was delayed undoes nothing. */
  stamp: number;
  /** Null to stop reading. */
  demand: Demand | null;
  /** A time through which it needs to hear, even if there are no results. */
  awaits: number | null;
  /** The term whose filter is applied before sending. */
  filter: (DerivedSql & { branch: number; term: number }) | null;
  /** It takes each result by itself, as an alert does, so new SQL may have other windows. */
  casual?: true;
  /** Brings a blank operator to life. */
  birth?: JoinWork;
}

export interface WatchRequest {
  gateway: string;
  topic: string;
  /** By the gateway's clock. */
  stamp: number;
  /** It lapses unless it is renewed within `watchLeaseMs`. */
  wanted: boolean;
  birth?: DerivedQueryWork;
}

export const watchLeaseMs = 30 * 60_000;

/** Where an operator is, if it has moved or may be shared. A catalog keeps these by id. */
export interface OperatorLocation {
  operator: string;
  /** The object that it is being copied to. */
  heir: string | null;
  /** Equal for those that do the same. */
  signature?: string;
  /** For a query with no name: the versions of those that it reads, by id. */
  reads?: Record<string, number>;
}

export interface OperatorStatus {
  name: string;
  /** Of the query or alert that it works for; null for a join. */
  version: number | null;
  /** Why its query over queries was stopped, if it was. */
  stopped?: string | undefined;
  readers: number;
  /** In the order of its stages. `through` is null until that input has been heard from. */
  inputs: { operator: string; through: number | null }[];
  /** Characters a second that it has lately taken in and sent on, by host. */
  rates: Record<Host, number>;
  moves: { time: number; from: Host; to: Host; reason: string }[];
  /** About its storage. */
  warnings?: string[];
}

export interface HistoryRange {
  from: number;
  to: number;
  /** Only results of this version. */
  version?: number;
  /** Only windows that end at `from` or later, and before `to`. */
  ends?: { from: number; to: number };
  /** The `next` of the page before. */
  after: string | null;
  limit: number;
}
