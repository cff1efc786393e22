const hintsMax = 10_000;
const hints = new Map<string, string | null>();

/** Records an object's first hint, the only one that counts. Nothing is evicted, or a later hint would look first. */
export function recordHint(name: string, locationHint: string | undefined): void {
  if (hints.size < hintsMax && !hints.has(name)) hints.set(name, locationHint ?? null);
}

export function firstHints(): { name: string; locationHint: string | null }[] {
  return [...hints].map(([name, locationHint]) => ({ name, locationHint }));
}
