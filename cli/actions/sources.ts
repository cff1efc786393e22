import type { Source } from "../../client/index.ts";
import { apiOf, inPages, type Options } from "../api.ts";
import { UsageError } from "../errors.ts";
import { table } from "../output/table.ts";
import { print, printJson, printStderr, warn } from "../output/terminal.ts";
import { ago } from "../output/text.ts";

type SourceOptions = Options & { silent?: string; forget?: boolean };

const incomplete = "A part of the stream cannot be reached, so some sources and counts are missing.";

export async function showSources(stream: string, id: string | undefined, options: SourceOptions): Promise<void> {
  if (id === undefined ? options.forget : options.silent !== undefined) {
    throw new UsageError("--forget goes with the id of a source, and --silent without.");
  }
  if (id !== undefined) return (options.forget ? forget : showOne)(stream, id, options);

  let [shown, complete] = [0, true];
  const onIncomplete = () => (complete = false);
  for await (const sources of inPages(apiOf(options).sources.list(stream, { silent: options.silent, onIncomplete }))) {
    await (options.json ? printJson(sources) : print(tableOf(sources)));
    shown += sources.length;
  }
  if (!complete) warn([incomplete]);
  else if (shown === 0)
    printStderr(options.silent ? `No source has been silent for ${options.silent}.` : `${stream} has no sources yet.`);
}

async function forget(stream: string, id: string, options: Options): Promise<void> {
  await apiOf(options).sources.forget(stream, id);
  if (options.json) return printJson([{ id, forgotten: true }]);
  printStderr(`Forgot ${id}.`);
}

async function showOne(stream: string, id: string, options: Options): Promise<void> {
  const source = await apiOf(options).sources.get(stream, id);
  if (source.complete === false) warn([incomplete]);
  if (options.json) return printJson([source]);
  const { lastReading, lastProblem } = source;
  const problem = lastProblem ? [`last problem: ${lastProblem.message}`] : [];
  return print([...tableOf([source]), "", `last reading: ${JSON.stringify(lastReading)}`, ...problem]);
}

function tableOf(sources: Source[]): string[] {
  return table(
    ["source", "last seen", "accepted", "duplicate", "late", "rejected", "cell", "last problem"],
    sources.map(({ id, lastSeen, counts, cell, lastProblem }) => [
      id,
      lastSeen === null ? "never" : ago(lastSeen),
      counts.accepted,
      counts.duplicate,
      counts.late,
      counts.rejected,
      cell,
      lastProblem?.code ?? "",
    ]),
  );
}
