import { type Command, Option } from "commander";
import { finishGroup, startGroup } from "./group.ts";
import { timeHelp, wholeNumber } from "./options.ts";

const examples = {
  list: ["list"],
  show: ["rooms"],
  put: [
    'put rooms "SELECT site, AVG(temp) AS mean FROM fridge GROUP BY site WINDOW 1m"',
    'put days "SELECT MAX(temp) AS warmest FROM fridge WINDOW 1d" --backfill all',
    'put warm_rooms "SELECT COUNT(*) AS n FROM rooms WHERE mean > -15"',
  ],
  results: ["results rooms --from -6h", `results rooms --from -15m --by end --where "site = 'oslo'"`],
  explain: ["explain warm_rooms"],
  delete: ["delete warm_rooms"],
};

export function defineQueries(program: Command): void {
  const actions = () => import("../actions/queries.ts");
  const queries = program
    .command("queries")
    .description("list, create, explain and delete named queries, and print their history");
  const named = startGroup(queries, {
    noun: "query",
    descriptions: { list: "list the queries", show: "show a query with its warnings" },
    show: async (name, options) => (await actions()).showQuery(name, options),
  });

  named("put")
    .description("create a query, or change its SQL and keep its history")
    .argument("<sql>", "over a stream, with a WINDOW; or over other queries")
    .option("--backfill <how far>", "the past that new SQL covers: all, none or a time (default: 1,000 windows)")
    .action(async (name, sql, options) => (await actions()).putQuery(name, sql, options));
  named("results")
    .description("print a query's closed results, oldest first")
    .option("--from <time>", `only windows that start then or later: ${timeHelp}`)
    .option("--to <time>", "only windows that start before then")
    .addOption(
      new Option("--by <edge>", "whether --from and --to go by a window's start or its end").choices(["start", "end"]),
    )
    .option("--where <condition>", "only the rows of each result for which this holds")
    .option("--fill <with>", "give each group a row in each window: null, previous, linear or a number")
    .option("--version <number>", "this version's results (default: the newest that has each window)", wholeNumber(1))
    .action(async (name, options) => (await actions()).showResults(name, options));
  named("explain")
    .description("show a query's plan, where it runs, what it shares and the plans that lost")
    .action(async (name, options) => (await actions()).explainQuery(name, options));
  named("delete")
    .description("delete a query and its history")
    .action(async (name, options) => (await actions()).deleteQuery(name, options));

  finishGroup(queries, examples);
}
