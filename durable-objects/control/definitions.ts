import type { QueryEntry } from "../../core/protocol/directory.ts";
import type { Host, Region } from "../../core/protocol/regions.ts";
import type { AggregatePlan } from "../../core/sql/plan.ts";
import { type ResultPlan, resultPlanOf } from "../../core/windows/query-set.ts";
import { catalogEntry } from "../kit/registers.ts";
import type { Caller } from "../port.ts";
import { admitting, reserve } from "./admission.ts";
import { type Bound, draft } from "./derivations.ts";
import { flush } from "./directories.ts";
import { isStill } from "./installation.ts";
import { streamOf, visitRendezvous, warningsFor } from "./plans.ts";
import { windowLengthsOf } from "./results.ts";
import { findStream, newDirectory } from "./streams.ts";

/** What some SQL comes to, once it is known what it reads. */
export type Definition = Pick<QueryEntry, "sql" | "stream" | "inputs" | "blueprint">;

export interface Prepared {
  definition: Definition;
  /** For its operator, if it has none yet. */
  host: Host;
  warnings: string[];
}

/** What a request asks a query to be. `before` is what it is now, and `incarnation` its id if it is new. */
export interface Order {
  name: string;
  sql: string;
  region: Region;
  incarnation: string;
  before: QueryEntry | undefined;
}

/** Refuses SQL for which its stream has no room, before anything is stored. */
export async function overStream(caller: Caller, order: Order, plan: AggregatePlan): Promise<Prepared> {
  const { name, sql, region, incarnation, before } = order;
  const { incarnation: id = incarnation, version = 0, createdAt = caller.now(), operator = null } = before ?? {};
  const query = { id, name, version: version + 1, sql, createdAt, operator };
  // SQL that even an empty stream would refuse must not create one.
  if (!(await findStream(caller, plan.from)))
    admitting(newDirectory(caller, plan.from, {}, region), query, caller.now());
  const { directory, warnings } = await streamOf(caller, plan, region);
  const stream = { kind: "stream", name: directory.stream, incarnation: directory.incarnation } as const;
  const definition = { sql, stream, inputs: [], blueprint: null };
  if (!before) admitting(directory, query, caller.now());
  await flush(caller, directory);
  const { tally, host } = await visitRendezvous(caller, directory);
  if (before && !isSame(before, definition, plan)) await reserve(caller, directory.incarnation, query);
  return { definition, host, warnings: [...warnings, ...warningsFor(plan, directory, tally)] };
}

export async function overQueries(
  caller: Caller,
  { sql, region, before }: Pick<Order, "sql" | "region" | "before">,
  bound: Bound,
): Promise<Prepared> {
  const blueprint = await draft(caller, bound, region, before?.operator);
  return { definition: { sql, stream: null, inputs: bound.inputs, blueprint }, host: blueprint.host, warnings: [] };
}

export function isSame(entry: QueryEntry, definition: Definition, plan: ResultPlan): boolean {
  const reads = ({ stream, inputs }: Definition) =>
    [stream?.incarnation, ...inputs.map(({ operator }) => operator)].join();
  return reads(entry) === reads(definition) && resultPlanOf(entry).canonical === plan.canonical;
}

export function redefined(entry: QueryEntry, { sql, stream, inputs, blueprint }: Definition): QueryEntry {
  const read = [...entry.former, ...(entry.stream ? [entry.stream.incarnation] : [])];
  const former = [...new Set(read)].filter((other) => other !== stream?.incarnation);
  const earlierWindows = windowLengthsOf(entry);
  return { ...entry, version: entry.version + 1, sql, stream, inputs, blueprint, former, earlierWindows };
}

/** Stores a query's next version. Null if another request has changed it since `entry` was read. */
export async function redefine(caller: Caller, entry: QueryEntry, definition: Definition): Promise<QueryEntry | null> {
  const next = redefined(entry, definition);
  const held = await catalogEntry(caller, entry.name).update((current) =>
    isStill(current, entry) ? redefined(current, definition) : current,
  );
  return isStill(held, next) && isSame(held, definition, resultPlanOf(next)) ? held : null;
}
