import { BridgenetError } from "./error.ts";
import { timeForJson } from "./http/body.ts";
import { type Http, pathOf, retryingMsMax } from "./http/http.ts";
import type { ReadingPage, Row, SqlAnswer } from "./types/api.ts";
import type { Deletion } from "./types/generated.ts";
import type { DeleteOptions, ExportOptions, ListOptions, PageOptions, SqlOptions } from "./types/options.ts";

/** A scan may take minutes, and trying it again sooner would only start it over. */
const scanning = { attemptMs: retryingMsMax };

export function readingCalls(http: Http) {
  const page = async <R = Row>(stream: string, options: PageOptions = {}) =>
    http.request<ReadingPage<R>>("GET", pathOf("streams", stream, "readings"), callOf(options));
  return {
    /** One page, by time and then source. Its `next` is the `after` of the next. */
    page,
    /** All of them, fetched a page at a time. Throws `incomplete` rather than leave a reading out. */
    async *list<R = Row>(stream: string, { pageSize, ...options }: ListOptions = {}): AsyncGenerator<R, void> {
      let after: string | undefined;
      do {
        const { readings, next, complete } = await page<R>(stream, { ...options, limit: pageSize, after });
        if (!complete) throw new BridgenetError("incomplete", "Some readings cannot be reached yet. Ask again.");
        yield* readings;
        after = next ?? undefined;
      } while (after !== undefined);
    },
    /** The whole range as one file. The stream fails with `interrupted` rather than end short. */
    export: async (stream: string, { onWarning, ...options }: ExportOptions) =>
      http.download(pathOf("streams", stream, "readings"), { ...callOf(options), onWarning }),
    /** Deletes the readings that meet all the conditions given, and revises their windows. */
    delete: async (stream: string, options: DeleteOptions) =>
      http.request<Deletion>("DELETE", pathOf("streams", stream, "readings"), callOf(options)),
  };
}

export function askSql<R>(http: Http, sql: string, { from, to, ...options }: SqlOptions): Promise<SqlAnswer<R>> {
  const body = { sql, from: timeForJson(from), to: timeForJson(to) };
  return http.request("POST", pathOf("sql"), { ...options, ...scanning, body });
}

function callOf({ signal, retries, fields, ...parameters }: PageOptions) {
  // With no `source` in its URL, a request is about every source.
  if (Array.isArray(parameters.source) && parameters.source.length === 0)
    throw new BridgenetError("invalid_request", '"source" is an empty list. Leave it out to mean every source.');
  return { signal, retries, ...scanning, parameters: { ...parameters, fields: fields?.join() } };
}
