import { FirstPanes, panesWeightMax, scannedPane } from "../../core/archive/first-panes.ts";
import { endOf } from "../../core/archive/order.ts";
import { pruned } from "../../core/archive/pruning.ts";
import { type FoldedSql, foldingPlan } from "../../core/archive/scan-sql.ts";
import { hullOf, overlap, type TimeSpan, within } from "../../core/archive/spans.ts";
import { PartialAggregate } from "../../core/folds/partial-aggregate.ts";
import { getOrCreate } from "../../core/lists.ts";
import type { Scanned, ScanPlan } from "../../core/protocol/data/archive.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { Order, ScannedPane } from "../../core/protocol/messages/scanner.ts";
import type { Directory } from "../../core/protocol/metadata/directory.ts";
import { spanOfPane } from "../../core/windows/bounds.ts";
import type { Caller } from "../../runtime/port.ts";
import { ScanMeter } from "./scan-meter.ts";
import { runTasks, type ScanContext } from "./tasks.ts";

export interface Folding extends FoldedSql {
  /** If given, other sources' readings are left out. */
  sources?: string[] | undefined;
  groupsMax: number;
  order: Order;
}

export interface Folded {
  /** Sorted by start. */
  panes: ScannedPane[];
  span: TimeSpan;
}

/**
 * Folds a plan into panes. If they would be too many or too large, it keeps those that come first in `order`, and
 * `span` says what they cover: whole panes, and at least one. `background` is as in a `Task`. Throws a `Failure`.
 */
export async function foldPlan(
  caller: Caller,
  directory: Directory,
  plan: ScanPlan,
  folding: Folding,
  background = false,
): Promise<Folded & { scanned: Scanned }> {
  const meter = new ScanMeter();
  return { ...(await foldSlice({ caller, directory, meter, background }, plan, folding)), scanned: meter.scanned };
}

/** As `foldPlan`. `begun` holds the part of the slice's first pane that lies before the slice. */
export async function foldSlice(
  context: ScanContext,
  plan: ScanPlan,
  folding: Folding,
  begun: ScannedPane[] = [],
): Promise<Folded> {
  const { window } = foldingPlan(folding);
  const first = new FirstPanes(plan.span, window, folding.order);
  for (const pane of begun) first.add(pane.start, pane);
  await foldInto(first, context, plan, folding);
  const panes = first.encode();
  const tangled = panes.filter((pane) => pane.tangled);
  const [span] = within([hullOf(tangled.map(({ start }) => spanOfPane(window, start))) ?? nothing], first.span);
  if (!span) return { panes, span: first.span };

  const isRedone = ({ start }: ScannedPane) => overlap(spanOfPane(window, start), span);
  const redone = await foldInOrder(context, { ...plan, span }, folding, begun.filter(isRedone));
  const all = [...panes.filter((pane) => !isRedone(pane)), ...redone];
  return { panes: all.sort((left, right) => left.start - right.start), span: first.span };
}

const nothing = { from: 0, to: 0 };

/**
 * Scanners shorten each series as they go, which fails if files hold its readings interleaved. This is the slower way
 * that cannot fail: they send every reading, for as short a time as fits in memory, and it is shortened here.
 */
async function foldInOrder(context: ScanContext, plan: ScanPlan, folding: Folding, begun: ScannedPane[]) {
  const aggregates = foldingPlan(folding);
  const panes = new Map<number, PartialAggregate>();
  const add = ({ start, partial }: ScannedPane) => {
    const pane = getOrCreate(panes, start, () => PartialAggregate.empty(aggregates, folding.groupsMax));
    pane.merge(PartialAggregate.decode(partial));
    pane.shrinkTo(limits.groupBytesMax);
  };
  const { to: end } = plan.span;
  for (let [from, reachMs] = [plan.span.from, end - plan.span.from]; from < end; ) {
    const span = { from, to: Math.min(end, from + reachMs) };
    const part = new FirstPanes(span, aggregates.window, "asc");
    const isTooLarge = () => span.to - span.from > 1 && part.weight > panesWeightMax;
    await foldInto(part, context, { ...plan, span }, { ...folding, form: "unshortened", order: "asc" }, isTooLarge);
    if (isTooLarge()) {
      reachMs = Math.ceil((part.span.to - from) / 4);
      continue;
    }
    reachMs = (part.span.to - from) * (part.weight < panesWeightMax / 3 ? 2 : 1);
    from = part.span.to;
    for (const pane of part.encode()) add(pane);
  }
  for (const pane of begun) add(pane);
  return Array.from(panes, ([start, partial]) => scannedPane(start, partial));
}

/** Adds a plan's readings to `first`. Once `givesUp` is true it must stay so, and `first` is then of no use. */
function foldInto(first: FirstPanes, context: ScanContext, plan: ScanPlan, folding: Folding, givesUp = () => false) {
  const { order, sources } = folding;
  const { where } = foldingPlan(folding);
  return runTasks(context, plan, {
    order,
    bounds: () => (givesUp() ? { span: nothing } : pruned({ span: first.span, sources }, where)),
    call: (scanner, task, deadlineMs) =>
      context.caller.call("scanner", scanner, "fold", { ...folding, ...task }, deadlineMs),
    merge({ panes, span }, task) {
      if (givesUp()) return;
      if (endOf(span, order) !== endOf(task.span, order)) first.endAt(endOf(span, order));
      for (const pane of panes) first.add(pane.start, pane);
      first.shrinkTo(panesWeightMax);
    },
  });
}
