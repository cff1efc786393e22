import type { Coordinate } from "../../cost-space/network-map.ts";
import type { Filter } from "../../matching/filter.ts";
import type { Host } from "../regions.ts";

/** A message for subscribers, from a leaf, rendezvous or operator. It may reach a gateway twice, by two routes. */
export type Item = {
  origin: string;
  /** The origin has nothing left to send up to this sequence, so the receiver can drop its dedupe state up to there. */
  settled: number;
  sequence: number;
  topic: string;
  /** By the origin's clock: when readings were accepted, an alert changed, or an open result was made. */
  madeAt?: number;
} & Content;

export type Content =
  /** Some rows of one entry of a leaf's log. `rows` gives the place in that entry of each row of `batch`. */
  | {
      type: "readings";
      batch: Uint8Array;
      rows: Uint16Array;
      /** The row at place `n` has sequence `after + n + 1`. An earlier release does not say. */
      after?: number;
      /** The places of the entry's late readings, which are in no archive. */
      late?: number[];
    }
  | { type: "closed"; json: string }
  /** A change of one of an alert's groups: a JSON object that starts with its `type`. */
  | { type: "alert"; json: string }
  /** An open result. It is not stored, so it has no sequence of its own and carries that of the item before it. */
  | { type: "open"; json: string; madeAt: number }
  | { type: "gap"; reason: string };

export type ReadingsItem = Item & { type: "readings" };

/** The topic of a stream's raw readings. Any other is the id of a query or an alert, or `resultsTopic`. */
export const readingsTopic = "readings";
/** The topic of a gap that may concern any of a stream's queries. */
export const resultsTopic = "results";

/** Every rendezvous of a stream is the same origin, since a successor goes on with the same sequences. */
export const resultsOrigin = (incarnation: string) => `${incarnation}/results`;

export type Audience = { only: string[] } | { except: string[] };

export interface MatchRequest {
  items: ReadingsItem[];
  audience: Audience;
  /** True for a retry. That does not count as load, since adding matchers would only cause more retries. */
  again: boolean;
  /** How long gateways have to answer. */
  budgetMs: number;
}

/** An item by its index and, unless it is wanted whole, which rows of its batch. */
export type ItemPick = [item: number, rows?: number[]];

/** A destination list: gateways that all want the same items and rows. */
export interface Share {
  picks: ItemPick[];
  gateways: string[];
}

/** The coordinates of the hosts on a message's route. They travel with it, so that no hop has to look them up. */
export type Coordinates = Record<Host, Coordinate>;

export interface Multicast {
  items: Item[];
  shares: Share[];
  from: Host;
  coordinates: Coordinates;
  budgetMs: number;
}

/** Items of one stream, from its leaves or from its rendezvous, for the receiver and all of `list`. */
export interface Delivery {
  items: Item[];
  /** Sorted by name. A gateway forwards only to later ones, so no two call each other. */
  list: string[];
  coordinates: Coordinates;
  depthLeft: number;
  budgetMs: number;
}

/** The gateways that are not known to have logged their share. */
export interface Missed {
  missed: string[];
}

/** What became of a delivery, at its receiver and at all that it was passed on to. */
export interface Reach extends Missed {
  /** Whether every one of them took results for which it has no subscriber now. */
  unattended?: boolean;
}

/** Rises with each change of a gateway's filters on a stream, even if the gateway has lost all its storage. */
export type FilterRevision = [directoryVersion: number, count: number];

export const isLater = (left: FilterRevision, right: FilterRevision) => (left[0] - right[0] || left[1] - right[1]) > 0;

/** A gateway's filters that overlap a partition: all of them, or what has changed. */
export interface FilterRegistration {
  gateway: string;
  revision: FilterRevision;
  added: [id: string, filter: Filter][];
  /** `"others"` removes every filter that is not in `added`. */
  removed: string[] | "others";
}
