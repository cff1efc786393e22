import type { Load } from "../../tree/load.ts";
import type { Days, Usage } from "../../usage/days.ts";
import type { Parcel, Tally } from "../data/parcel.ts";
import type { PublishedResult } from "../data/result.ts";
import type { Rejection, SourceRecord } from "../data/sources.ts";
import type { Directory, Matching, RevisionBound } from "../metadata/directory.ts";
import type { Region } from "../regions.ts";
import type { Delivery, FilterRegistration, MatchRequest, Missed, Multicast } from "./delivery.ts";
import type { OperatorProtocol } from "./operators.ts";
import type { RegionProtocol } from "./region.ts";
import type { CatalogProtocol, DirectoryProtocol } from "./register.ts";
import type { Heartbeat, ReplicaProtocol, StorePiece } from "./replication.ts";
import type { Nothing, Reply } from "./reply.ts";
import type { WatchdogProtocol } from "./watchdog.ts";

/**
 * Every call between objects. Any of them may be lost, delayed, repeated or run without an answer, so each is safe to
 * repeat, and a caller that needs it done asks until it hears so.
 */
export type Protocol = RoleProtocols & Record<ObjectRole, CommonProtocol>;

/** What every object answers, whatever its role and even when it is blank. */
export interface CommonProtocol {
  /** Does only what every call does: restores an alarm that was lost. `gone` if the object is blank. */
  ping(request: Nothing): Reply;
  usage(request: Nothing): Reply<Usage>;
  /** The counts of an object that has been erased. `testator` is the same if the call is repeated. */
  bequeath(request: { testator: string; days: Days }): Reply;
}

interface RoleProtocols {
  cell: ReplicaProtocol & {
    beat(request: Heartbeat): Reply;
    /** From a deposed leaf. For each row of each batch, 1 if it has been accepted here too. */
    recognise(request: { directoryVersion: number; batches: Uint8Array[] }): Reply<{ known: Uint8Array[] }>;
    /** From a deposed leaf. A repeat has the same `callId`, and is dropped. */
    inherit(request: { callId: string; directoryVersion: number; sources: SourceRecord[] }): Reply;
    /** Has a leaf report to the rendezvous at once. */
    recall(request: { directory: Directory }): Reply;
    ingest(request: IngestCall): Reply<IngestVerdicts> | Redirect;
    ship(request: Shipment): Reply<Receipt>;
    /** Not `taken` if the handover is off. */
    take(request: HandoverPiece): Reply<{ taken: boolean }>;
    status(request: Nothing): Reply<CellStatus>;
    /** `through` is the last id looked at, if more follow. */
    sources(
      request: { directoryVersion: number } & SourceRange,
    ): Reply<{ records: SourceRecord[]; through: string | null }>;
    forgetSource(request: { directoryVersion: number; id: string }): Reply;
    /** With `drain`, answers only once all that the leaf has acknowledged has come that far. */
    configure(request: { directory: Directory; drain?: "applied" | "stable" }): Reply;
    erase(request: Nothing): Reply;
  };
  rendezvous: ReplicaProtocol & {
    /** `head` is the id of the last piece that the replica has taken. */
    mirror(request: StorePiece): Reply<{ head: string | null }>;
    /** Has a replica take over at once. */
    succeed(request: { directoryVersion: number; reason: string }): Reply<{ directory: Directory }>;
    ship(request: Shipment): Reply<Receipt>;
    configure(request: { directory: Directory }): Reply;
    /** The caller has made `through` late and drained every leaf. Ask again until `done`. */
    seal(request: { through: number }): Reply<{ done: boolean }>;
    /** `sequence` is that of the last message queued for gateways: what came up to it is older than `json`. */
    latest(request: {
      query: string;
      closedOnly: boolean;
    }): Reply<{ json: string | null; open: boolean; sequence: number }>;
    /** A window as it stands, whether or not it has closed; with no `start`, the open one that `latest` gives. */
    peek(request: { query: string; start: number | null }): Reply<{ result: PublishedResult | null }>;
    /** Has the query's operator told how far it has come, if that is `through`. If not, says when it should be. */
    report(request: { query: string; through: number }): Reply<{ dueAt: number | null }>;
    highest(request: { query: string }): Reply<{ highest: RevisionBound | null }>;
    describe(request: Nothing): Reply<StreamTotals>;
    noteRefused(request: RefusedRequest): Reply;
    erase(request: Nothing): Reply;
  };
  operator: OperatorProtocol;
  /** A matcher that has been replaced answers `gone`. */
  matcher: {
    match(request: MatchRequest): Reply<Missed>;
    /** `lacking` if it has nothing yet to apply a change to, and needs the whole set. */
    register(request: FilterRegistration): Reply<{ lacking: boolean }>;
    /** Has a new matcher collect its filters before the first reading comes. */
    warm(request: Nothing): Reply;
    status(request: Nothing): Reply<MatcherStatus>;
    erase(request: Nothing): Reply;
  };
  /** Not an object but a stateless Worker, so any name will do. */
  multicast: {
    send(request: Multicast): Reply<Missed>;
  };
  gateway: {
    /** Answered once the gateway has logged the items, and the rest of the list has answered or been missed. */
    deliver(request: Delivery): Reply<Missed>;
    /** For a new matcher: all of the gateway's filters that overlap its partition of `space`. */
    filters(request: { incarnation: string; space: Matching["space"]; matcher: number }): Reply<FilterRegistration>;
    /** The stream, or a query of it, was deleted or moved: subscriptions must follow or end. */
    recheck(request: { incarnation: string }): Reply;
  };
  region: RegionProtocol;
  directory: DirectoryProtocol;
  catalog: CatalogProtocol;
  watchdog: WatchdogProtocol;
}

export type RoleName = keyof RoleProtocols;
export type ObjectRole = Exclude<RoleName, "multicast">;
export type MethodOf<Role extends RoleName> = keyof Protocol[Role] & string;
/** The name of any role's method. */
export type MethodName = { [Role in RoleName]: MethodOf<Role> }[RoleName];
type Signature<Role extends RoleName, Method extends MethodOf<Role>> = Extract<
  Protocol[Role][Method],
  (request: never) => unknown
>;
export type RequestOf<Role extends RoleName, Method extends MethodOf<Role>> = Parameters<Signature<Role, Method>>[0];
export type ReplyOf<Role extends RoleName, Method extends MethodOf<Role>> = ReturnType<Signature<Role, Method>>;

/** The reply of a call that succeeded. */
export type AnswerOf<Role extends RoleName, Method extends MethodOf<Role>> = Extract<
  ReplyOf<Role, Method>,
  { ok: true }
>;

/** What a role's class implements. */
export type Handlers<Role extends RoleName> = {
  [Method in Exclude<MethodOf<Role>, keyof CommonProtocol>]: (
    request: RequestOf<Role, Method>,
  ) => ReplyOf<Role, Method> | Promise<ReplyOf<Role, Method>>;
};

export const messageFormat = 1;

export interface Envelope {
  format: number;
  method: MethodName;
  request: unknown;
  /** How many calls deep the callee is, where a Worker is 1. An earlier release does not say. */
  depth?: number;
}

export interface IngestCall {
  /** The same when the router repeats a call. */
  callId: string;
  directoryVersion: number;
  configVersion: number;
  region: Region;
  /** Null when the request had only rejections to report. */
  batch: Uint8Array | null;
  rejections: Rejection[];
  /**
   * The sender's `Idempotency-Key`, with each row's position in the request. Rows with no time of their own are known
   * by it and not by their content; with `all` (when `dedupe` is off), every row is.
   */
  keyed: { key: string; positions: Uint32Array; all: boolean } | null;
}

/** Nothing was taken: route again, by the directory given or after a moment. */
export type Redirect = { ok: false; code: "stale"; directory: Directory } | { ok: false; code: "frozen" };

export const Verdict = { accepted: 0, duplicate: 1, late: 2, future: 3 } as const;

export interface IngestVerdicts {
  /** A `Verdict` for each row. */
  verdicts: Uint8Array;
  /** The leaf's clock when it judged. */
  judgedAt: number;
  /** That the leaf's storage is nearly full. */
  warning?: string | undefined;
}

export interface Shipment {
  parcel: Parcel;
  /** The calling cell. */
  from: number;
  directoryVersion: number;
  /** How long the caller allows the rendezvous. */
  deadlineMs: number;
}

export interface Receipt {
  applied: boolean;
  /** For each entry of the manifest, its leaf's last sequence that has been applied. A takeover can set it back. */
  ledger: number[];
  /** And the last that every replica which may take over has too. */
  stable: number[];
  /** Sent along when the caller's is older. */
  directory: Directory | null;
}

/** One piece of a handover. Pieces may be repeated, and arrive after it has ended. */
export interface HandoverPiece {
  handover: number;
  /** One of its slots, by whose owner a commit can be told from an abort. */
  slot: number;
  index: number;
  identities?: PackedIdentities;
  receipts?: [key: string, marks: number[]][];
  sources?: SourceRecord[];
  samples?: Sample[];
}

/** Sorted identities: pairs of a step in time and how many have that time, and two words of hash for each. */
export interface PackedIdentities {
  value: number[];
  bytes: Uint8Array;
}

/** What a cell's members brought in the epoch of `time`. */
export interface Sample {
  time: number;
  entries: Float32Array;
}

export interface CellStatus {
  load: Load;
  /** Why it refuses readings, if it does. */
  overload: string | null;
}

export interface MatcherStatus {
  load: Load;
  filters: number;
  /** Whether it has lived long enough for its load to mean anything. */
  mature: boolean;
}

export interface SourceRange {
  from: string;
  limit: number;
}

export interface RefusedRequest {
  time: number;
  status: number;
  code: string;
  message: string;
}

export interface StreamTotals {
  tally: Tally;
  /** Acknowledged readings that reached the rendezvous after their panes were dropped. */
  lost: number;
  refused: RefusedRequest[];
}
