import type { Bridgenet, Interest, Message } from "../../client/index.ts";
import { markFresh, markStale } from "./staleness.ts";

const paintMs = 200;

export interface Subscriber {
  /** Called for every message, at once. */
  onMessage(message: Message): void;
  /** Called soon after messages, and at most five times a second however many there are. */
  paint(): void;
  /** The subscription has ended for good. */
  onError(error: Error): void;
}

/** Subscribes until the function returned is called. The page is stale while the socket is being replaced. */
export function subscribe(client: Bridgenet, interest: Interest, subscriber: Subscriber): () => void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const subscription = client.subscribe(interest, {
    pingMs: 5000,
    onState(state, cause) {
      if (state !== "reconnecting") markFresh(subscriber);
      else markStale(subscriber, { sinceMs: Date.now(), reason: cause?.message ?? "The connection was lost." });
    },
  });
  let stopped = false;
  const read = async () => {
    for await (const message of subscription) {
      subscriber.onMessage(message);
      timer ??= setTimeout(() => {
        timer = undefined;
        subscriber.paint();
      }, paintMs);
    }
  };
  read().catch((error) => stopped || subscriber.onError(error));
  return () => {
    stopped = true;
    clearTimeout(timer);
    subscription.close();
  };
}
