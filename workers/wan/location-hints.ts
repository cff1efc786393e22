const hintsMax = 10_000;
const hints = new Map<string, string | null>();

/** Only an object's first hint counts. Once full, no more are noted: to forget one would let a later pass for it. */
export function recordHint(name: string, locationHint: string | undefined): void {
  if (hints.size < hintsMax && !hints.has(name)) hints.set(name, locationHint ?? null);
}

export function firstHints(): { name: string; locationHint: string | null }[] {
  return [...hints].map(([name, locationHint]) => ({ name, locationHint }));
}
