import { Failure, succeeds } from "../../cluster/errors.ts";
import { listOperatorLocations } from "../../cluster/operators/client.ts";
import { askOperator } from "../../cluster/operators/locator.ts";
import { fetchCostSpace, nearestHost, unreachableHosts } from "../../cluster/placement/placer.ts";
import { nameRegister } from "../../cluster/registers/client.ts";
import { loadPolicy } from "../../core/cost-space/placement/solver.ts";
import { resultPlanOf } from "../../core/folds/query-set.ts";
import type { PhysicalPlan, PlanningProblem } from "../../core/planner/physical-plan.ts";
import { planQuery, reuseRadiusMs } from "../../core/planner/planner.ts";
import type { Stage } from "../../core/planner/stage.ts";
import type { Result } from "../../core/protocol/data/result.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Directory, Input, QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { hostIn, incarnationOf } from "../../core/protocol/names.ts";
import type { Host, Region } from "../../core/protocol/regions.ts";
import { checkDurations, checkJoins } from "../../core/sql/admission.ts";
import { compileDerived, inputsOf } from "../../core/sql/compile.ts";
import type { DerivedPlan } from "../../core/sql/plan/derived/plan.ts";
import { shapeOf } from "../../core/sql/plan/derived/shape.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../runtime/port.ts";
import { directoryOf } from "../streams/streams.ts";
import { staysWithinLimit } from "./admission.ts";
import { Dependents } from "./dependents.ts";
import { orFailure } from "./plans.ts";
import { latestOf, resolveQuery } from "./results/results.ts";

/** SQL over queries, bound to them as they are now. */
export interface BoundSql {
  plan: DerivedPlan;
  inputs: Input[];
  /** One for each input, with where the SQL first names it. */
  entries: { entry: QueryEntry; line: number; column: number }[];
}

/** SQL that names one thing, which is no query. `stream` is null if that is a placeholder, or nothing yet. */
export interface UnboundSql {
  from: string;
  stream: Directory | null;
}

/** What some SQL reads: queries, or else a stream. */
export async function bindSql(caller: Caller, sql: string): Promise<BoundSql | UnboundSql> {
  orFailure(checkDurations(sql));
  const mentions = orFailure(inputsOf(sql));
  const firsts = mentions.filter(({ name }, index) => mentions.findIndex((other) => other.name === name) === index);
  const held = await fanOut(firsts, ({ name }) => nameRegister(caller, name).read());
  const entries: BoundSql["entries"] = [];
  for (const [index, { name, ...place }] of firsts.entries()) {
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
  const plan = orFailure(compileDerived(sql, new Map(inputs.map(({ name, shape }) => [name, shape]))));
  orFailure(checkJoins(sql, new Map(entries.map(({ entry }) => [entry.name, resultPlanOf(entry)]))));
  return { plan, inputs, entries };
}

/** Refuses a query that would read itself, or stand on too many others, or be one reader too many. */
export function requireValidInputs(dependents: Dependents, name: string, { entries }: BoundSql): void {
  for (const input of entries) {
    requireLevel(dependents, name, input);
    const others = dependents.readersOf(input.entry.name).filter((reader) => reader.name !== name);
    if (others.length >= limits.readersMax) throw tooManyReaders(input.entry.name);
  }
}

/**
 * Requests at once can each pass `requirePlace`, and together make a cycle, too high a stack or too many readers. Each
 * looks again once its entry is stored, so at least one of them finds that.
 */
export async function confirmValidInputs(caller: Caller, entry: QueryEntry, bound: BoundSql): Promise<void> {
  for (const input of bound.entries) {
    const readers = async () => {
      const dependents = await Dependents.read(caller);
      requireLevel(dependents, entry.name, input);
      return dependents.readersOf(input.entry.name);
    };
    if (!(await staysWithinLimit(caller, limits.readersMax, entry, readers))) throw tooManyReaders(input.entry.name);
  }
}

/** Refuses a query that would read itself through this input, or stand on too many others. */
function requireLevel(dependents: Dependents, name: string, { entry, ...place }: BoundSql["entries"][0]): void {
  const cycle = dependents.cycleThrough(name, [entry.name]);
  if (cycle) throw new Failure(400, "cycle", `A query cannot read itself: ${[name, ...cycle].join(" → ")}.`, place);
  if (dependents.isTooDeep(name, [entry.name])) {
    const message = `Queries over queries may stand ${limits.queryLevelsMax} high at most.`;
    throw new Failure(400, "sql_limit", message, place);
  }
}

function tooManyReaders(input: string): Failure {
  return new Failure(409, "too_many", `Query ${input} is already read by ${limits.readersMax} others.`);
}

/** Plans by where the inputs are, and what they have lately given. `operator` is the query's own, if it has one. */
export async function planDerivedQuery(
  caller: Caller,
  bound: BoundSql,
  consumer: Region,
  operator?: string,
): Promise<PhysicalPlan> {
  const { plan, entries } = bound;
  const joins = plan.branches.some(({ terms }) => terms.length > 1);
  const [space, seats, pinned, inputs] = await Promise.all([
    fetchCostSpace(caller, nearestHost(caller, consumer)),
    joins ? listOperatorLocations(caller) : [],
    operator === undefined ? undefined : hostOf(caller, operator),
    fanOut(entries, async ({ entry }) => {
      const [host, sample] = await Promise.all([hostOf(caller, entry.operator), sampleOf(caller, entry)]);
      return [entry.name, { id: entry.incarnation, host, sample }] as const;
    }),
  ]);
  const running = seats.flatMap(({ signature, operator: name, reads }) =>
    signature === undefined || reads ? [] : [{ signature, operator: name, host: hostIn(name)! }],
  );
  const joinIds = new Set(running.map((join) => incarnationOf(join.operator)));
  const own = operator === undefined || joinIds.size === 0 ? [] : await ownJoins(caller, operator, joinIds);
  return planOnLiveHosts(caller, {
    plan,
    inputs: new Map(inputs),
    consumer,
    ...(pinned && { pinned }),
    running: running.filter((join) => !own.includes(incarnationOf(join.operator))),
    radiusMs: reuseRadiusMs,
    space,
    policy: loadPolicy(space, "delay"),
  });
}

/** Plans again without each host that turns out to be down. */
async function planOnLiveHosts(caller: Caller, problem: PlanningProblem): Promise<PhysicalPlan> {
  const [asked, down] = [new Set<Host>(), new Set<Host>()];
  for (;;) {
    const blueprint = planQuery({ ...problem, policy: { ...problem.policy, avoid: (host) => down.has(host) } });
    const hosts = [...new Set([blueprint.host, ...joinHosts(blueprint.stages)])].filter((host) => !asked.has(host));
    const silent = await unreachableHosts(caller, hosts);
    if (silent.length === 0) return blueprint;
    for (const host of hosts) asked.add(host);
    for (const host of silent) down.add(host);
  }
}

function joinHosts(stages: readonly Stage[]): Host[] {
  return stages.flatMap(({ join }) => {
    if (!join) return [];
    return join.shared ? [join.shared.host] : [join.host, ...joinHosts(join.sides)];
  });
}

/** The ids of the joins, among `joinIds`, that run for this operator alone. They go with its present SQL. */
async function ownJoins(caller: Caller, operator: string, joinIds: Set<string>): Promise<string[]> {
  const id = incarnationOf(operator);
  const status = await askOperator(caller, operator, "status", {}, promptDeadlineMs);
  if (!status.ok || (joinIds.has(id) && status.readers > 1)) return [];
  const joins = status.inputs.filter((input) => joinIds.has(incarnationOf(input.operator)));
  const beneath = await fanOut(joins, (join) => ownJoins(caller, join.operator, joinIds));
  return [...(joinIds.has(id) ? [id] : []), ...beneath.flat()];
}

async function hostOf(caller: Caller, operator: string) {
  const reply = await askOperator(caller, operator, "status", {}, promptDeadlineMs);
  return hostIn(reply.ok ? reply.name : operator)!;
}

/** A closed result is a whole window's worth, so an open one is only the second choice. */
async function sampleOf(caller: Caller, entry: QueryEntry): Promise<Result["rows"] | null> {
  let json: string | null = null;
  await succeeds(async () => {
    const found = await resolveQuery(caller, entry);
    json = found && ((await latestOf(caller, found, true)).json ?? (await latestOf(caller, found, false)).json);
  });
  return json === null ? null : (JSON.parse(json) as Result).rows;
}
