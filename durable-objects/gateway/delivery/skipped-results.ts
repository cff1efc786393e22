import { readDirectory } from "../../../cluster/directory/client.ts";
import { succeeds } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { callOperator } from "../../../cluster/operators/client.ts";
import { type Item, resultsOrigin } from "../../../core/protocol/messages/delivery.ts";
import { fanOut } from "../../../runtime/calls.ts";
import type { Caller } from "../../../runtime/port.ts";
import type { GatewayState } from "../gateway-state.ts";
import type { Subscription } from "../subscriptions/subscriptions.ts";
import type { Target } from "../subscriptions/targets.ts";
import type { Channel } from "../upstream/channel.ts";

const isForgotten = ({ owed, skipped }: Subscription) => owed === true && skipped.length === 0;

/** Refetches the open results that a slow client skipped. They are kept only in memory, which hibernation erases. */
export class SkippedResults {
  readonly #state: GatewayState;
  readonly #fetching = new Set<Subscription>();

  constructor(state: GatewayState) {
    this.#state = state;
  }

  /** Catches a socket up on the log, and then on the open results that it skipped before the gateway hibernated. */
  async catchUp(socketId: string): Promise<void> {
    const { subscriptions, playback } = this.#state;
    await playback.catchUp(socketId);
    const due = [...subscriptions.ofSocket(socketId).values()].filter(
      (subscription) => isForgotten(subscription) && !subscription.behind && !this.#fetching.has(subscription),
    );
    if (due.length === 0) return;
    for (const subscription of due) this.#fetching.add(subscription);
    // A fetch that fails is tried again at the next ack.
    await fanOut(due, (subscription) => succeeds(() => this.#fetchLatest(subscription)));
    for (const subscription of due) this.#fetching.delete(subscription);
    await playback.catchUp(socketId);
  }

  async #fetchLatest(subscription: Subscription): Promise<void> {
    const { port, subscriptions, views } = this.#state;
    if (!subscriptions.has(subscription)) return;
    const { incarnation, topic, operator } = views.get(subscription.view!)!;
    const directory = operator === undefined ? await readDirectory(port, incarnation) : undefined;
    const upstream = operator === undefined ? directory && { directory } : { operator };
    const latest = upstream && (await askLatest(port, { upstream, topic }));
    // An open result that has come meanwhile is at least as new.
    if (!isForgotten(subscription)) return;
    const open =
      latest?.open && latest.json && latestItem({ incarnation, topic }, latest.sequence, latest.json, port.now());
    subscriptions.setSkipped(subscription, open ? [open] : []);
  }
}

export async function askLatest(caller: Caller, { upstream, topic }: Pick<Target, "upstream" | "topic">) {
  const request = { closedOnly: false, subscribing: true };
  if ("directory" in upstream) return askRendezvous(caller, upstream.directory, "latest", { ...request, query: topic });
  const latest = await callOperator(caller, upstream.operator, "latest", request);
  // A rebuild that changes nothing publishes nothing, so a subscriber would be left with an incomplete result for good.
  return latest?.rebuilding && !latest.open ? { ...latest, json: null } : latest;
}

/** The latest result, closed or not, as an `open` item: it is not logged, and a slow client may skip it. */
export function latestItem({ incarnation, topic }: Channel, sequence: number, json: string, madeAt: number): Item {
  return { type: "open", origin: resultsOrigin(incarnation), settled: 0, sequence, topic, json, madeAt };
}
