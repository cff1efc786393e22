import type { Counts } from "../core/protocol/parcel.ts";
import { Api } from "./client/api.ts";
import { type Connection, endpointOf } from "./client/connection.ts";
import { UsageError } from "./errors.ts";
import { interruption } from "./interruption.ts";
import { table } from "./output/table.ts";
import { print, printJson, say } from "./output/terminal.ts";
import { ago } from "./output/text.ts";

interface Source {
  id: string;
  lastSeen: string | null;
  lastReading: object | null;
  counts: Counts;
  lastProblem: { code: string; message: string } | null;
  cell: string;
}

type Options = Connection & { silent?: string; forget?: boolean; json?: boolean };

export async function showSources(stream: string, id: string | undefined, options: Options): Promise<void> {
  if (id === undefined ? options.forget : options.silent !== undefined) {
    throw new UsageError("--forget goes with the id of a source, and --silent without.");
  }
  const api = new Api(endpointOf(options), interruption);
  const path = `/v1/streams/${stream}/sources`;
  if (id !== undefined) return showOne(api, `${path}/${encodeURIComponent(id)}`, options);

  let shown = 0;
  for (let after: string | null = ""; after !== null; ) {
    const search = new URLSearchParams({ after, silent: options.silent ?? "" });
    const page: { sources: Source[]; next: string | null } = await api.request("GET", `${path}?${search}`);
    if (page.sources.length > 0) await (options.json ? printJson(page.sources) : print(tableOf(page.sources)));
    shown += page.sources.length;
    after = page.next;
  }
  if (shown === 0)
    say(options.silent ? `No source has been silent for ${options.silent}.` : `${stream} has no sources yet.`);
}

async function showOne(api: Api, path: string, { forget, json }: Options): Promise<void> {
  const source = await api.request<Source>("GET", path);
  if (forget) {
    await api.request("DELETE", path);
    return say(`Forgot ${source.id}.`);
  }
  if (json) return printJson([source]);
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
