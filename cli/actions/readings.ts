import { extname } from "node:path";
import type { ExportOptions, PageOptions, Selection } from "../../client/index.ts";
import { apiOf, type Options } from "../api.ts";
import { incompleteError, rethrowWithCaret, UsageError } from "../errors.ts";
import { writeWhole } from "../output/file.ts";
import { readingLine } from "../output/results.ts";
import { print, printBytes, printJson, printStderr, warn } from "../output/terminal.ts";
import { counted } from "../output/text.ts";

const readingsPerPage = 5000;

const formatsByExtension: Record<string, ExportOptions["format"]> = {
  ".parquet": "parquet",
  ".ndjson": "ndjson",
  ".jsonl": "ndjson",
};

export async function listReadings(stream: string, options: Options & PageOptions): Promise<void> {
  const { fields, order, limit = Number.POSITIVE_INFINITY } = options;
  const api = apiOf(options);
  let after: string | undefined;
  let count = 0;
  let isComplete = true;
  do {
    const asked = { ...selectionOf(options), fields, order, after, limit: Math.min(readingsPerPage, limit - count) };
    const page = await api.readings.page(stream, asked).catch(rethrowWithCaret(options.where));
    if (after === undefined) warn(page.warnings);
    await (options.json ? printJson(page.readings) : print(page.readings.map(readingLine)));
    count += page.readings.length;
    isComplete &&= page.complete;
    after = page.next ?? undefined;
  } while (after !== undefined && count < limit);
  if (!isComplete) throw incompleteError();
  if (count === 0 && !options.json) printStderr(`${stream} has no such readings.`);
}

export async function exportReadings(
  stream: string,
  options: Options & Partial<ExportOptions> & { output?: string },
): Promise<void> {
  const { fields, order, output = "-" } = options;
  const format = options.format ?? formatsByExtension[extname(output).toLowerCase()] ?? "csv";
  if (output === "-" && format === "parquet" && process.stdout.isTTY)
    throw new UsageError("Parquet is not text. Name a file with --output.");
  const chunks = await apiOf(options)
    .readings.export(stream, {
      ...selectionOf(options),
      fields,
      order,
      format,
      onWarning: (warning) => warn([warning]),
    })
    .catch(rethrowWithCaret(options.where));
  if (output === "-") return printBytes(chunks);
  printStderr(`Wrote ${counted(await writeWhole(output, chunks), "byte")} to ${output}.`);
}

export async function deleteReadings(
  stream: string,
  options: Options & Selection & { dryRun?: boolean },
): Promise<void> {
  const { dryRun = false } = options;
  const selection = selectionOf(options);
  if (Object.values(selection).every((value) => value === undefined))
    throw new UsageError("Give --from, --to, --source or --where. To delete everything: bridgenet streams delete");
  const { deleted } = await apiOf(options)
    .readings.delete(stream, { ...selection, dryRun })
    .catch(rethrowWithCaret(options.where));
  if (options.json) return printJson([{ deleted, dryRun }]);
  return print([`${dryRun ? "Would delete" : "Deleted"} ${counted(deleted, "reading")}.`]);
}

/** Only these keys are copied: the flags include the token, which must not reach a URL. */
function selectionOf({ from, to, source, where }: Selection): Selection {
  return { from, to, source, where };
}
