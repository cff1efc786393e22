import { Failure } from "../../cluster/errors.ts";
import type { ExportFormat } from "../../control/archive/export.ts";
import { callerOf, type EdgeContext } from "../http/context.ts";
import { GzipWriter } from "./gzip-writer.ts";

export const mediaTypes = {
  csv: "text/csv",
  ndjson: "application/x-ndjson",
  parquet: "application/vnd.apache.parquet",
} as const;

/** This much is made before the reply starts, so that an early failure, or any in a small file, gets a status. */
const headBytes = 256 * 1024;

/** The headers of a file to save. */
export function fileHeaders(name: string, format: ExportFormat): Record<string, string> {
  return {
    "content-type": mediaTypes[format] + (format === "parquet" ? "" : "; charset=utf-8"),
    "content-disposition": `attachment; filename="${name}.${format}"`,
    "x-content-type-options": "nosniff",
  };
}

/** For a reply whose body has no place for them. A header holds only ASCII, so anything else is escaped as in JSON. */
export function addWarnings(context: EdgeContext, warnings: string[]): void {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  for (const warning of warnings)
    context.header("warning", `299 - ${JSON.stringify(warning).replace(/[^ -~]/g, escaped)}`, { append: true });
  if (warnings.length > 0) context.header("access-control-expose-headers", "warning");
}

/**
 * Streams a file as fast as the client takes it. A failure makes the stream fail, which should break the connection.
 * workerd ends the reply as if it were whole (cloudflare/workerd#6818), so the body is spoiled as well: by a last line
 * that does not parse, and for a client that takes gzip, by a block that cannot be inflated.
 */
export async function download(
  context: EdgeContext,
  name: string,
  format: ExportFormat,
  chunks: AsyncIterable<Uint8Array>,
): Promise<Response> {
  const source = chunks[Symbol.asyncIterator]();
  const head: Uint8Array[] = [];
  for (let bytes = 0; bytes < headBytes; bytes += head.at(-1)!.length) {
    const { done, value } = await source.next();
    if (done) break;
    head.push(value);
  }
  // Parquet is compressed already.
  const gzip = takesGzip(context) ? new GzipWriter(format === "parquet" ? 0 : 1) : undefined;
  const encode = (bytes: Uint8Array) => gzip?.write(bytes) ?? bytes;

  async function* body(): AsyncGenerator<Uint8Array> {
    try {
      for (const chunk of head.splice(0)) if (chunk.length > 0) yield encode(chunk);
      for await (const chunk of { [Symbol.asyncIterator]: () => source }) if (chunk.length > 0) yield encode(chunk);
      if (gzip) yield gzip.end();
    } catch (error) {
      const isKnown = error instanceof Failure;
      const cause = isKnown ? error.message : "The server's log has the cause.";
      callerOf(context).log({ event: "export_failed", stream: name, error: isKnown ? cause : String(error) });
      // A quote that is never closed is an error in both CSV and JSON.
      yield encode(new TextEncoder().encode(`"This export is incomplete. ${cause.replaceAll('"', "'")}\n`));
      if (gzip) yield gzip.spoil();
      throw error;
    }
  }
  const parts = body();
  const stream = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await parts.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: async () => void (await parts.return(undefined)),
    },
    { highWaterMark: 0 },
  );
  const own = { ...fileHeaders(name, format), vary: "accept-encoding", ...(gzip && { "content-encoding": "gzip" }) };
  return new Response(stream, { headers: context.body(null, 200, own).headers, encodeBody: "manual" });
}

function takesGzip(context: EdgeContext): boolean {
  return /(^|,)\s*gzip\s*(,|$|;\s*q=(1|0\.\d*[1-9]))/i.test(context.req.header("accept-encoding") ?? "");
}
