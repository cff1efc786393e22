import { operatorStatus } from "../../cluster/operators/client.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import { querySetOf } from "../../core/folds/query-set.ts";
import { inputOf } from "../../core/planner/execute/window-evaluator.ts";
import type { Stage } from "../../core/planner/stage.ts";
import type { OperatorStatus } from "../../core/protocol/messages/operators.ts";
import type { Directory, QueryEntry } from "../../core/protocol/metadata/directory.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { Explanation, PlanStep } from "../../core/protocol/schemas/replies.ts";
import { earliestMs, formatDuration, formatTime } from "../../core/protocol/time.ts";
import { fanOut } from "../../runtime/calls.ts";
import { type Caller, promptDeadlineMs } from "../../runtime/port.ts";
import type { FoundQuery } from "../queries/results/results.ts";

export async function explainQuery(caller: Caller, { entry, directory }: FoundQuery): Promise<Explanation> {
  const status = await operatorStatus(caller, entry.operator, 2 * promptDeadlineMs);
  const placement = {
    region: status && hostIn(status.name)!,
    replicas: status?.replicas ?? [],
    rates: status?.rates ?? {},
    moves: status?.moves.map(({ time, ...move }) => ({ time: formatTime(time), ...move })) ?? [],
  };
  const { inputs, ...rest } = directory
    ? explainStreamQuery(caller, entry, directory, placement)
    : await explainDerivedQuery(caller, entry, status);
  return { query: entry.name, version: entry.version, ...rest, placement: { ...placement, inputs } };
}

type PlanExplanation = Omit<Explanation, "query" | "version" | "placement"> & { inputs: PlanStep[] };

/** A query over a stream has only one plan. Its cost is that of the links which the operator has measured. */
function explainStreamQuery(
  caller: Caller,
  entry: QueryEntry,
  directory: Directory,
  { region, rates }: Pick<Explanation["placement"], "region" | "rates">,
): PlanExplanation {
  const space = CostSpace.of(caller.geography.seed);
  const { folds } = querySetOf(directory);
  const fold = [...folds.values()].find(({ queries }) => queries.some(({ id }) => id === entry.incarnation));
  const others = fold?.queries.filter(({ id }) => id !== entry.incarnation).map(({ name }) => name) ?? [];
  const host = hostIn(directory.rendezvous)!;
  const pane = formatDuration(fold?.paneMs ?? 0);
  const links = Object.entries(rates);
  return {
    plan: `${directory.stream}@${host}, folded in panes of ${pane}`,
    cost: links.reduce((sum, [other, rate]) => sum + rate * space.roundTripMs(region!, other), 0),
    measured: links.length > 0,
    considered: 1,
    losers: [],
    shared: others.length > 0 ? [{ kind: "fold", with: others }] : [],
    inputs: [{ kind: "stream", name: directory.stream, region: host, pane }],
  };
}

async function explainDerivedQuery(
  caller: Caller,
  entry: QueryEntry,
  status: OperatorStatus | null,
): Promise<PlanExplanation> {
  const { description, cost, measured, considered, losers, stages } = entry.blueprint!;
  const shared: Explanation["shared"] = [];
  const stepsOf = (sides: readonly Stage[], reader: OperatorStatus | null): Promise<PlanStep[]> =>
    fanOut([...sides.entries()], async ([index, stage]): Promise<PlanStep> => {
      const edge = reader?.inputs[index];
      const own = edge ? await operatorStatus(caller, edge.operator, 2 * promptDeadlineMs) : null;
      const through = (edge?.through ?? earliestMs) > earliestMs ? formatTime(edge!.through!) : null;
      const common = { region: own && hostIn(own.name)!, rate: stage.rate, through };
      const terms = stage.terms.map((term) => inputOf(entry, { ...stage, terms: [term] }));
      const { name, filter } = terms[0]!;
      if (!stage.join) return { kind: "query", name, filter: (stage.filtered && filter?.text) || null, ...common };
      const of = terms.map((term) => term.name);
      if (own && own.readers > 1) shared.push({ kind: "join", of, readers: own.readers });
      // A join that another query made may take its terms in another order.
      const inputs = stage.join.shared ? [] : await stepsOf(stage.join.sides, own);
      return { kind: "join", of, ...common, readers: own?.readers ?? null, inputs };
    });
  const inputs = await stepsOf(stages, status);
  const rivals = losers.map((loser) => ({ plan: loser.description, cost: loser.cost }));
  return { plan: description, cost, measured, considered, losers: rivals, shared, inputs };
}
