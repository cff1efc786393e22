import { Failure } from "../../cluster/errors.ts";
import { nameRegister } from "../../cluster/registers/client.ts";
import { resultPlanOf } from "../../core/folds/query-set.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Directory, Input, QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { checkDurations, checkJoins } from "../../core/sql/admission.ts";
import { compileDerived, inputsOf } from "../../core/sql/compile.ts";
import type { DerivedPlan } from "../../core/sql/plan/derived/plan.ts";
import { shapeOf } from "../../core/sql/plan/derived/shape.ts";
import { fanOut } from "../../runtime/calls.ts";
import type { Caller } from "../../runtime/port.ts";
import { directoryOf } from "../streams/streams.ts";
import { staysWithinLimit } from "./admission.ts";
import { Dependents, tooDeep } from "./dependents.ts";
import { orFailure } from "./plans.ts";

/** SQL over queries, bound to them as they are now. */
export interface BoundSql {
  plan: DerivedPlan;
  inputs: Input[];
  /** One for each input, with where the SQL first names it. */
  entries: { entry: QueryEntry; line: number; column: number }[];
}

/** SQL whose one input is not a query. `stream` is null if that input is a placeholder, or does not exist yet. */
export interface UnboundSql {
  from: string;
  stream: Directory | null;
}

/** Looks up what some SQL reads: queries, or else a stream. `compile` is for SQL over queries. */
export async function bindSql(caller: Caller, sql: string, compile = compileDerived): Promise<BoundSql | UnboundSql> {
  orFailure(checkDurations(sql));
  const mentions = orFailure(inputsOf(sql));
  const distinct = mentions.filter(({ name }, index) => mentions.findIndex((other) => other.name === name) === index);
  const held = await fanOut(distinct, ({ name }) => nameRegister(caller, name).read());
  const entries: BoundSql["entries"] = [];
  for (const [index, { name, ...place }] of distinct.entries()) {
    const entry = held[index];
    if (entry?.kind === "query" && !entry.deleted) entries.push({ entry, ...place });
    else if (mentions.length === 1)
      return {
        from: name,
        stream: entry?.kind === "stream" && !entry.placeholder ? await directoryOf(caller, entry) : null,
      };
    else if (entry?.kind !== "stream" || entry.placeholder)
      throw new Failure(400, "query_not_found", `There is no query ${name}.`, place);
    else {
      const message = `${name} is a stream, and only queries are joined or united. Make a query of it with a WINDOW, and use that.`;
      throw new Failure(400, "sql_unsupported", message, place);
    }
  }
  const inputs = entries.map(({ entry }) => ({
    name: entry.name,
    operator: entry.operator,
    shape: shapeOf(resultPlanOf(entry)),
  }));
  const plan = orFailure(compile(sql, new Map(inputs.map(({ name, shape }) => [name, shape]))));
  orFailure(checkJoins(sql, new Map(entries.map(({ entry }) => [entry.name, resultPlanOf(entry)]))));
  return { plan, inputs, entries };
}

/** Refuses a query that would make a cycle, too long a chain of queries, or too many readers of an input. */
export function requireValidInputs(dependents: Dependents, name: string, { entries }: BoundSql): void {
  for (const input of entries) {
    requireValidDepth(dependents, name, input);
    const others = dependents.readersOf(input.entry.name).filter((reader) => reader.name !== name);
    if (others.length >= limits.readersMax) throw tooManyReaders(input.entry.name);
  }
}

/**
 * Concurrent requests can each pass `requireValidInputs`, and together make a cycle, too long a chain or too many
 * readers. Each checks again once its entry is stored, so at least one of them sees the conflict.
 */
export async function confirmValidInputs(caller: Caller, entry: QueryEntry, bound: BoundSql): Promise<void> {
  for (const input of bound.entries) {
    const readers = async () => {
      const dependents = await Dependents.read(caller);
      requireValidDepth(dependents, entry.name, input);
      return dependents.readersOf(input.entry.name);
    };
    if (!(await staysWithinLimit(caller, limits.readersMax, entry, readers))) throw tooManyReaders(input.entry.name);
  }
}

/** Refuses an input that would make a cycle, or too long a chain of queries. */
function requireValidDepth(dependents: Dependents, name: string, { entry, ...place }: BoundSql["entries"][0]): void {
  const cycle = dependents.cycleThrough(name, [entry.name]);
  if (cycle) throw new Failure(400, "cycle", `A query cannot read itself: ${[name, ...cycle].join(" → ")}.`, place);
  if (dependents.isTooDeep(name, [entry.name])) throw new Failure(400, "sql_limit", tooDeep, place);
}

function tooManyReaders(input: string): Failure {
  return new Failure(409, "too_many", `Query ${input} is already read by ${limits.readersMax} others.`);
}
