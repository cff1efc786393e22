import { Batch } from "../../core/batch/batch.ts";
import { decodeReadings } from "../../core/formats/decode.ts";
import { maxGapOf } from "../../core/series/forms.ts";
import type { OncePlan } from "../../core/sql/once.ts";
import { endOfWindow, lastStartBy } from "../../core/windows/bounds.ts";
import type { Api } from "../api.ts";
import { decodeOptionsOf, type Parsing } from "../input/parsing.ts";
import type { Piece } from "../input/pieces.ts";
import { answerLines, answerValues, rowsOf, warningsOf } from "../output/answer.ts";
import { fieldLines, readingLine } from "../output/results.ts";
import { print, printJson, printStderr, warn } from "../output/terminal.ts";
import { Sender } from "../send/sender.ts";
import { answersTo, extentOf } from "./answers.ts";
import type { Job } from "./job.ts";
import { withScratchStream } from "./scratch.ts";

/** The inputs have ended, so every window is final. */
const final = { query: "replay", closed: true, revision: 1 };

/** Sends the inputs to a scratch stream, and prints the answer to SQL over that. */
export function backtest(job: Job, sql: string, plan: OncePlan): Promise<void> {
  return withScratchStream(job.options, async (api, stream) => {
    await load(job, api, stream);
    if (job.report.counts.accepted === 0) return;
    if (plan.kind === "aggregate" && !plan.whole && maxGapOf(plan) > 0) {
      // A value never holds past now, so the stream's time is moved on to the end of the last window with readings.
      const { lastMs } = await extentOf(api, stream);
      await api.streams.seal(stream, endOfWindow(plan.window, lastStartBy(plan.window, lastMs)));
    }
    const warnings = new Set<string>();
    let hasRows = false;
    for await (const answer of answersTo(api, stream, withFrom(sql, plan, stream), plan)) {
      for (const warning of warningsOf(answer)) warnings.add(warning);
      for (const result of answer.results ?? []) Object.assign(result, final);
      hasRows ||= rowsOf(answer).length > 0;
      if (job.options.json) await printJson(answerValues(answer));
      else
        await print(
          plan.kind === "filter" ? rowsOf(answer).map(readingLine) : answerLines(answer, plan.columns, plan.zone),
        );
    }
    warn([...warnings]);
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
function withFrom(sql: string, { from, fromLine, fromColumn }: OncePlan, stream: string): string {
  const place = new RegExp(`^(?:[^\\r\\n]*(?:\\r\\n|\\r(?!\\n)|\\n)){${fromLine - 1}}[^]{${fromColumn - 1}}`, "u");
  const before = place.exec(sql)![0];
  const written = sql[before.length] === '"' ? `"${from.replaceAll('"', '""')}"` : from;
  return `${before}"${stream}"${sql.slice(before.length + written.length)}`;
}
