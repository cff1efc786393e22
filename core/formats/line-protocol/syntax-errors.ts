import { Span } from "../../batch/row.ts";
import { lineEnd } from "../ascii.ts";
import { quote } from "../faults.ts";
import type { Fault } from "../types.ts";

const nameRule = "in UTF-8 with no control characters";

const expectations = {
  measurement: `a measurement, ${nameRule}`,
  tag: `a tag such as site=oslo, its name ${nameRule}`,
  "new tag": "a tag that the line does not have already",
  "tag value": "a tag with a value, and a backslash before each comma, space or = in it",
  field: `a field such as temp=21.5, its name ${nameRule}. Write a space in a name or a tag as "\\ "`,
  "free name": "a field whose name no tag of the line has",
  "field value": 'a value such as 21.5, 21i, true or "text". Leave out NaN and infinities; integers have 64 bits',
  "closing quote": 'a text that closes before a comma, a space or the end of the line. Write a quote in it as \\"',
  timestamp: "a whole timestamp of 64 bits or none, then the end of the line. Commas separate fields",
};

/** What was expected at the place of a syntax error. */
export type Expected = keyof typeof expectations;

/** For the rejections that a reply counts and does not list. */
export const badLine: Fault = { code: "bad_line", message: "This is not valid line protocol." };

export function lineSyntaxFault(expected: Expected, bytes: Uint8Array, at: number): Fault {
  const rest = new Span();
  rest.point(bytes, at, lineEnd(bytes, at));
  const place = rest.length > 0 ? quote(rest) : "the end of the line";
  return {
    code: badLine.code,
    message: `This is not valid line protocol: at ${place}, expected ${expectations[expected]}.`,
  };
}
