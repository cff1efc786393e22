import { Readable } from "node:stream";
import { type AttributeOptions, BridgenetError, type Row } from "../../client/index.ts";
import { parseGivenTime } from "../../core/formats/time/given.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Json } from "../../core/sql/plan/plan.ts";
import { apiOf, ifExists, inPages, type Options } from "../api.ts";
import { CommandError, commandErrorOf, incompleteError, rethrowWithCaret } from "../errors.ts";
import { Input } from "../input/inputs.ts";
import { piecesOf } from "../input/pieces.ts";
import { table } from "../output/table.ts";
import { print, printJson, printStderr, warn } from "../output/terminal.ts";
import { counted } from "../output/text.ts";
import { inputsOf } from "../send/send.ts";

type SetOptions = Options & AttributeOptions & { from?: string };

/** For a table that is too large for one request. */
const pieceBytes = limits.bodyBytesMax / 4;

export async function setAttributes(stream: string, words: string[], options: SetOptions): Promise<void> {
  // `site=` removes the attribute, as an empty cell does.
  const inputs = inputsOf(words.map((word) => word.replace(/^[^=/\s]+=$/, "$&null")));
  const api = apiOf(options);
  // Only these keys are copied: the flags include the token, which must not reach a URL.
  const { sourceField, columns, delimiter, decimal } = options;
  const parsing = { sourceField, columns, delimiter, decimal };
  // An offset such as -1h must mean the same time in every request.
  const from = options.from && (parseGivenTime(options.from, Date.now()) || options.from);
  const encoding = options.encoding ?? (await ifExists(api.streams.get(stream)))?.settings.encoding ?? undefined;
  const total = { sources: 0, changed: 0 };
  for (const input of inputs) {
    for await (const { body, contentType, placeOf } of await wholeOrPieces(input, parsing, encoding)) {
      const outcome = await api.attributes
        .set(stream, body, { ...parsing, from, contentType, encoding: "utf-8" })
        .catch((error) => {
          throw error instanceof BridgenetError ? located(error, placeOf, total.sources) : error;
        });
      total.sources += outcome.sources;
      total.changed += outcome.changed;
    }
  }
  if (options.json) return printJson([total]);
  return print([`${counted(total.sources, "source")}, ${total.changed} changed.`]);
}

/** A table that fits in a request goes whole, even from a slow pipe, so that all of it applies or none. */
async function wholeOrPieces(input: Input, parsing: AttributeOptions, encoding: string | undefined) {
  const chunks: Uint8Array[] = [];
  for await (const chunk of input.chunks(encoding)) chunks.push(chunk);
  const bytes = chunks.reduce((sum, { length }) => sum + length, 0);
  const read = new Input(input.name, bytes, () => Readable.from(chunks));
  return piecesOf(read, { ...parsing, timeField: false }, bytes <= limits.bodyBytesMax ? bytes + 1 : pieceBytes);
}

/** Gives the line in the file in place of that in the request, and says what earlier requests have changed. */
function located(error: BridgenetError, placeOf: (line: number) => { file: string; line: number }, applied: number) {
  const { message, details } = commandErrorOf(error);
  const placed = message.replace(
    /Line (\d+):/,
    (_, line) => `${placeOf(Number(line)).file}:${placeOf(Number(line)).line}:`,
  );
  if (applied === 0) return new CommandError(placed, details);
  const partly = `The first ${counted(applied, "source")} were set by earlier requests. It is safe to send them again.`;
  return new CommandError(placed.replace(" Nothing was changed.", ""), [...details, partly]);
}

export async function listAttributes(stream: string, options: Options & { at?: string }): Promise<void> {
  const shown = await printRows(apiOf(options).attributes.list(stream, { at: options.at }), options);
  if (shown === 0) printStderr(`No source of ${stream} has attributes.`);
}

export async function showState(stream: string, options: Options & { where?: string; from?: string }): Promise<void> {
  const { where, from } = options;
  let isComplete = true;
  const onIncomplete = () => (isComplete = false);
  const rows = apiOf(options).state(stream, { where, from, onIncomplete, onWarning: (warning) => warn([warning]) });
  const shown = await printRows(rows, options).catch(rethrowWithCaret(where));
  if (!isComplete) throw incompleteError();
  if (shown === 0) printStderr(`${stream} has no such sources.`);
}

async function printRows(rows: AsyncIterable<Row>, { json }: Options): Promise<number> {
  let shown = 0;
  for await (const page of inPages(rows)) {
    const names = [...new Set(page.flatMap(Object.keys))];
    const cells = page.map((row) => names.map((name) => (Object.hasOwn(row, name) ? (row[name] as Json) : "")));
    await (json ? printJson(page) : print(table(names, cells)));
    shown += page.length;
  }
  return shown;
}
