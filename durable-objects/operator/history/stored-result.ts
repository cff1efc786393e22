import type { PublishedResult } from "../../../core/protocol/data/result.ts";
import { numberEnding, sortable } from "../../../runtime/storage/keys.ts";

const versionDigits = 8;
/** Sorts after every version of a query. */
export const lastVersion = 16 ** versionDigits - 1;

/** A result's place in the history, which sorts by start and then by version. */
export function positionOf({ start, version }: Pick<PublishedResult, "start" | "version">): string {
  return `${sortable(start)}-${version.toString(16).padStart(versionDigits, "0")}`;
}

export function parsePosition(position: string): Pick<PublishedResult, "start" | "version"> {
  const [start, version] = position.split("-");
  return { start: numberEnding(start!), version: Number.parseInt(version!, 16) };
}

/** Gives a revision that could not be computed the rows of the one before it, marked incomplete. */
export function withRowsOf(earlier: PublishedResult | undefined, given: PublishedResult): PublishedResult {
  if (!given.unmade || earlier?.unmade) return given;
  const { unmade: _, ...result } = given;
  const json = earlier && JSON.stringify({ ...JSON.parse(earlier.json), complete: false, revision: result.revision });
  return { ...result, json: json ?? result.json };
}

/**
 * Merges a file's results with those in the operator's store, into one list for each start, by version. Both come in
 * order of position, which rises if `direction` is 1 and falls if it is -1. Where both have a result, revisions decide.
 */
export function* byStart(
  moved: readonly PublishedResult[],
  local: Iterable<PublishedResult>,
  direction: 1 | -1,
): Generator<PublishedResult[]> {
  let group: PublishedResult[] = [];
  for (const result of merged(moved, local, direction)) {
    if (group.length > 0 && group[0]!.start !== result.start) {
      yield group;
      group = [];
    }
    if (direction === 1) group.push(result);
    else group.unshift(result);
  }
  if (group.length > 0) yield group;
}

function* merged(moved: readonly PublishedResult[], local: Iterable<PublishedResult>, direction: 1 | -1) {
  let index = 0;
  for (const result of local) {
    const order = () => direction * (moved[index]!.start - result.start || moved[index]!.version - result.version);
    while (index < moved.length && order() < 0) yield moved[index++]!;
    const earlier = index < moved.length && order() === 0 ? moved[index++] : undefined;
    yield earlier && earlier.revision >= result.revision ? earlier : withRowsOf(earlier, result);
  }
  yield* moved.slice(index);
}
