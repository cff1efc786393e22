export type Nothing = Record<string, never>;
export type Reply<Answer = unknown> = ({ ok: true } & Answer) | Refusal;

export type Refusal =
  /** The call timed out, or so did one that the callee depended on. It may have run. */
  | { ok: false; code: "unreachable" }
  /** The object, or what it belonged to, has been deleted. */
  | { ok: false; code: "gone" }
  /** An immediate retry would not help. */
  | { ok: false; code: "overloaded" | "cut_off" | "full" | "damaged"; message: string };

export const done = { ok: true } as const;
export const unreachable = { ok: false, code: "unreachable" } as const;
export const gone = { ok: false, code: "gone" } as const;
