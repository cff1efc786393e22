import { Failure, notFound } from "../../../cluster/errors.ts";
import { callOperator } from "../../../cluster/operators/client.ts";
import { csvPieces } from "../../../core/export/csv.ts";
import { jsonPieces, tableOf } from "../../../core/export/table.ts";
import { resultPlanOf } from "../../../core/folds/query-set.ts";
import { limits } from "../../../core/protocol/limits.ts";
import type { HistoryRange } from "../../../core/protocol/messages/operators.ts";
import type { QueryEntry } from "../../../core/protocol/metadata/directory.ts";
import type { Fill } from "../../../core/sql/parse/statement.ts";
import type { Caller } from "../../../runtime/port.ts";
import { fenceForRequest, type ResultReader } from "../../tokens/result-fence.ts";
import { filledResults } from "./filled.ts";
import { historyRangeOf, requireQueryEntry, type Span } from "./results.ts";

const writers = { rows: jsonPieces, csv: csvPieces };

/** All the results of a span as the text of one table. Throws a 413 if that is too large. */
export async function resultTable(
  caller: Caller,
  name: string,
  { format, fill, ...span }: Span & { format: keyof typeof writers; fill?: Fill | undefined },
  reader: ResultReader = {},
): Promise<string> {
  const entry = await requireQueryEntry(caller, name);
  const history = await (fill === undefined
    ? wholeHistory(caller, entry, span, reader)
    : wholeFilled(caller, entry, span, fill, reader));
  const columns = (span.version ?? entry.version) === entry.version ? resultPlanOf(entry).columns : [];
  const table = tableOf(columns, function* () {
    for (const json of history) yield JSON.parse(json);
  });
  let text = "";
  for (const piece of writers[format](table)) {
    text += piece;
    if (text.length > limits.tableCharactersMax) throw tooLarge();
  }
  return text;
}

async function wholeHistory(caller: Caller, entry: QueryEntry, span: Span, reader: ResultReader): Promise<string[]> {
  const fence = fenceForRequest(entry, reader);
  const history: string[] = [];
  const range: HistoryRange = { ...historyRangeOf(entry, span, reader), limit: limits.resultsPerPageMax, after: null };
  let characters = 0;
  do {
    const page = await callOperator(caller, entry.operator, "history", range);
    if (!page && range.after !== null) throw notFound("query", entry.name);
    for (const json of page?.results ?? []) {
      characters += json.length;
      if (characters > limits.tableCharactersMax) throw tooLarge();
      const visible = fence(json);
      if (visible !== null) history.push(visible);
    }
    range.after = page?.next ?? null;
  } while (range.after !== null);
  return history;
}

async function wholeFilled(caller: Caller, entry: QueryEntry, span: Span, fill: Fill, reader: ResultReader) {
  const page = { fill, after: null, limit: limits.filledRowsMax, characters: limits.tableCharactersMax };
  const { results, next } = await filledResults(caller, entry, span, page, reader);
  if (next !== null) throw tooLarge();
  return results;
}

function tooLarge(): Failure {
  const fault = `That range comes to more than ${limits.tableCharactersMax} characters.`;
  const advice = "Narrow it with from and to, or read it in pages without format.";
  return new Failure(413, "range_too_large", `${fault} ${advice}`);
}
