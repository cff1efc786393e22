import { candidateHosts } from "../../cost-space/placement/candidates.ts";
import type { CostSpace } from "../../cost-space/space.ts";
import type { Host } from "../../protocol/regions.ts";
import type { PlanningProblem } from "../physical-plan.ts";
import { termsIn } from "./join-graph.ts";
import type { Subplans } from "./subplans.ts";

/** The time to price a join grows with the square of this. */
const hostsMax = 32;

/** The few hosts on which all plans are priced: every host, where there are ten or fewer. Ties go to the earlier. */
export interface HostPool {
  readonly space: CostSpace;
  readonly hosts: readonly Host[];
  /** Indexed like `hosts`, in both dimensions. */
  readonly roundTripsMs: readonly (readonly number[])[];
  /** The load penalty for a new operator on each host; Infinity where none may go. */
  readonly penaltiesMs: readonly number[];
}

/** The solver's candidates for one operator that ran the whole query, plus `runningHosts` and the pinned host. */
export function hostPoolOf(
  { space, policy, consumer, pinned }: PlanningProblem,
  branches: readonly Subplans[],
  rate: number,
  runningHosts: readonly Host[],
): HostPool {
  const inputs = branches.flatMap((subplans) =>
    termsIn(subplans.graph.all).map((term) => ({ location: subplans.hostOf(term), rate: subplans.rateOf(1 << term) })),
  );
  const pins = [...inputs, { location: consumer, rate }].sort((left, right) => right.rate - left.rate);
  const open = candidateHosts(space, [{ pins, peers: [] }], policy, runningHosts)[0]!;
  if (open.length === 0) throw new Error("There is no host to place an operator on.");
  const hosts = [...new Set([...open.slice(0, hostsMax), ...(pinned === undefined ? [] : [pinned])])];
  return {
    space,
    hosts,
    roundTripsMs: hosts.map((from) => hosts.map((to) => space.roundTripMs(from, to))),
    penaltiesMs: hosts.map((host) => (open.includes(host) ? policy.penaltyMs(host) : Infinity)),
  };
}
