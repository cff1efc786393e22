import { ignoreFailure } from "../../cluster/errors.ts";
import { listOperatorLocations, operatorStatus } from "../../cluster/operators/client.ts";
import { fetchCostSpace, nearestHost, unreachableHosts } from "../../cluster/placement/placer.ts";
import { loadPolicy } from "../../core/cost-space/placement/solver.ts";
import type { PhysicalPlan, PlanningProblem } from "../../core/planner/physical-plan.ts";
import { planQuery, reuseRadiusMs } from "../../core/planner/planner.ts";
import type { Stage } from "../../core/planner/stage.ts";
import type { QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { hostIn, incarnationOf } from "../../core/protocol/names.ts";
import type { Host, Region } from "../../core/protocol/regions.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../runtime/port.ts";
import type { BoundSql } from "./binding.ts";
import { type FoundQuery, latestOf, resolveQuery } from "./results/results.ts";

/** Plans a derived query from its inputs' hosts and latest results. `operator` is the query's own, if it has one. */
export async function planDerivedQuery(
  caller: Caller,
  bound: BoundSql,
  consumer: Region,
  operator?: string,
): Promise<PhysicalPlan> {
  const { plan, entries } = bound;
  const joins = plan.branches.some(({ terms }) => terms.length > 1);
  const [space, locations, pinned, inputs] = await Promise.all([
    fetchCostSpace(caller, nearestHost(caller, consumer)),
    joins ? listOperatorLocations(caller) : [],
    operator === undefined ? undefined : hostOf(caller, operator),
    fanOut(entries, async ({ entry }) => {
      const [host, sample] = await Promise.all([hostOf(caller, entry.operator), sampleOf(caller, entry)]);
      return [entry.name, { id: entry.incarnation, host, sample }] as const;
    }),
  ]);
  const running = locations.flatMap(({ signature, operator: name, reads }) =>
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
    const candidate = planQuery({ ...problem, policy: { ...problem.policy, avoid: (host) => down.has(host) } });
    const hosts = [...new Set([candidate.host, ...joinHosts(candidate.stages)])].filter((host) => !asked.has(host));
    const unreachable = await unreachableHosts(caller, hosts);
    if (unreachable.length === 0) return candidate;
    for (const host of hosts) asked.add(host);
    for (const host of unreachable) down.add(host);
  }
}

function joinHosts(stages: readonly Stage[]): Host[] {
  return stages.flatMap(({ join }) => {
    if (!join) return [];
    return join.shared ? [join.shared.host] : [join.host, ...joinHosts(join.sides)];
  });
}

/** The ids of the joins, among `joinIds`, that only this operator reads. They end when its SQL is replaced. */
async function ownJoins(caller: Caller, operator: string, joinIds: Set<string>): Promise<string[]> {
  const id = incarnationOf(operator);
  const status = await operatorStatus(caller, operator, promptDeadlineMs);
  if (!status || (joinIds.has(id) && status.readers > 1)) return [];
  const joins = status.inputs.filter((input) => joinIds.has(incarnationOf(input.operator)));
  const beneath = await fanOut(joins, (join) => ownJoins(caller, join.operator, joinIds));
  return [...(joinIds.has(id) ? [id] : []), ...beneath.flat()];
}

async function hostOf(caller: Caller, operator: string) {
  return hostIn((await operatorStatus(caller, operator, promptDeadlineMs))?.name ?? operator)!;
}

/** Sample rows for the planner. A closed result covers a whole window, so it is preferred to an open one. */
async function sampleOf(caller: Caller, entry: QueryEntry): Promise<Result["rows"] | null> {
  const latest = async (found: FoundQuery | null) =>
    found && ((await latestOf(caller, found, true)).json ?? (await latestOf(caller, found, false)).json);
  const json = await resolveQuery(caller, entry).then(latest).catch(ignoreFailure);
  return json ? (JSON.parse(json) as Result).rows : null;
}
