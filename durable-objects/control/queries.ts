import type { QueryEntry } from "../../core/protocol/directory.ts";
import { gone } from "../../core/protocol/messages.ts";
import { operatorName } from "../../core/protocol/names.ts";
import type { Host, Region } from "../../core/protocol/regions.ts";
import type { DerivedPlan } from "../../core/sql/derived/plan.ts";
import { shapeOf } from "../../core/sql/derived/shape.ts";
import type { AggregatePlan } from "../../core/sql/plan.ts";
import { resultPlanOf, storedPlan } from "../../core/windows/query-set.ts";
import { fanOut, randomId } from "../kit/calls.ts";
import { Failure, failureOf, nameTaken, notFound, succeeds } from "../kit/failure.ts";
import { catalogEntries, catalogEntry } from "../kit/registers.ts";
import type { Caller } from "../port.ts";
import { Dependents } from "./dependents.ts";
import { type Bound, bind, draft, requirePlace } from "./derivations.ts";
import { flush, requireRoom } from "./directories.ts";
import { discard, settle } from "./installation.ts";
import { isBehind, requireInReach } from "./operators.ts";
import { planOf, streamOf, visitRendezvous, warningsFor } from "./plans.ts";
import { type FoundQuery, locate } from "./results.ts";
import { describeStream } from "./streams.ts";

/** What some SQL comes to, once it is known what it reads. */
interface Definition extends Pick<QueryEntry, "sql" | "stream" | "inputs" | "blueprint"> {
  /** For its operator, if it has none yet. */
  host: Host;
  warnings: string[];
}

export async function listQueries(caller: Caller): Promise<QueryEntry[]> {
  return (await catalogEntries(caller)).filter(
    (entry): entry is QueryEntry => entry.kind === "query" && !entry.deleted,
  );
}

/** A change that was interrupted is finished first, or else warned of. */
export async function inspectQuery(caller: Caller, name: string): Promise<{ entry: QueryEntry; warnings: string[] }> {
  const held = await catalogEntry(caller, name).read();
  if (held?.kind === "query" && held.deleted) await settle(caller, held);
  const found = held?.kind === "query" && !held.deleted ? await locate(caller, held) : null;
  if (!found) throw notFound("query", name);
  const { entry, directory } = found;
  const runs = await succeeds(async () => {
    const behind = directory
      ? !directory.queries.some(({ id, version }) => id === entry.incarnation && version >= entry.version)
      : await isBehind(caller, entry);
    if (behind) await settle(caller, entry);
  });
  const stalled = "Its operator is out of reach, so this SQL gives no results for now. Ask again when that is back.";
  return { entry, warnings: [...(runs ? [] : [stalled]), ...(await warningsOf(caller, found))] };
}

async function warningsOf(caller: Caller, { entry, directory }: FoundQuery): Promise<string[]> {
  if (directory) return warningsFor(storedPlan(entry.sql), directory, (await describeStream(caller, directory)).tally);
  // Only a deletion at the very moment that the query was made can have got past the check.
  const warnings = await fanOut(entry.inputs, async ({ name, operator }) => {
    const held = await catalogEntry(caller, name).read();
    const there = held?.kind === "query" && held.operator === operator && !held.deleted;
    return there ? [] : [`Its input ${name} has been deleted, so it has no new results.`];
  });
  return warnings.flat();
}

/** Every reading accepted after this returns counts. */
export async function putQuery(
  caller: Caller,
  name: string,
  sql: string,
  region: Region,
): Promise<{ entry: QueryEntry; created: boolean; warnings: string[] }> {
  const bound = await bind(caller, sql);
  const plan = "stream" in bound ? aggregatePlanOf(sql, name) : bound.plan;
  const register = catalogEntry(caller, name);
  const held = await register.read();
  if (held?.kind === "stream") throw nameTaken(name, "stream");
  if (held?.deleted) await settle(caller, held);
  const before = held?.deleted ? undefined : (held ?? undefined);

  const changes = before !== undefined && resultPlanOf(before).canonical !== plan.canonical;
  if (changes || (!before && "plan" in bound)) {
    const dependents = await Dependents.read(caller);
    if ("plan" in bound) requirePlace(dependents, name, bound);
    dependents.requireFit(name, shapeOf(plan));
  }
  const inputs = "plan" in bound ? bound.inputs.map(({ operator }) => operator) : [];
  await requireInReach(caller, [before?.operator, ...inputs]);
  const { host, warnings, ...definition } =
    plan.kind === "aggregate"
      ? await overStream(caller, sql, plan, region, before)
      : await overQueries(caller, sql, bound as Bound, region, before);

  const incarnation = randomId(caller);
  const entry = await register.update((current) => {
    if (current === null) {
      const identity = { name, incarnation, operator: operatorName(incarnation, host), createdAt: caller.now() };
      return { kind: "query", ...identity, version: 1, ...definition, former: [], deleted: false };
    }
    if (current.kind === "stream") throw nameTaken(name, "stream");
    if (current.deleted) throw new Failure(409, "deleted", "The query is being deleted. Send the request again.");
    return isSame(current, definition, plan) ? current : redefined(current, definition);
  });
  if (entry?.kind !== "query") throw failureOf(gone);
  if (before && entry.version > before.version && "plan" in bound) await undoCycle(caller, entry, before, bound);
  await settle(caller, entry);
  return { entry, created: entry.incarnation === incarnation, warnings };
}

export async function deleteQuery(caller: Caller, name: string): Promise<void> {
  const entry = await catalogEntry(caller, name).read();
  if (entry?.kind !== "query") throw notFound("query", name);
  if (!entry.deleted) (await Dependents.read(caller)).requireUnread(name);
  await requireInReach(caller, [entry.operator]);
  await discard(caller, entry);
}

function aggregatePlanOf(sql: string, name: string): AggregatePlan {
  const plan = planOf(sql);
  if (plan.kind !== "aggregate") {
    const message =
      "A named query needs a WINDOW, such as WINDOW 1m. To get raw readings, subscribe to the SQL instead.";
    throw new Failure(400, "window_required", message, { line: 1, column: 1 });
  }
  if (name === plan.from) {
    const message = `The query needs a name other than ${JSON.stringify(name)}, which is the stream that it reads. Streams and queries share one set of names.`;
    throw new Failure(409, "name_taken", message);
  }
  return plan;
}

async function overStream(
  caller: Caller,
  sql: string,
  plan: AggregatePlan,
  region: Region,
  before: QueryEntry | undefined,
): Promise<Definition> {
  const { directory, warnings } = await streamOf(caller, plan, region);
  if (!directory.queries.some(({ id }) => id === before?.incarnation)) requireRoom(directory);
  await flush(caller, directory);
  const { tally, host } = await visitRendezvous(caller, directory);
  return {
    sql,
    stream: { kind: "stream", name: directory.stream, incarnation: directory.incarnation },
    inputs: [],
    blueprint: null,
    host,
    warnings: [...warnings, ...warningsFor(plan, directory, tally)],
  };
}

async function overQueries(
  caller: Caller,
  sql: string,
  bound: Bound,
  region: Region,
  before: QueryEntry | undefined,
): Promise<Definition> {
  const blueprint = await draft(caller, bound, region, before?.operator);
  return { sql, stream: null, inputs: bound.inputs, blueprint, host: blueprint.host, warnings: [] };
}

type Stored = Omit<Definition, "host" | "warnings">;

function isSame(entry: QueryEntry, definition: Stored, plan: AggregatePlan | DerivedPlan): boolean {
  const reads = ({ stream, inputs }: Stored) => [stream?.incarnation, ...inputs.map(({ operator }) => operator)].join();
  return reads(entry) === reads(definition) && resultPlanOf(entry).canonical === plan.canonical;
}

function redefined(entry: QueryEntry, { sql, stream, inputs, blueprint }: Stored): QueryEntry {
  const read = [...entry.former, ...(entry.stream ? [entry.stream.incarnation] : [])];
  const former = [...new Set(read)].filter((other) => other !== stream?.incarnation);
  return { ...entry, version: entry.version + 1, sql, stream, inputs, blueprint, former };
}

/** Two changes at once can each pass the check and together make a cycle. At least one of them finds it here. */
async function undoCycle(caller: Caller, entry: QueryEntry, before: QueryEntry, bound: Bound): Promise<void> {
  const dependents = await Dependents.read(caller);
  const inputs = bound.inputs.map(({ name }) => name);
  if (!dependents.cycleThrough(entry.name, inputs)) return;
  const undone = await catalogEntry(caller, entry.name).update((held) =>
    held?.kind === "query" && held.incarnation === entry.incarnation && held.version === entry.version
      ? redefined(held, before)
      : held,
  );
  if (undone?.kind === "query") await settle(caller, undone);
  requirePlace(dependents, entry.name, bound);
}
