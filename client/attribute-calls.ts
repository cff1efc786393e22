import { isBlob, isBytes } from "./http/body.ts";
import { type Http, pathOf, retryingMsMax } from "./http/http.ts";
import type { Row, Time } from "./types/api.ts";
import type { AttributesOutcome } from "./types/generated.ts";
import type { CallOptions, ReadingOptions } from "./types/options.ts";

export interface AttributeOptions
  extends CallOptions,
    Pick<ReadingOptions, "sourceField" | "columns" | "delimiter" | "decimal" | "encoding" | "source" | "region"> {
  /** When the values begin to hold. Now, unless it is given. */
  from?: Time;
  contentType?: string;
}

export interface StateOptions extends CallOptions {
  /** A SQL condition on a source's newest values and attributes. */
  where?: string;
  /** Leaves out older values, and the sources that have only those. */
  from?: Time;
  /** Called for each page that may lack some sources or values. */
  onIncomplete?: () => void;
  onWarning?: (warning: string) => void;
}

export function attributeCalls(http: Http) {
  return {
    /**
     * Applies all of a table or none: an object with a `source`, an array of them, or text or bytes in any format that
     * readings take. Null removes an attribute, and one that is left out stays as it is.
     */
    set: async (stream: string, table: object | string, options: AttributeOptions = {}) => {
      const { signal, retries, contentType, ...parameters } = options;
      const type = contentType ?? (isBlob(table) && table.type);
      // Anything but bytes is sent as UTF-8, and must say so, or the stream's `encoding` would apply to it.
      const encoding = isBytes(table) ? options.encoding : "utf-8";
      return http.request<AttributesOutcome>("POST", pathOf("streams", stream, "attributes"), {
        signal,
        retries,
        attemptMs: retryingMsMax,
        body: table,
        headers: type ? { "content-type": type } : {},
        parameters: { ...parameters, encoding },
      });
    },
    /** Each source with its attributes, now or `at` a time, in the order of their ids and fetched a page at a time. */
    list: <R = Row>(stream: string, options: CallOptions & { at?: Time } = {}) =>
      http.pages<R>(pathOf("streams", stream, "attributes"), "attributes", options),
  };
}

export function listState<R>(http: Http, stream: string, options: StateOptions): AsyncGenerator<R, void> {
  return http.pages<R>(pathOf("streams", stream, "state"), "sources", { ...options, attemptMs: retryingMsMax });
}
