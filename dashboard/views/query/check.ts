/* SQL is compiled here as the server would, so a mistake costs no request, and a half-typed name creates no stream. */
import type { Query } from "../../../client/index.ts";
import { type Compiled, compile, compileDerived, inputsOf } from "../../../core/sql/compile.ts";
import type { Shape } from "../../../core/sql/plan/derived/plan.ts";
import { shapeOf } from "../../../core/sql/plan/derived/shape.ts";
import { suggest } from "../../../core/sql/suggest.ts";

export interface Mistake {
  message: string;
  line: number;
  column: number;
}

export interface Runnable {
  sql: string;
  /** Null for a query of raw readings. */
  shape: Shape | null;
  /** Undefined if it reads queries. */
  stream: string | undefined;
}

interface Names {
  streams: readonly { name: string }[];
  queries: readonly Pick<Query, "name" | "sql">[];
}

export function check(sql: string, names: Names): Compiled<Runnable> {
  const inputs = inputsOf(sql);
  if (!inputs.ok) return inputs;
  const known = [...names.streams, ...names.queries].map(({ name }) => name);
  const shapes = new Map<string, Shape>();
  for (const { name, line, column } of inputs.value) {
    if (!known.includes(name)) {
      const hint = suggest(name, known) || " A stream appears with its first reading.";
      return { ok: false, code: "not_found", message: `There is no stream or query "${name}".${hint}`, line, column };
    }
    const query = names.queries.find((saved) => saved.name === name);
    const input = query && check(query.sql, { ...names, queries: names.queries.filter((saved) => saved !== query) });
    if (input?.ok && input.value.shape) shapes.set(name, input.value.shape);
  }
  const plan = inputs.value.every(({ name }) => shapes.has(name)) ? compileDerived(sql, shapes) : compile(sql);
  if (!plan.ok) return plan;
  const { value } = plan;
  const stream = value.kind === "derived" ? undefined : value.from;
  return { ok: true, value: { sql, shape: value.kind === "filter" ? null : shapeOf(value), stream } };
}
