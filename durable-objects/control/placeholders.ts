/*
 * SQL may name a stream before it has had a reading, so FROM makes a stream of any name that is free. Until that is
 * written to, set up or given an alert, it is a placeholder: a query may take its name, and is then what that SQL reads.
 * The name changes hands in one write to the catalog, which a first reading has to make too, so no reading is lost to it.
 */
import type { QueryEntry, StreamEntry } from "../../core/protocol/directory.ts";
import { limits } from "../../core/protocol/limits.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { regions } from "../../core/protocol/regions.ts";
import { compileDerived } from "../../core/sql/compile.ts";
import type { Shape } from "../../core/sql/derived/plan.ts";
import { Failure } from "../kit/failure.ts";
import { catalogEntry } from "../kit/registers.ts";
import type { Caller } from "../port.ts";
import { isRefusal } from "./admission.ts";
import { overQueries, redefine } from "./definitions.ts";
import { Dependents, listed } from "./dependents.ts";
import { bind, confirmPlace, requirePlace } from "./derivations.ts";
import { settle } from "./installation.ts";
import { eraseDisplaced } from "./streams.ts";

/** 409 unless every query of the placeholder could read, in its place, a query with that shape and those inputs. */
export function requireReadable(
  dependents: Dependents,
  placeholder: StreamEntry,
  shape: Shape,
  inputs: string[],
): void {
  const { name, incarnation } = placeholder;
  for (const reader of dependents.queries) {
    if (reader.deleted || reader.stream?.incarnation !== incarnation) continue;
    const refusal = (reason: string) => {
      const fault = `Query ${reader.name} names ${name} in its FROM, and could not read this query: ${reason}`;
      return new Failure(409, "name_taken", `${fault} Change or delete ${reader.name} first.`);
    };
    const compiled = compileDerived(reader.sql, new Map([[name, shape]]));
    if (!compiled.ok) throw refusal(compiled.message);
    if (dependents.cycleThrough(reader.name, inputs)) throw refusal("It would read itself.");
    if (dependents.isTooDeep(reader.name, inputs, 1))
      throw refusal(`Queries over queries may stand ${limits.queryLevelsMax} high at most.`);
    dependents.requireFit(reader.name, compiled.value.shape);
  }
}

/**
 * Has the queries of the placeholder that a query displaced read that query, and erases the placeholder. Each step can be
 * repeated. Returns what the query's author should know.
 */
export async function finishDisplacing(
  caller: Caller,
  { name, incarnation, displaced }: QueryEntry,
): Promise<string[]> {
  if (!displaced) return [];
  const queries = (await Dependents.read(caller)).queries.filter(({ deleted }) => !deleted);
  const moved: string[] = [];
  const warnings: string[] = [];
  for (const reader of queries) {
    // An earlier attempt may have stopped between the catalog and the operator.
    if (reader.former.includes(displaced.incarnation)) await settle(caller, reader);
    if (reader.stream?.incarnation !== displaced.incarnation) continue;
    const fault = await redirect(caller, reader);
    if (fault === undefined) moved.push(reader.name);
    else warnings.push(fault);
  }
  await eraseDisplaced(caller, displaced);
  await catalogEntry(caller, name).update((held) =>
    held?.kind === "query" && held.incarnation === incarnation && held.displaced
      ? { ...held, displaced: undefined }
      : held,
  );
  if (moved.length > 0)
    warnings.push(`This query is now read by ${listed(moved)}, whose SQL named it before it existed.`);
  return warnings;
}

/** For a query whose stream has given way to a query: has it read that one, or returns why it cannot. */
export async function redirect(caller: Caller, reader: QueryEntry): Promise<string | undefined> {
  const { name, sql, stream, operator } = reader;
  try {
    const bound = await bind(caller, sql);
    if (!("plan" in bound)) return undefined;
    requirePlace(await Dependents.read(caller), name, bound);
    const region = regions.find((each) => each === hostIn(operator)) ?? "enam";
    const { definition } = await overQueries(caller, { sql, region, before: reader }, bound);
    const entry = await redefine(caller, reader, definition);
    if (!entry) return undefined;
    await confirmPlace(caller, entry, bound).catch(async (error) => {
      if (isRefusal(error)) await redefine(caller, entry, reader);
      throw error;
    });
    await settle(caller, entry);
    return undefined;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return `Query ${name} has no results, because ${stream!.name} is now a query that it cannot read: ${error.message}`;
  }
}
