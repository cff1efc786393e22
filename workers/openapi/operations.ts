import * as z from "zod";
import { regions } from "../../core/protocol/regions.ts";
import * as schemas from "../http/schemas.ts";
import type { ReplyName } from "./replies.ts";

/** JSON of a named schema, or text of a media type. */
export type Content = ReplyName | `${string}/${string}`;

export interface Operation {
  /** As the app has it. */
  route: `${"GET" | "PUT" | "POST" | "DELETE"} /${string}`;
  id: string;
  summary: string;
  /** Who may call it besides the admin: anyone, or a token with that scope. */
  access?: "anyone" | "write" | "queries" | "read or queries";
  /** Its URL parameters. Any other is refused, unless the route has `tolerated`. */
  query?: z.ZodObject[];
  /** On a route that senders call: the further parameters that need no warning. Any other is ignored with one. */
  tolerated?: RegExp;
  headers?: z.ZodObject;
  /** JSON of a schema, or text of any of some media types. */
  body?: z.ZodType | string[];
  /** By status. Any other is a `Failure`. */
  replies: Record<number, Content[]>;
}

const text = (description: string) => z.string().optional().describe(description);
const saved = (reply: ReplyName) => ({ 200: [reply], 201: [reply] });
const noContent = { 204: [] };

/** What InfluxDB's clients send by its protocols, and has no meaning here. `p` is their password. */
const influxWriting = /^(?:tag\..+|u|p|db|rp|consistency|org|orgID|no_sync)$/;
const influxAsking = /^(?:u|p|db|rp|epoch|chunked|chunk_size|pretty|params|node_id|wait_for_leader)$/;

/** Every route, by the tag that it is listed under. Requests are checked against this, and a test holds it to the app's list. */
export function operations(): Record<string, Operation[]> {
  const region = z.object({ region: z.enum(regions).optional().describe("In place of the one nearest the client.") });
  return {
    Readings: readings(region),
    Streams: streams(region),
    Queries: queries(region),
    Subscriptions: [subscribe(region)],
    Alerts: alerts(region),
    Tokens: tokens(),
    Operation: operation(),
  };
}

function readings(region: z.ZodObject): Operation[] {
  const headers = z.object({ "Idempotency-Key": text("Makes it safe to resend readings that have no time.") });
  const event = z.object({ event: text("Becomes the field `event`.") });
  const write = (route: Operation["route"], id: string, stream: string): Operation => ({
    route,
    id,
    summary: "Send line protocol, as to InfluxDB",
    access: "write",
    query: [
      schemas.readingParameters.omit({ precision: true }),
      z.object({
        [stream]: z.string().describe("The stream."),
        precision: text("ns, us, ms, s, m, h or auto."),
        accept_partial: text("With false, one bad line refuses them all."),
      }),
      event,
      region,
    ],
    tolerated: influxWriting,
    headers,
    body: ["text/plain"],
    replies: noContent,
  });
  const createDatabase = {
    summary: "Accept InfluxQL's CREATE DATABASE, and do nothing",
    access: "write",
    query: [z.object({ q: text("CREATE DATABASE and a name.") })],
    tolerated: influxAsking,
    replies: { 200: ["InfluxResults"] },
  } satisfies Partial<Operation>;
  return [
    {
      route: "POST /v1/streams/:name/readings",
      id: "sendReadings",
      summary: "Send readings, gzipped or not; ?tag.NAME=value gives each a field",
      access: "write",
      query: [schemas.readingParameters, event, region],
      tolerated: /^tag\../,
      headers,
      body: ["application/json", "application/x-ndjson", "application/senml+json", "text/csv", "text/plain"],
      replies: { 200: ["Outcome"], 422: ["Outcome"] },
    },
    write("POST /write", "writeInflux1", "db"),
    write("POST /api/v2/write", "writeInflux2", "bucket"),
    write("POST /api/v3/write_lp", "writeInflux3", "db"),
    { route: "GET /query", id: "getInfluxQuery", ...createDatabase },
    { route: "POST /query", id: "postInfluxQuery", ...createDatabase },
  ];
}

function streams(region: z.ZodObject): Operation[] {
  const stream = "/v1/streams/:name";
  return [
    { route: "GET /v1/streams", id: "listStreams", summary: "List the streams", replies: { 200: ["StreamList"] } },
    {
      route: `PUT ${stream}`,
      id: "putStream",
      summary: "Create a stream, or change the settings given; null restores a default",
      query: [region],
      body: schemas.settingsChange,
      replies: saved("SavedStream"),
    },
    { route: `GET ${stream}`, id: "getStream", summary: "Describe a stream", replies: { 200: ["StreamDetail"] } },
    { route: `DELETE ${stream}`, id: "deleteStream", summary: "Delete a stream and its queries", replies: noContent },
    {
      route: `POST ${stream}/seal`,
      id: "sealStream",
      summary: "Close every window that ends by a time, on a manual clock",
      body: schemas.sealBody,
      replies: { 200: ["Seal"] },
    },
    { route: `GET ${stream}/tree`, id: "getTree", summary: "Show a stream's cells", replies: { 200: ["Tree"] } },
    {
      route: `GET ${stream}/sources`,
      id: "listSources",
      summary: "List a stream's sources, or its silent ones",
      query: [schemas.sourcesParameters],
      replies: { 200: ["SourcePage"] },
    },
    { route: `GET ${stream}/sources/:id`, id: "getSource", summary: "Describe a source", replies: { 200: ["Source"] } },
    { route: `DELETE ${stream}/sources/:id`, id: "forgetSource", summary: "Forget a source", replies: noContent },
  ];
}

function queries(region: z.ZodObject): Operation[] {
  const query = "/v1/queries/:name";
  return [
    { route: "GET /v1/queries", id: "listQueries", summary: "List the queries", replies: { 200: ["QueryList"] } },
    {
      route: `PUT ${query}`,
      id: "putQuery",
      summary: "Create a query, or change its SQL",
      query: [region],
      body: schemas.queryBody,
      replies: saved("QueryDetail"),
    },
    { route: `GET ${query}`, id: "getQuery", summary: "Describe a query", replies: { 200: ["QueryDetail"] } },
    { route: `DELETE ${query}`, id: "deleteQuery", summary: "Delete a query and its results", replies: noContent },
    { route: `GET ${query}/explain`, id: "explain", summary: "Show a query's plan", replies: { 200: ["Explanation"] } },
    {
      route: `GET ${query}/latest`,
      id: "getLatest",
      summary: "Read the result of the current window",
      access: "queries",
      query: [schemas.latestParameters],
      replies: { 200: ["Latest"] },
    },
    {
      route: `GET ${query}/results`,
      id: "listResults",
      summary: "Read closed results in pages, or a whole range as one table of rows or csv",
      access: "queries",
      query: [schemas.resultsParameters],
      replies: { 200: ["Results", "text/csv"] },
    },
  ];
}

function subscribe(region: z.ZodObject): Operation {
  const interest = z.object({
    sql: text("Raw readings, or with WINDOW an aggregate that lives while it is watched."),
    query: text("A named query's results."),
    alert: text("An alert's changes."),
    where: text("A condition on the rows of `query`."),
    cursor: text("Resumes after the frame that had it."),
    ack: text("With true, a WebSocket's client promises to acknowledge frames."),
  });
  return {
    route: "GET /v1/subscribe",
    id: "subscribe",
    summary: "Subscribe, by WebSocket or as Server-Sent Events; each frame is one JSON object",
    access: "read or queries",
    query: [interest, region],
    headers: z.object({ "Last-Event-ID": text("As `cursor`.") }),
    replies: { 101: [], 200: ["text/event-stream"] },
  };
}

function alerts(region: z.ZodObject): Operation[] {
  const alert = "/v1/alerts/:name";
  return [
    { route: "GET /v1/alerts", id: "listAlerts", summary: "List the alerts", replies: { 200: ["AlertList"] } },
    {
      route: `PUT ${alert}`,
      id: "putAlert",
      summary: "Create or change an alert on a query's results, or on silent sources",
      query: [region],
      body: z.union([schemas.resultAlertBody, schemas.silenceAlertBody]),
      replies: saved("SavedAlert"),
    },
    { route: `GET ${alert}`, id: "getAlert", summary: "Show what is firing", replies: { 200: ["AlertDetail"] } },
    { route: `DELETE ${alert}`, id: "deleteAlert", summary: "Delete an alert", replies: noContent },
  ];
}

function tokens(): Operation[] {
  return [
    {
      route: "GET /v1/tokens",
      id: "listTokens",
      summary: "List the tokens in force, oldest first",
      query: [schemas.tokensParameters],
      replies: { 200: ["TokenList"] },
    },
    {
      route: "POST /v1/tokens",
      id: "issueToken",
      summary: "Issue a token; a scope that is left out grants nothing",
      body: schemas.tokenBody,
      replies: { 201: ["IssuedToken"] },
    },
    { route: "DELETE /v1/tokens/:id", id: "revokeToken", summary: "Revoke a token", replies: noContent },
  ];
}

function operation(): Operation[] {
  const access = "anyone";
  return [
    { route: "GET /", id: "getDashboard", summary: "The dashboard", access, replies: { 200: ["text/html"] } },
    { route: "GET /assets/:file", id: "getAsset", summary: "One of its files", access, replies: { 200: ["*/*"] } },
    { route: "GET /health", id: "getHealth", summary: "Check that it is up", access, replies: { 200: ["Health"] } },
    {
      route: "GET /ping",
      id: "ping",
      summary: "The same, for InfluxDB's clients",
      access,
      query: [z.object({ verbose: text("With true, the reply has a body.") })],
      tolerated: influxAsking,
      replies: { 200: ["Version"], ...noContent },
    },
    { route: "GET /openapi.json", id: "getOpenApi", summary: "This document", access, replies: { 200: ["Document"] } },
    { route: "GET /v1/limits", id: "getLimits", summary: "List every limit", replies: { 200: ["Limits"] } },
    { route: "GET /metrics", id: "getMetrics", summary: "Metrics for Prometheus", replies: { 200: ["text/plain"] } },
    {
      route: "GET /v1/usage",
      id: "getUsage",
      summary: "Each stream's daily requests and rows, its bytes, and a monthly estimate",
      query: [schemas.usageParameters],
      replies: { 200: ["Usage"] },
    },
  ];
}
