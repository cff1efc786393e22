/** Stands in for PAT, and never finds that it is time to act. Every split, merge and move asks it first. */
import type * as pat from "../../../../core/adaptation/triggers.ts";

export * from "../../../../core/adaptation/triggers.ts";

export const shouldSplit: typeof pat.shouldSplit = () => undefined;
export const overloadIn: typeof pat.overloadIn = () => undefined;
export const worthOffering: typeof pat.isMergeCandidate = () => false;
