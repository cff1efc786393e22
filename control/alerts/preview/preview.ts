import { tooExpensive } from "../../../cluster/errors.ts";
import { OverBudget } from "../../../core/sql/cost.ts";
import type { Caller } from "../../../runtime/port.ts";
import { type Range, spanOf } from "../../archive/selection.ts";
import { requireStream } from "../../streams/streams.ts";
import { checkSilenceRule, type RuleRequest, resultRuleOf, silenceRuleOf } from "../rules.ts";
import { replayResults } from "./results.ts";
import { replaySilence } from "./silence.ts";
import { Transcript } from "./transcript.ts";

/** What a rule would have told, had it been made at the start of the range and had every reading come on time. */
export async function previewAlert(caller: Caller, name: string, request: RuleRequest, range: Range) {
  const span = spanOf(range);
  const transcript = new Transcript(name, request.repeat);
  try {
    if ("query" in request) await replayResults(caller, await resultRuleOf(caller, request), span, transcript);
    else {
      checkSilenceRule(request);
      const directory = await requireStream(caller, request.stream);
      await replaySilence(caller, silenceRuleOf(request, directory), directory, span, transcript);
    }
  } catch (error) {
    if (!(error instanceof OverBudget)) throw error;
    throw tooExpensive("The preview takes more work than is allowed. Narrow it with from and to.");
  }
  return transcript.finish();
}
