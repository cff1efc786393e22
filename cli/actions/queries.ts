import type { Query, QueryDetails, QueryOptions, ResultsOptions } from "../../client/index.ts";
import { apiOf, inPages, type Options } from "../api.ts";
import { rethrowWithCaret } from "../errors.ts";
import { explanationLines } from "../output/explanation.ts";
import { historyLines } from "../output/results.ts";
import { keyValueLines, table } from "../output/table.ts";
import { print, printJson, printStderr, warn } from "../output/terminal.ts";

const readBy = ({ stream, inputs }: Query) => stream ?? inputs.join();

async function listQueries(options: Options): Promise<void> {
  const queries = await apiOf(options).queries.list();
  if (options.json) return printJson(queries);
  if (queries.length === 0) return printStderr("There are no queries yet. `bridgenet queries put` makes one.");
  const rows = queries.map((query) => [
    query.name,
    query.version,
    readBy(query),
    query.sql.trim().replace(/\s*\n\s*/g, " "),
  ]);
  return print(table(["query", "version", "reads", "sql"], rows));
}

export async function showQuery(name: string | undefined, options: Options): Promise<void> {
  if (name === undefined) return listQueries(options);
  const query = await apiOf(options).queries.get(name);
  if (options.json) return printJson([query]);
  const { version, createdAt: created, stopped } = query;
  const backfill = query.backfill && progressOf(query.backfill);
  const timezone = query.timezone === "UTC" ? undefined : query.timezone;
  const heading = keyValueLines({ query: name, version, reads: readBy(query), timezone, created, backfill, stopped });
  await print([...heading, "", ...query.sql.replaceAll("\t", "  ").split(/\r?\n/)]);
  warn(query.warnings);
}

function progressOf({ from, progress, done }: NonNullable<QueryDetails["backfill"]>): string {
  // Everything may have been read while its results are still on their way.
  const state = done ? "done" : `${Math.min(99, Math.floor(100 * progress))}%`;
  return from === null ? state : `${state}, from ${from}`;
}

export async function putQuery(name: string, sql: string, options: Options & QueryOptions): Promise<void> {
  const { backfill } = options;
  const query = await apiOf(options).queries.put(name, sql, { backfill }).catch(rethrowWithCaret(sql));
  if (options.json) return printJson([query]);
  warn(query.warnings);
  printStderr(`${name} is at version ${query.version}. To follow it: bridgenet watch ${name}`);
}

export async function deleteQuery(name: string, options: Options): Promise<void> {
  await apiOf(options).queries.delete(name);
  if (options.json) return printJson([{ name, deleted: true }]);
  printStderr(`Deleted ${name}.`);
}

export async function explainQuery(name: string, options: Options): Promise<void> {
  const explanation = await apiOf(options).queries.explain(name);
  return options.json ? printJson([explanation]) : print(explanationLines(explanation));
}

export async function showResults(name: string, options: Options & ResultsOptions): Promise<void> {
  const { from, to, by, where, version, fill } = options;
  const { queries } = apiOf(options);
  let hasRows = false;
  // A token may read results without being let to see the query.
  const timezone = options.json ? undefined : (await queries.get(name).catch(() => undefined))?.timezone;
  try {
    for await (const results of inPages(queries.results(name, { from, to, by, where, version, fill }))) {
      // Versions of a query may differ in their columns.
      const columns = new Set(results.flatMap(({ rows, other }) => Object.keys(rows[0] ?? other ?? {})));
      hasRows ||= columns.size > 0;
      await (options.json ? printJson(results) : print(historyLines(results, [...columns], timezone)));
    }
  } catch (error) {
    rethrowWithCaret(where)(error);
  }
  if (hasRows || options.json) return;
  printStderr(`${name} has no closed rows${where ? " like that" : ""}${from || to ? " then" : " yet"}.`);
}
