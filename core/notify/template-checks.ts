/* What is checked when a template is saved. */
import { limits } from "../protocol/limits.ts";
import type { AlertChange } from "../protocol/metadata/alerts.ts";
import type { ReceiverFormat } from "../protocol/metadata/receivers.ts";
import { renderJson } from "./json-template.ts";
import { type MessageColumns, sampleChange } from "./samples.ts";
import { Template } from "./template.ts";
import { viewOf } from "./wording.ts";

const time = "2026-01-01T00:00:00.000Z";
const allMarks = { late: true, past: true, complete: false, repeat: true, test: true } as const;

export function whyTemplateRefused(
  source: string,
  format: ReceiverFormat,
  columns: MessageColumns,
): string | undefined {
  if (source.trim() === "" || source.length > limits.templateCharactersMax)
    return `must have from 1 to ${limits.templateCharactersMax} characters`;
  let template: Template;
  try {
    template = new Template(source);
  } catch (error) {
    return `is not Mustache: ${(error as Error).message}`;
  }
  const refusal = template.whyRefused(viewOf({ ...sampleChange("a", time, columns), ...allMarks }, "a"));
  if (refusal || format !== "webhook") return refusal;
  for (const [description, change] of samplesFor(source, columns)) {
    if (renderJson(template, change) === undefined)
      return `must make JSON for the format "webhook", and does not for a change that is ${description}`;
  }
  return undefined;
}

/** Changes that between them enter and skip each section, with their descriptions. */
function* samplesFor(source: string, columns: MessageColumns): Generator<[string, AlertChange]> {
  const full = sampleChange("a", time, columns);
  const named = columns.row.filter((name) => source.includes(name));
  for (const state of ["firing", "resolved"] as const) {
    yield [state, { ...full, state }];
    yield [`${state} and has no row`, { ...full, state, row: null }];
    for (const empty of [...named.map((name) => [name]), named])
      yield [`${state} with no ${empty.join(" or ")}`, { ...sampleChange("a", time, columns, empty), state }];
  }
  for (const [mark, value] of Object.entries(allMarks)) yield [`marked "${mark}"`, { ...full, [mark]: value }];
  yield ["marked in every way", { ...full, ...allMarks }];
}
