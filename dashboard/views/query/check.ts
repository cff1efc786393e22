/* SQL is compiled here as the server would, so a mistake costs no request, and a half-typed name creates no stream. */

import type { Query, Stream } from "../../../client/index.ts";
import { type Compiled, compile, compileDerived, inputsOf } from "../../../core/sql/compile.ts";
import { withDefaults } from "../../../core/sql/defaults.ts";
import { defaultMaxGapMs } from "../../../core/sql/parse/statement.ts";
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
  streams: readonly Pick<Stream, "name" | "settings">[];
  queries: readonly Pick<Query, "name" | "sql" | "timezone">[];
}

/** `savedZone` is that of a saved query, which it keeps whatever its stream's is now. */
export function check(sql: string, names: Names, savedZone?: string): Compiled<Runnable> {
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
    const others = names.queries.filter((saved) => saved !== query);
    const input = query && check(query.sql, { ...names, queries: others }, query.timezone);
    if (input?.ok && input.value.shape) shapes.set(name, input.value.shape);
  }
  const { settings } = names.streams.find(({ name }) => name === inputs.value[0]!.name) ?? {};
  const whole = withDefaults(sql, { timezone: savedZone ?? settings?.timezone ?? "UTC", maxGapMs: defaultMaxGapMs });
  if (!whole.ok) return whole;
  const readsQueries = inputs.value.every(({ name }) => shapes.has(name));
  const plan = readsQueries ? compileDerived(whole.value, shapes) : compile(whole.value);
  if (!plan.ok) return plan;
  const { value } = plan;
  const stream = value.kind === "derived" ? undefined : value.from;
  return { ok: true, value: { sql, shape: value.kind === "filter" ? null : shapeOf(value), stream } };
}
