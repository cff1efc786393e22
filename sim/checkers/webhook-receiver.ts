import type { AlertChange } from "../../core/protocol/metadata/alerts.ts";
import type { Cluster } from "../platform/cluster.ts";

/** Receives an alert's webhooks, and refuses some while `isFlaky`. Returns a function that lists each message once. */
export function receiveWebhooks(cluster: Cluster, isFlaky: () => boolean): () => AlertChange[] {
  /** Bodies by `webhook-id`, in the order of their first delivery. */
  const received = new Map<string, string>();
  cluster.receiver = ({ headers, body }) => {
    if (isFlaky() && cluster.random.chance(0.3)) return 500;
    const id = headers["webhook-id"]!;
    if ((received.get(id) ?? body) !== body) cluster.bugs.push(`The alert sent two bodies as ${id}.`);
    received.set(id, body);
    return 204;
  };
  return () => Array.from(received.values(), (body) => JSON.parse(body));
}
