import { fieldsIn } from "../archive/pruning.ts";
import { lowerCaseFields, splitWhere } from "../folds/presence.ts";
import { storedPlan } from "../folds/query-set.ts";
import { getOrCreate } from "../lists.ts";
import type { Value } from "../protocol/data/reading.ts";
import type { ResultRule } from "../protocol/metadata/alerts.ts";
import { childrenOf, type Expression } from "../sql/parse/expression.ts";
import { slotsIn } from "../sql/plan/derived/pushdown.ts";
import type { Select } from "../sql/plan/derived/select.ts";
import { type Grouping, keyPositions } from "../sql/plan/grouping.ts";
import { type BoundQuery, bindQuery, type Definitions, ingredientsOf } from "./bound-query.ts";
import { type CountColumn, countColumnsOf } from "./counts.ts";
import { columnsReadBy, groupColumnsOf } from "./rule.ts";

/** Queries may read one another along very many paths. Those past this many are not followed. */
const pathsMax = 256;

/**
 * Where an alert's groups and values come from, through any queries over queries. It is stored, so it is plain JSON.
 */
export interface Lineage {
  counts: CountColumn[];
  /** Whether HAVING, LIMIT, or a WHERE on what the conditions read, can leave out a group that has readings. */
  filters: boolean;
  /** Whether there is a UNION ALL on the way. */
  unites: boolean;
  origins: Origin[];
}

/** A query of a stream, as the alert reads it along one path. */
export interface Origin extends Pick<Trace, "keys" | "constants"> {
  query: string;
  stream: string;
  /** The alert's key that holds the readings' source, if one does. */
  sourceKey?: string | undefined;
  /** The fields whose values the conditions read, in lower case. A field that is only counted is not among them. */
  values: string[];
  /** Every field that the conditions depend on, as written. */
  fields: string[];
  /** Its values hold from one window to the next, so a group may have a row and no readings. */
  holds?: boolean;
  /** The conditions read one of its aggregates. */
  isRead?: boolean;
}

/** What the alert takes from one query. */
interface Trace {
  /** The alert's keys that are columns of this query, and those that a SELECT on the way gives a constant. */
  keys: { key: string; column: string }[];
  constants: { key: string; value: Value }[];
  /** The columns whose values the conditions read, and all that they depend on. */
  values: string[];
  columns: string[];
  /** Whether the alert's group loses its row when this query drops one. A count of rows just becomes 0. */
  passesGaps: boolean;
}

/**
 * `definitions` has the current SQL. Without the alert's own query, the SQL that the rule was written for stands in.
 */
export function traceLineage(rule: ResultRule, current: Definitions): Lineage {
  const definitions = new Map([[rule.query.name, rule.query], ...current]);
  const columns = columnsReadBy(rule);
  const keys = groupColumnsOf(rule).map((key) => ({ key, column: key }));
  const tracer = new Tracer(definitions);
  tracer.follow(rule.query.name, { keys, constants: [], values: columns, columns, passesGaps: true });
  return { counts: countColumnsOf(rule.query.name, definitions), ...tracer.found };
}

/** Whether the alert must be told which groups had readings. */
export const needsPresence = (lineage: Lineage) => lineage.filters || holdsValues(lineage);

export const holdsValues = ({ origins }: Lineage) => origins.some(({ holds }) => holds);

class Tracer {
  readonly found: Omit<Lineage, "counts"> = { filters: false, unites: false, origins: [] };
  readonly #definitions: Definitions;
  readonly #bound = new Map<string, BoundQuery>();
  readonly #followed = new Set<string>();

  constructor(definitions: Definitions) {
    this.#definitions = definitions;
  }

  follow(query: string, trace: Trace): void {
    const definition = this.#definitions.get(query);
    const path = JSON.stringify([query, trace]);
    if (!definition || this.#followed.has(path) || this.#followed.size === pathsMax) return;
    this.#followed.add(path);
    const bound = getOrCreate(this.#bound, query, () => bindQuery(definition));
    const groupings = bound.kind === "stream" ? [bound.grouping] : bound.selects.map(({ grouping }) => grouping);
    this.found.filters ||= trace.passesGaps && (bound.limited || groupings.some(({ having }) => having));
    this.found.unites ||= groupings.length > 1;
    if (bound.kind === "stream")
      this.#endAt(query, definition.sql, traceInputs(bound.grouping, bound.columns, trace), trace);
    else
      for (const select of bound.selects)
        this.#followSelect(select, traceInputs(select.grouping, bound.columns, trace), trace);
  }

  #endAt(query: string, sql: string, inputs: TracedInputs, trace: Trace): void {
    const plan = storedPlan(sql);
    const values = lowerCaseFields(inputs.values);
    this.found.filters ||= lowerCaseFields(splitWhere(plan).onValues).some((field) => values.includes(field));

    this.found.origins.push({
      query,
      stream: plan.from,
      keys: inputs.keys.map(({ key, column }) => ({ key, column })),
      constants: [...trace.constants, ...inputs.constants],
      sourceKey: inputs.keys.find(({ expression }) => expression.kind === "reference" && expression.name === "source")
        ?.key,
      values,
      fields: fieldsIn([...inputs.all, ...plan.groupBy, ...(plan.where ? [plan.where] : [])]),
      holds: plan.measures.some(({ summary }) => summary.holds),
      isRead: inputs.readsAggregate,
    });
  }

  #followSelect({ branch, read, conjuncts, groups }: Select, inputs: TracedInputs, trace: Trace): void {
    const conditions = conjuncts.map(({ expression }) => expression);
    const valueSlots = inputs.values.flatMap(slotsIn);
    this.found.filters ||= conditions.flatMap(slotsIn).some((slot) => valueSlots.includes(slot));
    for (const [term, { input }] of branch.terms.entries()) {
      const namesOf = (slots: number[]) => [
        ...new Set(slots.flatMap((slot) => (read[slot]!.term === term ? read[slot]!.name : []))),
      ];
      // A key that a join equates with a column of this term is that column too.
      const keys = inputs.keys.flatMap(({ key, expression }) => {
        const own = expression.kind === "slot" ? read[expression.index] : undefined;
        const isOwn = (each: { term: number; column: string }) => each.term === own?.term && each.column === own.name;
        const equal = branch.equalities.find(({ columns }) => columns.some(isOwn))?.columns ?? [];
        const column = own?.term === term ? own.name : equal.find((each) => each.term === term)?.column;
        return column === undefined ? [] : { key, column };
      });
      this.follow(input, {
        keys,
        constants: [...trace.constants, ...inputs.constants],
        values: namesOf(valueSlots),
        columns: namesOf([...inputs.all, ...conditions].flatMap(slotsIn)),
        passesGaps: trace.passesGaps && (!groups || valueSlots.length > 0),
      });
    }
  }
}

type TracedInputs = ReturnType<typeof traceInputs>;

/** Carries a trace through one SELECT, from its `columns` to the expressions over its input that make them. */
function traceInputs(grouping: Grouping, columns: readonly string[], trace: Trace) {
  const positionsOf = (names: string[]) =>
    names.map((name) => columns.indexOf(name)).filter((position) => position >= 0);
  const ofValues = ingredientsOf(grouping, positionsOf(trace.values));
  const ofAll = ingredientsOf(grouping, positionsOf(trace.columns));
  const byKey = keyPositions(grouping);
  const keys: (Trace["keys"][number] & { expression: Expression })[] = [];
  const constants: Trace["constants"] = [];
  for (const { key, column } of trace.keys) {
    const position = columns.indexOf(column);
    const output = grouping.outputs[position];
    const expression = grouping.keys[byKey.findIndex((positions) => positions.includes(position))];
    if (output?.kind === "literal") constants.push({ key, value: output.value });
    else if (expression) keys.push({ key, column, expression });
  }
  return {
    keys,
    constants,
    readsAggregate: ofAll.calls.length > 0,
    values: [
      ...ofValues.keys,
      ...ofValues.calls.flatMap(({ aggregate, argument, second }) =>
        aggregate.name === "COUNT" ? [] : [argument, second ?? []].flat(),
      ),
    ],
    all: [...ofAll.keys, ...ofAll.calls.flatMap(childrenOf)],
  };
}
