/* The parts that the schemas of replies share. */
import { z } from "zod";
import type { Row as StoredRow } from "../../sql/plan/plan.ts";
import { regions } from "../regions.ts";

/** An object that has a name in the OpenAPI document, and so becomes a type in the client. */
export const named = <Shape extends z.ZodRawShape>(name: string, shape: Shape) => z.object(shape).meta({ id: name });

/** Use this for a named schema: `.nullable()` would change what the name stands for throughout the document. */
export const orNull = <Schema extends z.ZodType>(schema: Schema) => z.union([schema, z.null()]);

/** A time in a reply: ISO 8601, in UTC. */
export const isoTime = z.string().meta({ format: "date-time" });
export const strings = z.array(z.string());
export const nextCursor = z.string().nullable().describe("The `after` of the next page.");
export const Row = z.record(z.string(), z.unknown()).meta({ id: "Row" }) as z.ZodType<StoredRow>;
/** Typed as text, as the server's `Host` is, since the simulator has hosts of its own. */
export const Region: z.ZodType<string> = z.enum(regions).meta({ id: "Region" });

export const Counts = named("Counts", {
  accepted: z.int(),
  duplicate: z.int().describe("Accepted before, perhaps by an earlier try of the same request."),
  late: z.int(),
  rejected: z.int(),
});

export const Failure = named("Failure", {
  code: z.string(),
  message: z.string().describe("What is wrong, and what to do."),
  line: z.int().optional().describe("Of a mistake in SQL."),
  column: z.int().optional(),
});
