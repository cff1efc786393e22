import { exportParquet } from "../../cluster/archive/files/parquet.ts";
import type { Rows } from "../../core/archive/rows.ts";
import { csvFormat, type LineFormat, ndjsonFormat, wantedOf } from "../../core/export/readings.ts";
import type { Credential } from "../../core/protocol/metadata/tokens.ts";
import type { Caller } from "../../runtime/port.ts";
import { columnsOf, fitting } from "./export-columns.ts";
import { beginRead, type ReadRequest } from "./readings.ts";

export type ExportFormat = "csv" | "ndjson" | "parquet";

const chunkCharacters = 64 * 1024;

/** A whole range as a file. Readings are read only as `chunks` is, which throws rather than end short. */
export async function exportReadings(
  caller: Caller,
  stream: string,
  { format, ...request }: ReadRequest & { format: ExportFormat },
  credential?: Credential,
): Promise<{ chunks: AsyncIterable<Uint8Array>; warnings: string[] }> {
  const read = await beginRead(caller, stream, request, credential);
  const { view, scan, warnings } = read;
  view.requireComplete();
  if (format === "ndjson") return { chunks: lines(ndjsonFormat(wantedOf(scan.fields)), view.readings(scan)), warnings };
  const columns = await columnsOf(read);
  const pages = fitting(view.readings(scan), columns, scan.fields);
  const names = columns.map(({ name }) => name);
  return { chunks: format === "csv" ? lines(csvFormat(names), pages) : exportParquet(columns, pages), warnings };
}

/** Each chunk ends at the end of a line. */
async function* lines({ header, line }: LineFormat, pages: AsyncIterable<Rows>): AsyncGenerator<Uint8Array> {
  const encoder = new TextEncoder();
  let text = header;
  for await (const { batch, rows } of pages) {
    for (const row of rows) {
      text += line(batch, row);
      if (text.length < chunkCharacters) continue;
      yield encoder.encode(text);
      text = "";
    }
  }
  yield encoder.encode(text);
}
