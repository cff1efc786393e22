import { compareTexts } from "../../../core/aggregates/order.ts";
import { decodePosition } from "../../../core/archive/reading-keys.ts";
import { headingOf } from "../../../core/protocol/data/result.ts";
import type { Item } from "../../../core/protocol/messages/delivery.ts";
import type { Credential } from "../../../core/protocol/metadata/tokens.ts";
import { latestMs } from "../../../core/protocol/time.ts";
import type { Caller } from "../../../runtime/port.ts";
import type { Matches } from "../delivery/rendering.ts";
import type { View } from "../subscriptions/views.ts";

/** What a subscription with `from` has been sent of the past: enough to tell whether a live item repeats it. */
export interface Past {
  view: string;
  /** Stored readings, a named query's history, or an ad-hoc aggregate's windows, computed from stored readings. */
  kind: "readings" | "history" | "windows";
  from: number;
  /** For `windows`: those that end by this time are the past. Later ones were open when the subscription began. */
  closedThrough?: number | undefined;
  /** In order of position. */
  stretches: Stretch[];
  /** When the last page was read. */
  readAt: number;
  /** The readings that its scans have read, which count against one budget. */
  scanned: number;
}

/** A run of positions, in which all was sent that the origins had made by certain sequences, and nothing else. */
export interface Stretch {
  first: string;
  last: string;
  /** Those sequences, by leaf or by origin of results. One that is the same as in the stretch before is left out. */
  cut: Record<string, number>;
  /** The tree's `nextId`. A leaf with a lower id that no stretch has listed had retired, so all of it was sent. */
  nextLeaf?: number;
  /** By start, the revisions that were sent of the results that were made after the cut. */
  revisions?: Record<string, number>;
}

/** Some of the past, as items that are rendered as live ones are. */
export interface Page {
  /** Readings or closed results, or else one gap. */
  items: Item[];
  matches?: Matches;
  /** Its readings or results. A gap has none. */
  count: number;
  /** About how much memory it takes, with the pages that were read together with it. */
  heldBytes: number;
  positionOf(index: number): string;
  /** The readings that the subscription's scans have read by now. */
  scanned?: number;
  /** What it was read from, with all of the cut. Unset if no live item can repeat it. */
  source?: Omit<Stretch, "first" | "last">;
}

/** Asks for the pages that follow the position `after`, or for all if that is empty. */
export interface PageRequest {
  caller: Caller;
  view: View;
  /** Undefined for the admin token. */
  credential: Credential | undefined;
  past: Past;
  after: string;
}

export function resultsPage(topic: string, results: string[]): Page {
  return {
    items: results.map((json) => ({ type: "closed", origin: "", settled: 0, sequence: 0, topic, json })),
    count: results.length,
    heldBytes: 2 * results.reduce((characters, json) => characters + json.length, 0),
    positionOf: (index) => String(headingOf(results[index]!).start),
  };
}

export function gapPage(topic: string, reason: string): Page {
  const gap: Item = { type: "gap", origin: "", settled: 0, sequence: 0, topic, reason };
  return { items: [gap], count: 0, heldBytes: 0, positionOf: () => "" };
}

/** A reading's position is the scan's, and a result's is its start. */
export function isValidPosition(kind: Past["kind"], text: string): boolean {
  return (
    text === "" ||
    (kind === "readings"
      ? decodePosition(text) !== undefined
      : /^-?\d+$/.test(text) && Math.abs(Number(text)) <= latestMs)
  );
}

function comparePositions(leftText: string, rightText: string): number {
  const [{ key: left, count }, { key: right, count: rightCount }] = [
    decodePosition(leftText)!,
    decodePosition(rightText)!,
  ];
  return (
    left[0] - right[0] ||
    compareTexts(left[1], right[1]) ||
    left[2] - right[2] ||
    left[3] - right[3] ||
    count - rightCount
  );
}

/** The record as it was when the reading or result at `after` had just been sent. */
export function rewound(past: Past, after: string): Past {
  const isSent = (position: string) =>
    after !== "" && (past.kind === "readings" ? comparePositions(position, after) : +position - +after) <= 0;
  const stretches = past.stretches
    .filter(({ first }) => isSent(first))
    .map((stretch) => (isSent(stretch.last) ? stretch : { ...stretch, last: after }));
  return { ...past, stretches };
}

/** The record once a page has been sent too. A page with the cut of the one before adds nothing to its size. */
export function withPage(past: Past, { source, count, positionOf }: Page): Past {
  if (!source) return past;
  const known: Stretch["cut"] = Object.assign({}, ...past.stretches.map(({ cut }) => cut));
  const cut = Object.fromEntries(Object.entries(source.cut).filter(([origin, sequence]) => known[origin] !== sequence));
  const [previous, last] = [past.stretches.at(-1), positionOf(count - 1)];
  const continues = previous && Object.keys(cut).length === 0 && !source.revisions;
  const stretches = continues
    ? past.stretches.with(-1, { ...previous, last })
    : [...past.stretches, { ...source, first: positionOf(0), last, cut }];
  return { ...past, stretches };
}
