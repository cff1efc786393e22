import type { StreamDetails } from "../../../client/index.ts";
import { compile } from "../../../core/sql/compile.ts";

/** A stream's or a field's name, in quotes only if it needs them. */
export function sqlName(name: string): string {
  const isBare = /^[A-Za-z_]\w*$/.test(name) && compile(`SELECT 1 AS ${name} FROM ${name}`).ok;
  return isBare ? name : `"${name.replaceAll('"', '""')}"`;
}

/** A first query that will draw something: the mean of a field that looks like a measurement, or else a count. */
export function draftFor({ name, fields }: Pick<StreamDetails, "name" | "fields">): string {
  const field = fields.find(
    ({ name, types }) =>
      types.includes("number") && !/^(time_?|timestamp|ts|source_?|lat|lon)$|(^|[_.])id$/i.test(name),
  );
  const measure = field ? `AVG(${sqlName(field.name)}) AS mean` : "COUNT(*) AS readings";
  return `SELECT source, ${measure}\nFROM ${sqlName(name)}\nGROUP BY source\nWINDOW 2s`;
}
