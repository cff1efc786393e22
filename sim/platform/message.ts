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
  /** Which step of a split or merge it is, where someone has looked. */
  step?: string | undefined;
}

/** Lose the request, lose the reply, hold the request up, or leave it be. */
export type Tampering = "request" | "reply" | { delayMs: number } | undefined;
