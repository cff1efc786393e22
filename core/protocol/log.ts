import type { TreeEvent } from "../tree/tree.ts";
import type { Exhaustion } from "./exhaustion.ts";

/** An event that is logged for whoever runs the deployment. Readings and successful requests are never logged. */
export type LogEvent =
  | { event: TreeEvent["type"]; stream: string; cell: string; reason: string }
  | { event: "operator_moved" | "operator_failover"; object: string; to: string }
  | { event: "webhook_abandoned"; alert: string; count: number; reason: string }
  | { event: "call_failed"; object: string; method: string; error: string }
  | { event: "export_failed"; stream: string; error: string }
  | { event: "aborted"; object: string; error: string }
  | ({ event: "exhausted" } & Exhaustion)
  | { event: "request_unavailable"; method: string; path: string; status: number; code: string }
  | { event: "request_failed"; method: string; path: string; status: number; error: string };

export const logLevels: Record<LogEvent["event"], "info" | "warn" | "error"> = {
  split: "info",
  merge: "info",
  migrate: "info",
  operator_moved: "info",
  operator_failover: "warn",
  failover: "warn",
  abandon: "warn",
  webhook_abandoned: "warn",
  call_failed: "warn",
  request_unavailable: "warn",
  export_failed: "error",
  aborted: "error",
  exhausted: "error",
  request_failed: "error",
};
