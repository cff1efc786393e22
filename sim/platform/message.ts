import type { Location } from "../../core/cost-space/network-map.ts";
import type { Envelope, RoleName } from "../../core/protocol/messages/messages.ts";

/** One call on the simulated network. */
export interface Message {
  from: RoleName | "worker";
  fromName: string;
  /** Where the caller is. */
  origin: Location;
  role: RoleName;
  name: string;
  envelope: Envelope;
  depth: number;
  deadlineMs: number;
  /** Which step of a handover this is. Only set when faults are aimed at handovers. */
  step?: string | undefined;
}

/** What to do to a message: lose the request, lose the reply, delay the request, or nothing. */
export type Tampering = "request" | "reply" | { delayMs: number } | undefined;
