/* The replies that are made below the routes, as schemas and as types. The other schemas are beside their routes. */
import { z } from "zod";
import { regions } from "../regions.ts";
import { isoTime, named, orNull, Region, Row, strings } from "./common.ts";
import { DeliveryStatus } from "./notifications.ts";

/** `failover` is only in results that an earlier release stored. */
export type Flag = "started_midway" | "overflow" | "failover" | "truncated" | "list_cut" | "stopped";
/** Published as any text, so that clients accept flags that are added later. */
export const flags = strings as z.ZodType<Flag[]>;

/** One window of one query. `other` holds the groups past `maxGroups`, together. */
export type Result = z.output<typeof Result>;
export const Result = named("Result", {
  query: z.string(),
  version: z.int(),
  start: isoTime,
  end: isoTime,
  closed: z.boolean(),
  complete: z.boolean().describe("False while a cell is known to be missing."),
  revision: z.int().describe("0 while the window is open."),
  readingCount: z.int().nullable().describe("Null for a token that sees only some of the rows."),
  flags: flags.describe("Such as started_midway, overflow, failover, truncated, list_cut and stopped."),
  rows: z.array(Row),
  other: Row.optional(),
});

export type Problem = z.output<typeof Problem>;
export const Problem = z
  .object({
    index: z.int().describe("The reading's position in the request, from 0."),
    line: z.int().describe("The line on which it starts, from 1."),
    code: z.string(),
    source: z.string().optional(),
    message: z.string(),
  })
  .describe("Why one reading of a request did not count.")
  .meta({ id: "Problem" });

export type AlertStatus = z.output<typeof AlertStatus>;
export const AlertStatus = z.object({
  firing: z.array(Row).describe("The firing groups: as many as fit in a message."),
  firingCount: z.int(),
  pendingCount: z.int().describe("Groups for which `when` holds, though not yet for long enough."),
  overflow: z.boolean().describe("It skips some groups: it holds as many as it can, or its query's result overflowed."),
  stopped: z.boolean().describe("It evaluates nothing, since its query or one that it reads has been stopped."),
  blind: strings.describe("Why it cannot see all that it should. Empty if it can."),
  waiting: z
    .object({ reason: z.string(), from: isoTime, to: isoTime, until: isoTime })
    .nullable()
    .describe("The time of the incomplete results whose revisions it waits for, and when it gives up on the first."),
  muted: z.array(z.object({ group: orNull(Row).describe("Null for the whole alert."), until: isoTime })),
  ...DeliveryStatus.shape,
});

const step = { region: orNull(Region).describe("Where it runs now; null if it did not answer.") };
const flow = { rate: z.number(), through: isoTime.nullable() };

/** Written out, since TypeScript cannot infer the type of a recursive union. */
export type PlanStep = { region: string | null } & (
  | { kind: "stream"; name: string; pane: string }
  | { kind: "query"; name: string; filter: string | null; rate: number; through: string | null }
  | { kind: "join"; of: string[]; rate: number; through: string | null; readers: number | null; inputs: PlanStep[] }
);
const PlanStep: z.ZodType<PlanStep> = z
  .union([
    z.object({ ...step, kind: z.literal("stream"), name: z.string(), pane: z.string() }),
    z.object({ ...step, kind: z.literal("query"), name: z.string(), filter: z.string().nullable(), ...flow }),
    z.object({
      ...step,
      kind: z.literal("join"),
      of: strings,
      ...flow,
      readers: z.int().nullable(),
      get inputs() {
        return z.array(PlanStep);
      },
    }),
  ])
  .meta({ id: "PlanStep" });

export type Explanation = z.output<typeof Explanation>;
export const Explanation = named("Explanation", {
  query: z.string(),
  version: z.int(),
  plan: z.string(),
  cost: z.number().describe("The sum over links of characters a second × round trip in ms."),
  measured: z.boolean().describe("Whether the cost rests on results that have been seen."),
  placement: z.object({
    region: orNull(Region),
    replicas: z.array(Region),
    rates: z.partialRecord(z.enum(regions), z.number()),
    moves: z.array(z.object({ time: isoTime, from: Region, to: Region, reason: z.string() })),
    inputs: z.array(PlanStep),
  }),
  considered: z.int(),
  losers: z.array(z.object({ plan: z.string(), cost: z.number() })),
  shared: z.array(
    z.union([
      z.object({ kind: z.literal("fold"), with: strings }),
      z.object({ kind: z.literal("join"), of: strings, readers: z.int() }),
    ]),
  ),
});
