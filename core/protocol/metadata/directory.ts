import type { KdTree } from "../../matching/partition/kd-tree.ts";
import type { PhysicalPlan } from "../../planner/physical-plan.ts";
import type { Shape } from "../../sql/plan/derived/plan.ts";
import type { Replica, Tree } from "../../tree/tree.ts";
import type { Host } from "../regions.ts";
import type { Settings } from "./settings.ts";

/** Everything about a stream but its data. Changed by compare-and-swap, and cached by whoever needs it. */
export interface Directory {
  /** Rises with every change, so of two copies the higher is the newer. */
  version: number;
  /** The version at which anything but the tree and the matchers last changed. Older ones of those will do for most. */
  configVersion: number;
  stream: string;
  incarnation: string;
  createdAt: number;
  /** Set first when the stream is deleted, and never unset: whoever meets it finishes the job. */
  deleted: boolean;
  settings: Settings;
  /**
   * Readings before this time are late whatever the clock says, because they could no longer be told from resends.
   * Only rises: by `seal`, and when a change of settings would reach back into forgotten time.
   */
  lateBefore: number;
  rendezvous: string;
  succession: Succession;
  tree: Tree;
  queries: InstalledQuery[];
  /** Room that is held for queries' new SQL, until that is installed or the time has passed. */
  reserved?: (InstalledQuery & { until: number })[];
  /** The version at which the queries or the group limit last changed. Parcels folded under another are refused. */
  foldsVersion: number;
  watches: Watch[];
  /** By query id, for each operator that has moved, or does more with its results than keep them. */
  feeds: Record<string, { operator: string; demand: Demand | null }>;
  matching: Matching;
}

/** Who may follow the rendezvous. */
export interface Succession {
  /** Rises with each takeover. */
  term: number;
  /** Only one that is in sync may take over, and nothing is stable until all of those have it. */
  replicas: (Replica & { inSync: boolean })[];
  /** No id is used twice. */
  nextId: number;
  /** The names of earlier rendezvous and replicas that have yet to be erased. */
  former: string[];
}

/** Who matches a stream's raw readings. A partition is never changed, but replaced by others with new matchers. */
export interface Matching {
  /** Null while nobody watches them. */
  space: KdTree<Partition> | null;
  /** No id is used twice. */
  nextId: number;
  /** Replaced, but perhaps still at work for a leaf that has not heard. Each must be stopped before it is struck off. */
  retiring: (MatcherId & { /** Replaced because it did not answer. */ silent?: boolean })[];
}

/** The matchers of one part of the event space. They hold the same filters, so any of them will do. */
export type Partition = MatcherId[];

export interface MatcherId {
  id: number;
  host: Host;
}

export interface InstalledQuery {
  /** A named query's incarnation; for an ad-hoc one, a digest of its SQL. */
  id: string;
  name: string;
  version: number;
  sql: string;
  createdAt: number;
  /** The directory version at which this SQL was installed. It counts what was folded under that one or a later one. */
  since: number;
  /** Who keeps its history. An ad-hoc query has none, and is installed for as long as it is watched. */
  operator: string | null;
  /** The id of the issued token that an ad-hoc query counts against. */
  startedBy?: string;
  /** Why it was stopped, if it went past its budget. It then takes no readings until it has a new version. */
  stopped?: string;
  /** What it may have published while it read another stream. */
  revisionsUsed?: RevisionBound;
}

/** Revisions up to `revision`, of windows that start by `start`. */
export interface RevisionBound {
  start: number;
  revision: number;
}

/** A gateway's standing request for a query's results or, under `readingsTopic`, for the raw readings. */
export interface Watch {
  gateway: string;
  topic: string;
}

export function watchersOf(directory: Directory, topic: string): string[] {
  return directory.watches.filter((watch) => watch.topic === topic).map((watch) => watch.gateway);
}

/** What a name stands for in the catalog. */
export type CatalogEntry = StreamEntry | QueryEntry;

export interface StreamEntry {
  kind: "stream";
  name: string;
  incarnation: string;
  /** It exists only because SQL named it, so a query may take its name. Unset before any write, setting or alert. */
  placeholder?: true;
}

/** What a query should be. Directories are brought into line with it, so an interrupted change can be finished. */
export interface QueryEntry {
  kind: "query";
  name: string;
  incarnation: string;
  version: number;
  sql: string;
  createdAt: number;
  /** Its first name. */
  operator: string;
  /** What it reads: a stream, or else some queries. */
  stream: StreamEntry | null;
  inputs: Input[];
  blueprint: PhysicalPlan | null;
  /** Incarnations of other streams that it read before, and may still be installed in. */
  former: string[];
  /** The range of its earlier versions' window lengths. Absent at version 1, and where format 1 kept no record. */
  earlierWindows?: { shortestMs: number; longestMs: number };
  /** The placeholder stream whose name it took, until that stream's queries read this one and the stream is erased. */
  displaced?: StreamEntry;
  deleted: boolean;
}

/** SQL over queries, with what those were when it was written. */
export interface DerivedSql {
  sql: string;
  inputs: Input[];
}

export interface Input {
  name: string;
  operator: string;
  shape: Shape;
}

/** Each asks for more than the one before: results with readings; empty ones too; open ones too. */
export const Demand = { results: 0, empty: 1, open: 2 } as const;
export type Demand = (typeof Demand)[keyof typeof Demand];
