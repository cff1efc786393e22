import type { Interest } from "../core/protocol/frames.ts";
import { namePattern } from "../core/protocol/names.ts";
import { Api, parseObject } from "./client/api.ts";
import { type Connection, type Endpoint, endpointOf } from "./client/connection.ts";
import { type Event, subscribe } from "./client/subscription.ts";
import { CommandError, sqlError } from "./errors.ts";
import { interruption, untilInterrupted } from "./interruption.ts";
import { alertLine, readingLine, resultLines } from "./output/results.ts";
import { print, printJson, say, warn } from "./output/terminal.ts";

interface WatchOptions extends Connection {
  where?: string;
  closed?: boolean;
  count?: number;
  json?: boolean;
}

export function watch(target: string, options: WatchOptions): Promise<void> {
  return untilInterrupted(async () => {
    const endpoint = endpointOf(options);
    const interest = await interestOf(new Api(endpoint, interruption), target, options.where);
    await follow(endpoint, interest, options);
  });
}

export function watchAlert(alert: string, options: WatchOptions): Promise<void> {
  return untilInterrupted(() => follow(endpointOf(options), { alert }, options));
}

async function follow(endpoint: Endpoint, interest: Interest, options: WatchOptions): Promise<void> {
  let wanted = options.count ?? Number.POSITIVE_INFINITY;

  for await (const event of subscribe(endpoint, interest, interruption)) {
    switch (event.type) {
      case "subscribed":
        warn(event.warnings);
        say(`Watching ${endpoint.url}.`);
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
        const { type, alert, state, group, row, since, time } = event;
        const change = { type, alert, state, group, row, since, time };
        await (options.json ? printJson([change]) : print([alertLine(change)]));
        wanted--;
        break;
      }
      case "gap":
        say(`gap: ${event.reason}`);
        break;
      case "disconnected":
        say(`Disconnected: ${event.reason}. Reconnecting…`);
        break;
      case "error":
        throw await errorOf(endpoint, event, interest);
    }
    if (wanted === 0) return;
  }
}

async function interestOf(api: Api, target: string, where: string | undefined): Promise<Interest> {
  if (!namePattern.test(target)) return { sql: target, where };
  if (!(await isStream(api, target))) return { query: target, where };
  return { sql: `SELECT * FROM "${target}"${where === undefined ? "" : ` WHERE ${where}`}` };
}

/** An issued token may not look a stream up, but it names those that it may read. */
async function isStream(api: Api, name: string): Promise<boolean> {
  const { read, queries } = scopesOf(api.endpoint.token);
  if (queries.includes(name) || read.includes(name)) return !queries.includes(name);
  return (await api.find(`/v1/streams/${name}`)) !== undefined;
}

function scopesOf(token: string): { read: unknown[]; queries: unknown[] } {
  const { read, queries } = parseObject(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()) ?? {};
  return { read: Array.isArray(read) ? read : [], queries: Array.isArray(queries) ? queries : [] };
}

async function errorOf(endpoint: Endpoint, event: Event & { type: "error" }, interest: Interest): Promise<Error> {
  const { message, line, column } = event;
  if (line === undefined || column === undefined) return new CommandError(message);
  const inSql = "sql" in interest && (interest.where === undefined || (await blames(endpoint, interest.sql, message)));
  return sqlError(inSql ? interest.sql : (interest.where ?? ""), { message, line, column });
}

/**
 * A frame does not say whether it means the SQL or the `where`, and only the server can check SQL over queries. It checks
 * the SQL first, and an empty `where` is always refused, so asking again with that starts nothing.
 */
async function blames(endpoint: Endpoint, sql: string, message: string): Promise<boolean> {
  for await (const event of subscribe(endpoint, { sql, where: "" }, interruption))
    return event.type === "error" && event.message === message;
  return false;
}
