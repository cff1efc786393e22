import { EmbeddedActionsParser } from "chevrotain";
import worker from "../../../workers/index.ts";

export * from "../../../workers/index.ts";

/** Imports run first, so this counts only the grammars that are analysed after the real Worker has loaded. */
let analysisCount = 0;
const { performSelfAnalysis } = EmbeddedActionsParser.prototype;
EmbeddedActionsParser.prototype.performSelfAnalysis = function () {
  analysisCount++;
  performSelfAnalysis.call(this);
};

export default {
  fetch: (request, ...rest) =>
    new URL(request.url).pathname === "/analyses" ? Response.json(analysisCount) : worker.fetch(request, ...rest),
};
