/* Which of the polls and subscriptions on the screen are failing. While any is, the page says that it is stale. */
import { useEffect, useState } from "preact/hooks";

export interface Staleness {
  /** When what is shown was last known to be current. */
  sinceMs: number;
  reason: string;
}

const failing = new Map<object, Staleness>();
const listeners = new Set<() => void>();

export function markStale(feed: object, staleness: Staleness): void {
  failing.set(feed, { ...staleness, sinceMs: failing.get(feed)?.sinceMs ?? staleness.sinceMs });
  for (const listener of listeners) listener();
}

/** Also for a feed that has left the screen. */
export function markFresh(feed: object): void {
  if (failing.delete(feed)) for (const listener of listeners) listener();
}

export function useStaleness(): Staleness | undefined {
  const [staleness, setStaleness] = useState<Staleness>();
  useEffect(() => {
    const update = () => setStaleness([...failing.values()].sort((left, right) => left.sinceMs - right.sinceMs)[0]);
    listeners.add(update);
    update();
    return () => void listeners.delete(update);
  }, []);
  return staleness;
}
