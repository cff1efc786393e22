/** Replaces PAT with triggers that never fire. Every split, merge and move needs a trigger, so the tree stays fixed. */

import type * as triggers from "../../../../core/adaptation/triggers.ts";

export * from "../../../../core/adaptation/triggers.ts";

// Typed by name, so that renaming a trigger cannot leave the real one in use.
export const { shouldSplit, overloadIn, isMergeCandidate }: Partial<typeof triggers> = {
  shouldSplit: () => undefined,
  overloadIn: () => undefined,
  isMergeCandidate: () => false,
};
