import { Batch } from "../../core/batch/batch.ts";
import { decodeReadings } from "../../core/formats/decode.ts";
import { latestMs } from "../../core/protocol/time.ts";
import type { AggregatePlan } from "../../core/sql/plan/plan.ts";
import { type Api, inPages } from "../api.ts";
import { decodeOptionsOf, type Parsing } from "../input/parsing.ts";
import type { Piece } from "../input/pieces.ts";
import { fieldLines, historyLines } from "../output/results.ts";
import { print, printJson, printStderr, warn } from "../output/terminal.ts";
import { Sender } from "../send/sender.ts";
import type { Job } from "./job.ts";
import { withScratchStream } from "./scratch.ts";
import { isStopped, stoppedError } from "./stopped.ts";

/** Prints every window of a query over the inputs. */
export function backtest(job: Job, sql: string, plan: AggregatePlan): Promise<void> {
  return withScratchStream(job.options, async (api, stream) => {
    const query = `${stream}.query`;
    await api.queries.put(query, withFrom(sql, plan, stream));
    await load(job, api, stream);
    if (job.report.counts.accepted === 0) return;
    // Sealing to the end of time closes every window. That adds no results, since history leaves empty windows out.
    await api.streams.seal(stream, latestMs);
    const { warnings, stopped } = await api.queries.get(query);
    // Checks the latest result first, so that a stopped query fails before any window is printed.
    if (stopped || isStopped(await api.queries.latest(query, { closed: true }))) throw await stoppedError(api, query);
    warn(warnings);

    let hasRows = false;
    for await (const results of inPages(api.queries.results(query))) {
      if (results.some(isStopped)) throw await stoppedError(api, query);
      hasRows ||= results.some(({ rows }) => rows.length > 0);
      // The scratch name is random, and the same replay should print the same.
      if (job.options.json) await printJson(results.map((result) => ({ ...result, query: "replay" })));
      else await print(historyLines(results, plan.columns));
    }
    if (!hasRows) printStderr("The query gave no rows.");
  });
}

/** Shows how the server reads the inputs, for someone who has yet to write a query. */
export function listFields(job: Job): Promise<void> {
  return withScratchStream(job.options, async (api, stream) => {
    await load(job, api, stream);
    const { fields } = await api.streams.get(stream);
    await (job.options.json ? printJson(fields) : print(fieldLines(fields)));
  });
}

async function load({ inputs, options, report }: Job, api: Api, stream: string): Promise<void> {
  // The server warns of a field that is named but absent.
  let warned = options.timeField !== undefined;
  const inspect = (piece: Piece) => {
    if (warned || !piece.isFirst || !lacksTimes(piece, options)) return;
    warned = true;
    warn([`${piece.placeOf(1).file} has no time field, so its readings count as of now. Name one with --time-field.`]);
  };
  await new Sender(api, stream, options, report).sendInputs(inputs, { inspect });
}

function lacksTimes({ body, contentType }: Piece, parsing: Parsing): boolean {
  const decoded = decodeReadings(body, decodeOptionsOf(parsing, contentType));
  const part = decoded.ok ? decoded.parts[0] : undefined;
  return part !== undefined && !new Batch(part.bytes).stamped.includes(0);
}

/** The same SQL, reading another stream. */
function withFrom(sql: string, { from, fromLine, fromColumn }: AggregatePlan, stream: string): string {
  const place = new RegExp(`^(?:[^\\r\\n]*(?:\\r\\n|\\r(?!\\n)|\\n)){${fromLine - 1}}[^]{${fromColumn - 1}}`, "u");
  const before = place.exec(sql)![0];
  const written = sql[before.length] === '"' ? `"${from.replaceAll('"', '""')}"` : from;
  return `${before}"${stream}"${sql.slice(before.length + written.length)}`;
}
