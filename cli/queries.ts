import { pointingInto } from "./client/api.ts";
import { history } from "./client/history.ts";
import { apiOf, type Options } from "./options.ts";
import { type Explanation, explanationLines } from "./output/explanation.ts";
import { historyLines } from "./output/results.ts";
import { facts, table } from "./output/table.ts";
import { print, printJson, say, warn } from "./output/terminal.ts";

interface Listed {
  name: string;
  sql: string;
  version: number;
  stream: string | null;
  inputs: string[];
  createdAt: string;
}

type Query = Listed & { warnings: string[] };

const pathOf = (name: string) => `/v1/queries/${name}`;
const readBy = ({ stream, inputs }: Listed) => stream ?? inputs.join();

export async function listQueries(options: Options): Promise<void> {
  const { queries } = await apiOf(options).request<{ queries: Listed[] }>("GET", "/v1/queries");
  if (options.json) return printJson(queries);
  if (queries.length === 0) return say("There are no queries yet. `bridgenet queries put` makes one.");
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
  const query = await apiOf(options).request<Query>("GET", pathOf(name));
  if (options.json) return printJson([query]);
  const heading = facts({ query: name, version: query.version, reads: readBy(query), created: query.createdAt });
  await print([...heading, "", ...query.sql.replaceAll("\t", "  ").split(/\r?\n/)]);
  warn(query.warnings);
}

export async function putQuery(name: string, sql: string, options: Options): Promise<void> {
  const query = await apiOf(options).request<Query>("PUT", pathOf(name), { body: { sql } }).catch(pointingInto(sql));
  if (options.json) return printJson([query]);
  warn(query.warnings);
  say(`${name} is at version ${query.version}. To follow it: bridgenet watch ${name}`);
}

export async function deleteQuery(name: string, options: Options): Promise<void> {
  await apiOf(options).request("DELETE", pathOf(name));
  if (options.json) return printJson([{ name, deleted: true }]);
  say(`Deleted ${name}.`);
}

export async function explainQuery(name: string, options: Options): Promise<void> {
  const explanation = await apiOf(options).request<Explanation>("GET", `${pathOf(name)}/explain`);
  return options.json ? printJson([explanation]) : print(explanationLines(explanation));
}

export async function showResults(name: string, options: Options & { from?: string; to?: string }): Promise<void> {
  let hasRows = false;
  for await (const results of history(apiOf(options), pathOf(name), options)) {
    // Versions of a query may differ in their columns.
    const columns = new Set(results.flatMap(({ rows }) => Object.keys(rows[0] ?? {})));
    hasRows ||= columns.size > 0;
    await (options.json ? printJson(results) : print(historyLines(results, [...columns])));
  }
  if (!hasRows && !options.json) say(`${name} has no closed rows${options.from || options.to ? " then" : " yet"}.`);
}
