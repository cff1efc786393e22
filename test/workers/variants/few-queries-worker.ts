/* The real Worker, with room for few queries on a stream, so that a test need not make hundreds. */
import { limits } from "../../../core/protocol/limits.ts";

Object.assign(limits, { queriesPerStreamMax: 4 });

export * from "../../../workers/index.ts";
export { default } from "../../../workers/index.ts";
