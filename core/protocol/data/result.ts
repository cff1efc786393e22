import type { Presence } from "../../folds/presence.ts";
import type { QueryOutput } from "../../sql/plan/plan.ts";
import { limits } from "../limits.ts";
import type { Result } from "../schemas/replies.ts";
import { formatTime } from "../time.ts";

/** A result in transit: serialised once, with the fields that objects need in order to route it without parsing it. */
export interface PublishedResult {
  start: number;
  end: number;
  version: number;
  revision: number;
  madeAt: number;
  json: string;
  /** It had no readings, so history leaves it out. */
  empty?: true;
  /** With `empty`: its readings have been deleted, so it takes the place of an earlier revision that may have had some. */
  emptied?: true;
  /** The revision could not be computed. The history gives it the rows of the previous revision. */
  unmade?: true;
  /** Only on its way to the operators that read it, and only while an alert needs it. */
  presence?: Presence | undefined;
}

/** Whether a result with these flags may lack the row of a group that had readings. */
export function mayLackRows(flags: Result["flags"]): boolean {
  return flags.some((flag) => flag === "overflow" || flag === "truncated" || flag === "stopped");
}

/** The length of the JSON of some results, or of some windows' rows. */
export function charactersIn(items: readonly Pick<PublishedResult, "json" | "presence">[]): number {
  return items.flatMap(({ json, presence = [] }) => [json, ...presence]).reduce((sum, { length }) => sum + length, 0);
}

/** A result's fields other than its rows. */
type ResultHeader = Omit<PublishedResult, "json" | "empty" | "emptied" | "unmade" | "presence"> &
  Pick<Result, "query" | "complete" | "flags"> & { empty: boolean };

export function serializeResult(header: ResultHeader, { rows, other, readingCount }: QueryOutput): PublishedResult {
  const { query, version, start, end, complete, revision, flags, madeAt, empty } = header;
  const json = writeResult({
    query,
    version,
    start: formatTime(start),
    end: formatTime(end),
    closed: revision > 0,
    complete,
    revision,
    readingCount,
    flags,
    rows,
    ...(other && { other }),
  });
  return { start, end, version, revision, madeAt, json, ...(empty && { empty }) };
}

export function unmadeRevision(header: Omit<ResultHeader, "complete" | "flags" | "empty">): PublishedResult {
  return {
    ...serializeResult({ ...header, complete: false, flags: [], empty: false }, { rows: [], readingCount: 0 }),
    unmade: true,
  };
}

const headingPattern = /"version":(\d+),"start":"([^"]+)","end":"([^"]+)".*?"revision":(\d+)/;

/** Reads the fields that come before a result's rows, so that those need not be parsed. */
export function headingOf(json: string): Pick<PublishedResult, "version" | "start" | "end" | "revision"> {
  const [, version, start, end, revision] = headingPattern.exec(json)!;
  return { version: Number(version), start: Date.parse(start!), end: Date.parse(end!), revision: Number(revision) };
}

/** A result as JSON. If that is too long, `result` loses its last rows and gains a flag. */
function writeResult(result: Result): string {
  let json = JSON.stringify(result);
  if (json.length > limits.resultCharactersMax && !result.flags.includes("truncated")) result.flags.push("truncated");
  while (json.length > limits.resultCharactersMax) {
    if (result.rows.length === 0) delete result.other;
    const fitting = Math.floor((0.9 * result.rows.length * limits.resultCharactersMax) / json.length);
    result.rows = result.rows.slice(0, fitting);
    json = JSON.stringify(result);
  }
  return json;
}
