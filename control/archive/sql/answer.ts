import { tooExpensive } from "../../../cluster/errors.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { SqlResults, SqlRows } from "../../../core/protocol/schemas/archive.ts";
import type { Flag } from "../../../core/protocol/schemas/replies.ts";
import type { QueryOutput } from "../../../core/sql/plan/plan.ts";

/** What a question gives, with the names of its columns in order. Results are JSON, as they are everywhere else. */
export type Answer = { columns: readonly string[] } & (SqlRows | (Omit<SqlResults, "results"> & { results: string[] }));

/** The `query` and `version` of a result that belongs to no query. */
export const unnamed = { query: "sql", version: 1, madeAt: 0, empty: false } as const;

const advice = {
  results: "Narrow it with from and to, or use a longer WINDOW or EVERY, fewer groups or a LIMIT.",
  rows: "Narrow it with from, to or WHERE, or select less, or add a LIMIT. GET /v1/streams/NAME/readings exports any number of readings.",
};

export function checkReplySize(characters: number, of: keyof typeof advice): void {
  if (characters > limits.answerCharactersMax)
    throw tooExpensive(`The answer comes to more than ${limits.answerCharactersMax} characters. ${advice[of]}`);
}

export function checkHeldSize(characters: number, of: keyof typeof advice): void {
  if (characters > limits.answerHeldCharactersMax)
    throw tooExpensive(`The answer needs more memory than one request may use. ${advice[of]}`);
}

/** The flags that follow from an output itself. */
export function flagsOf({ other, listCut, seriesLost }: QueryOutput): Flag[] {
  return [...(other || seriesLost ? ["overflow" as const] : []), ...(listCut ? ["list_cut" as const] : [])];
}

/** An output as the rows of an answer. */
export function rowsOf(output: QueryOutput, flags: Iterable<Flag>): Pick<SqlRows, "rows" | "other" | "flags"> {
  const { rows, other } = output;
  let characters = 0;
  for (const row of rows) {
    characters += JSON.stringify(row).length + 1;
    checkReplySize(characters, "rows");
  }
  return { rows, ...(other && { other }), flags: [...new Set([...flags, ...flagsOf(output)])] };
}
