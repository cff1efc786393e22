import { askOperator } from "../../../cluster/operators/locator.ts";
import type { TimeSpan } from "../../../core/archive/spans.ts";
import { inputOf, stagesOf } from "../../../core/planner/execute/window-evaluator.ts";
import type { Stage } from "../../../core/planner/stage.ts";
import type {
  FeedRequest,
  FollowRequest,
  OutputStatus,
  Recalled,
  RecallRequest,
  Work,
} from "../../../core/protocol/messages/operators.ts";
import { done, type Reply } from "../../../core/protocol/messages/reply.ts";
import type { Demand } from "../../../core/protocol/metadata/directory.ts";
import { incarnationOf, operatorName } from "../../../core/protocol/names.ts";
import { earliestMs } from "../../../core/protocol/time.ts";
import { fanOut, randomId } from "../../../runtime/calls.ts";
import type { Port } from "../../../runtime/port.ts";

/** What an operator wants of its inputs. */
export interface InputNeeds {
  /** Null if the operator has no subscriber or reader, and only keeps a history. */
  demand: Demand | null;
  /** The time that the inputs must reach before the next awaited window can close. */
  awaits: number | null;
  /** As in `FollowRequest`. */
  presence?: boolean;
}

/** The link to one input. It is stored before the first call, so that the input is released however that call ends. */
interface Edge {
  id: string;
  operator: string;
  /** The input's index among the stages. Null once it is only waiting to be released. */
  index: number | null;
  /** `unborn` is a join that this operator must create, and `shared` another query's join. Neither has answered yet. */
  kind: "unborn" | "shared" | "known";
  /** The needs that the input last confirmed. Null from the start of a call until one succeeds. */
  told: Pick<FollowRequest, "reader" | "demand" | "awaits" | "presence"> | null;
  /** The status that the input last sent. */
  standing: OutputStatus | null;
  /** The `sequence` that came with it. */
  sequence?: number | undefined;
  /** What the input's earlier SQL missed. This reader already has, from that, the rest of what later SQL misses. */
  missedBefore?: OutputStatus["missed"];
}

export interface OperatorInputsState {
  edges: Edge[];
  stamp: number;
}

/** The operator, as its inputs see it. */
export interface InputContext {
  readonly port: Port;
  readonly work: Work;
  readonly needs: InputNeeds;
  /** Whether the operator has moved, so that its name differs from the one in the directory's query. */
  readonly moved: boolean;
  readonly ending: boolean;
  save(): void;
}

/** The operators that this one reads. It creates those that are joins, sends each its needs, and releases them. */
export class OperatorInputs {
  readonly #state: OperatorInputsState;
  readonly #context: InputContext;

  constructor(state: OperatorInputsState, context: InputContext) {
    this.#state = state;
    this.#context = context;
  }

  /** In the order of the stages. */
  get current(): readonly Pick<Edge, "operator" | "standing">[] {
    return this.#state.edges.filter(({ index }) => index !== null);
  }

  get statuses(): (OutputStatus | null)[] {
    return this.current.map(({ standing }) => standing);
  }

  get released(): boolean {
    return this.#state.edges.length === 0;
  }

  /** Marks the present inputs for release, and adds those of `work`. */
  replace(work: Work | null): void {
    for (const edge of this.#state.edges) edge.index = null;
    for (const [index, input] of (work ? this.#inputsOf(work) : []).entries())
      this.#state.edges.push({ id: randomId(this.#context.port), ...input, index, told: null, standing: null });
  }

  /** Records an input's status. Returns its index and how its era compares with the last, or undefined if unwanted. */
  noteProgress(request: FeedRequest): { input: number; era: "past" | "same" | "new" } | undefined {
    const { edge: id, from, standing, sequence } = request;
    const edge = this.#state.edges.find((each) => each.id === id);
    if (!edge || edge.index === null || incarnationOf(from) !== incarnationOf(edge.operator)) return undefined;
    const rise = standing.era - (edge.standing ?? standing).era;
    if (rise < 0) return { input: edge.index, era: "past" };
    if (rise === 0 && edge.standing && (sequence ?? -1) < (edge.sequence ?? -1))
      return { input: edge.index, era: "same" };
    const known = (rise === 0 && edge.standing) || standing;
    const most = (key: "since" | "through" | "final") => Math.max(known[key], standing[key]);
    if (rise > 0 || known.version !== standing.version) edge.missedBefore = rise > 0 ? null : known.missed;
    const missed = missedByBoth(edge.missedBefore ?? null, standing.missed ?? known.missed);
    edge.sequence = sequence;
    edge.standing = { ...standing, since: most("since"), through: most("through"), final: most("final"), missed };
    edge.operator = from;
    return { input: edge.index, era: rise > 0 ? "new" : "same" };
  }

  /** `now` if an input must be told of a change, and `soon` if a lagging input need only be asked for its progress. */
  urgency(needs: InputNeeds): "now" | "soon" | undefined {
    const urgencies = this.#state.edges.map((edge) => this.#urgency(edge, needs));
    return urgencies.find((each) => each === "now") ?? urgencies.find(Boolean);
  }

  /** False if an input did not answer. */
  async sendNeeds(needs: InputNeeds, deadlineMs: number): Promise<boolean> {
    const due = this.#state.edges.filter((edge) => this.#urgency(edge, needs));
    const told = await fanOut(due, (edge) => this.#sendTo(edge, needs, deadlineMs));
    return told.every(Boolean);
  }

  /** Reads an input's closed windows. One that has been deleted has lost them all. */
  async recall(input: number, starts: TimeSpan, window: RecallRequest["window"]): Promise<Reply<Recalled>> {
    const { port } = this.#context;
    const request = { starts, window, filter: this.#filterFor(input) };
    const reply = await askOperator(port, this.current[input]!.operator, "recall", request);
    if (reply.ok || reply.code !== "gone") return reply;
    return { ...done, sheets: [], from: starts.from, lost: [starts], lostAt: port.now(), damaged: null };
  }

  #filterFor(input: number): FollowRequest["filter"] {
    const { work } = this.#context;
    if (!("inputs" in work)) return null;
    const stage = stagesOf(work)[input]!;
    if (stage.join || !stage.filtered || !inputOf(work, stage).filter) return null;
    return { sql: work.sql, inputs: work.inputs, branch: stage.branch, term: stage.terms[0]! };
  }

  #urgency(
    { index, told, standing }: Edge,
    { demand, awaits, presence = false }: InputNeeds,
  ): "now" | "soon" | undefined {
    if (index === null || told?.reader !== this.#context.port.name || told.demand !== (demand ?? 0)) return "now";
    if ((told.presence ?? false) !== presence) return "now";
    const behind = awaits !== null && (standing?.through ?? earliestMs) < awaits;
    return behind && told.awaits !== awaits ? "soon" : undefined;
  }

  async #sendTo(edge: Edge, needs: InputNeeds, deadlineMs: number): Promise<boolean> {
    const state = this.#state;
    const { work } = this.#context;
    const wanted = edge.index !== null;
    const stage = wanted && "inputs" in work ? stagesOf(work)[edge.index!]! : undefined;
    const sent = {
      reader: this.#context.port.name,
      demand: wanted ? (needs.demand ?? 0) : null,
      awaits: needs.awaits,
      ...(needs.presence && { presence: true as const }),
    };
    const filter = wanted ? this.#filterFor(edge.index!) : null;
    const request: FollowRequest = { ...sent, edge: edge.id, stamp: ++state.stamp, filter };
    if (work.kind === "alert") request.casual = true;
    if (stage && "inputs" in work && edge.kind === "unborn")
      request.birth = { kind: "join", sql: work.sql, inputs: work.inputs, stage };
    edge.told = null;
    this.#context.save();

    const reply = await askOperator(this.#context.port, edge.operator, "follow", request, { deadlineMs });
    if (!reply.ok && reply.code !== "gone") return false;
    if (!wanted) state.edges = state.edges.filter((other) => other !== edge);
    else if (reply.ok || edge.kind === "known") Object.assign(edge, { kind: "known", told: sent });
    else Object.assign(edge, { kind: "unborn", operator: this.#nameFor(stage!), standing: null });
    this.#context.save();
    return true;
  }

  #inputsOf(work: Work): Pick<Edge, "operator" | "kind">[] {
    if (work.kind === "keep") return [];
    if (work.kind === "alert")
      return work.rule.kind === "results" ? [{ operator: work.rule.query.operator, kind: "known" }] : [];
    return stagesOf(work).map((stage) => {
      if (!stage.join) return { operator: inputOf(work, stage).operator, kind: "known" };
      const { shared } = stage.join;
      return shared
        ? { operator: shared.operator, kind: "shared" }
        : { operator: this.#nameFor(stage), kind: "unborn" };
    });
  }

  #nameFor({ join }: Stage): string {
    return operatorName(randomId(this.#context.port), join!.host);
  }
}

function missedByBoth(earlier: OutputStatus["missed"], later: OutputStatus["missed"]): OutputStatus["missed"] {
  if (!earlier || !later) return earlier ?? later;
  return { oldest: Math.max(earlier.oldest, later.oldest), newest: Math.min(earlier.newest, later.newest) };
}
