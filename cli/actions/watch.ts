import { parseJson } from "../../client/http/http.ts";
import { BridgenetError, type ConnectionState, type Interest } from "../../client/index.ts";
import { namePattern } from "../../core/protocol/names.ts";
import { type Api, apiOf, ifExists, type Options } from "../api.ts";
import { rethrowWithCaret } from "../errors.ts";
import { interruption, untilInterrupted } from "../interruption.ts";
import { alertLine, readingLine, resultLines } from "../output/results.ts";
import { print, printJson, printStderr, warn } from "../output/terminal.ts";

interface WatchOptions extends Options {
  where?: string;
  from?: string;
  closed?: boolean;
  count?: number;
}

export function watch(target: string, options: WatchOptions): Promise<void> {
  return untilInterrupted(async () => {
    const api = apiOf(options);
    await follow(api, { ...(await interestOf(api, target, options.where)), from: options.from }, options);
  });
}

export function watchAlert(alert: string, options: WatchOptions): Promise<void> {
  return untilInterrupted(() => follow(apiOf(options), { alert }, options));
}

async function follow(api: Api, interest: Interest, options: WatchOptions): Promise<void> {
  try {
    await printMessages(api, interest, options);
  } catch (error) {
    const isPlaced = error instanceof BridgenetError && error.line !== undefined;
    rethrowWithCaret(isPlaced ? await faultyText(api, interest, error.message) : undefined)(error);
  }
  interruption.throwIfAborted();
}

async function printMessages(api: Api, interest: Interest, options: WatchOptions): Promise<void> {
  let wanted = options.count ?? Number.POSITIVE_INFINITY;
  const onState = (state: ConnectionState, cause?: Error) =>
    state === "reconnecting" && printStderr(`${cause!.message} Reconnecting…`);

  for await (const event of api.subscribe(interest, { onState })) {
    switch (event.type) {
      case "subscribed":
        warn(event.warnings);
        printStderr(`Watching ${api.endpoint.url}.`);
        break;
      case "readings": {
        const readings = event.readings.slice(0, wanted);
        await (options.json ? printJson(readings) : print(readings.map(readingLine)));
        wanted -= readings.length;
        break;
      }
      case "result":
        if (options.closed && !event.result.closed) break;
        await (options.json ? printJson([event.result]) : print(resultLines(event.result)));
        wanted--;
        break;
      case "alert": {
        const { cursor: _, ...change } = event;
        await (options.json ? printJson([change]) : print([alertLine(change)]));
        wanted--;
        break;
      }
      case "live":
        printStderr("Caught up. What follows is live.");
        break;
      case "gap":
        printStderr(`gap: ${event.reason}`);
        break;
    }
    if (wanted === 0) return;
  }
}

async function interestOf(api: Api, target: string, where: string | undefined): Promise<Interest> {
  if (!namePattern.test(target)) return { sql: target, where };
  if (!(await isStream(api, target))) return { query: target, where };
  return { sql: `SELECT * FROM "${target}"${where === undefined ? "" : ` WHERE ${where}`}` };
}

/** An issued token may not look a stream up, but its scopes list the streams that it may read. */
async function isStream(api: Api, name: string): Promise<boolean> {
  const { streams, queries } = scopesOf(api.endpoint.token);
  if (queries.includes(name) || streams.includes(name)) return !queries.includes(name);
  return (await ifExists(api.streams.get(name))) !== undefined;
}

function scopesOf(token: string): { streams: unknown[]; queries: unknown[] } {
  const { read, history, queries } = parseJson(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()) ?? {};
  return { streams: [read, history].flat(), queries: [queries].flat() };
}

/**
 * Finds whether an error's position is in the SQL or in the `where`. The error does not say, and only the server can
 * check SQL over queries. So this subscribes again with an empty `where`, which is always refused and starts nothing.
 * The server checks the SQL first, so the same message means that the SQL is at fault.
 */
async function faultyText(api: Api, interest: Interest, message: string): Promise<string | undefined> {
  if (!("sql" in interest)) return "query" in interest ? interest.where : undefined;
  const { sql, where } = interest;
  if (where === undefined) return sql;
  try {
    for await (const _ of api.subscribe({ sql, where: "" })) break;
  } catch (error) {
    if (error instanceof BridgenetError && error.message === message) return sql;
  }
  return where;
}
