import * as z from "zod";
import { limits } from "../../core/protocol/limits.ts";
import { defaultSettings } from "../../core/protocol/metadata/settings.ts";

/** What the routes answer, by the name that each has in the document. Made on demand, since only that reads them. */
export function replySchemas() {
  const { array, boolean, int, number, object, string } = z;
  const time = string().meta({ format: "date-time" });
  const texts = array(string());
  const next = string().nullable().describe("The `after` of the next page.");
  const row = z.record(string(), z.unknown());
  const each = (keys: object, schema: z.ZodType) =>
    object(Object.fromEntries(Object.keys(keys).map((key) => [key, schema])));

  const counts = object({ accepted: int(), duplicate: int(), late: int(), rejected: int() });
  const problem = object({ index: int(), line: int(), code: string(), source: string().optional(), message: string() });
  const parsing = z
    .looseObject({ dedupe: boolean(), forcedSource: string().optional() })
    .optional()
    .describe("For a body that starts with a #bridgenet-repeats line: the stream's settings for reading bodies.");
  const Outcome = counts.extend({ problems: array(problem), warnings: texts.optional(), parsing });
  const Failure = object({
    code: string(),
    message: string().describe("What is wrong, and what to do."),
    line: int().optional().describe("Of a mistake in SQL."),
    column: int().optional(),
  });

  const setting = z.union([string(), number(), boolean(), texts, z.null()]);
  const Stream = object({
    name: string(),
    createdAt: time,
    settings: each(defaultSettings, setting),
    lateBefore: time.nullable(),
    queries: texts,
  });
  const replica = object({ id: string(), region: string() });
  const cell = object({
    id: string(),
    parent: string(),
    region: string(),
    kind: z.enum(["leaf", "inner"]),
    load: number().nullable().describe("A share of its capacity; null if it did not answer."),
    slots: int(),
    replicas: array(replica),
    deposed: boolean(),
    overload: string().nullable(),
  });
  const Source = object({
    id: string(),
    lastSeen: time.nullable(),
    lastReading: row.nullable(),
    counts,
    lastProblem: object({ time, code: string(), message: string() }).nullable(),
    cell: string(),
  });

  const Query = object({
    name: string(),
    sql: string(),
    version: int(),
    stream: string().nullable(),
    inputs: texts,
    createdAt: time,
  });
  const Result = object({
    query: string(),
    version: int(),
    start: time,
    end: time,
    closed: boolean(),
    complete: boolean(),
    revision: int().describe("0 while the window is open."),
    readingCount: int().nullable(),
    flags: texts.describe("Such as started_midway, overflow, failover, truncated, list_cut and stopped."),
    rows: array(row),
    other: row.optional().describe("The groups past maxGroups, together."),
  });

  const alert = { name: string(), webhook: string().nullable(), createdAt: time };
  const rules = [
    { query: string(), when: string(), for: string(), missing: z.enum(["keep", "resolve"]) },
    { stream: string(), silent: string() },
  ];
  const alertWith = (more: z.ZodRawShape) => z.union(rules.map((rule) => object({ ...alert, ...rule, ...more })));
  const Alert = alertWith({});
  const delivery = object({ id: string(), time, ok: boolean(), status: int().nullable(), error: string().nullable() });

  const Token = object({
    id: string(),
    name: string().nullable(),
    write: texts,
    read: texts,
    queries: texts,
    source: string().nullable(),
    where: string().nullable(),
    region: string().nullable(),
    createdAt: time,
    expiresAt: time.nullable(),
  });

  const work = object({ requests: int(), rowsWritten: int() });
  const usage = object({
    days: array(work.extend({ date: string().meta({ format: "date" }) })),
    bytesStored: int(),
    monthlyEstimate: work.extend({ cost: number() }),
    complete: boolean().describe("False if some object did not answer."),
  });

  return {
    Failure,
    Outcome,
    Health: object({ status: z.literal("pass") }),
    Version: object({ version: string() }),
    InfluxResults: object({ results: array(object({ statement_id: int() })) }),
    Limits: each(limits, number()),
    Document: z.looseObject({ openapi: string() }),
    Stream,
    StreamList: object({ streams: array(Stream) }),
    SavedStream: Stream.extend({ warnings: texts }),
    StreamDetail: Stream.extend({
      counters: counts.extend({ lost: int() }),
      fields: array(object({ name: string(), types: texts })),
      warnings: texts,
      refused: array(object({ time, status: int(), code: string(), message: string() })),
    }),
    Seal: object({ through: time }),
    Tree: object({
      rendezvous: replica.extend({ term: int(), replicas: array(replica.extend({ inSync: boolean() })) }),
      cells: array(cell),
      events: array(
        object({ time, type: z.enum(["split", "merge", "migrate", "failover"]), cell: string(), reason: string() }),
      ),
    }),
    Source,
    SourcePage: object({ sources: array(Source), next }),
    Query,
    QueryList: object({ queries: array(Query) }),
    QueryDetail: Query.extend({
      warnings: texts,
      stopped: string().nullish().describe("Why it was stopped, if it proved too costly."),
    }),
    Explanation: object({
      query: string(),
      version: int(),
      plan: string(),
      cost: number(),
      measured: boolean(),
      placement: object({
        region: string().nullable(),
        rates: z.record(string(), number()),
        moves: array(object({ time, from: string(), to: string(), reason: string() })),
        inputs: array(z.looseObject({ kind: z.enum(["stream", "query", "join"]), region: string().nullable() })),
      }),
      considered: int(),
      losers: array(object({ plan: string(), cost: number() })),
      shared: array(z.looseObject({ kind: z.enum(["fold", "join"]) })),
    }),
    Result,
    Latest: Result.nullable(),
    Results: z.union([
      object({ results: array(Result), next }),
      array(z.looseObject({ start: time, end: time })).describe(
        "With format=rows. If any result is incomplete or flagged, every row has `complete` and `flags` too.",
      ),
    ]),
    Alert,
    AlertList: object({ alerts: array(Alert) }),
    SavedAlert: alertWith({ secret: string(), warnings: texts }),
    AlertDetail: alertWith({
      firing: array(row),
      firingCount: int(),
      pendingCount: int(),
      overflow: boolean(),
      stopped: boolean(),
      undelivered: int(),
      abandoned: int(),
      lastDelivery: delivery.nullable(),
    }),
    Token,
    TokenList: object({ tokens: array(Token), next }),
    IssuedToken: Token.extend({ token: string().describe("Shown only this once.") }),
    Usage: object({
      streams: array(usage.extend({ name: string() })),
      shared: usage.nullable().describe("What serves no one stream. Only the first page has it."),
      prices: object({
        asOf: string(),
        currency: string(),
        perMillionRequests: number(),
        perMillionRowsWritten: number(),
        perGigabyteMonth: number(),
      }),
      notCounted: texts,
      next,
    }),
  };
}

export type ReplyName = keyof ReturnType<typeof replySchemas>;
