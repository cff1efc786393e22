export type Nothing = Record<string, never>;
export type Reply<Answer = unknown> = ({ ok: true } & Answer) | Refusal;

export type Refusal =
  /** No answer came, or the callee needed one that did not come. The call may have run. */
  | { ok: false; code: "unreachable" }
  /** What the object stood for has been deleted. */
  | { ok: false; code: "gone" }
  /** Not to be tried again at once. */
  | { ok: false; code: "overloaded" | "cut_off" | "full"; message: string };

export const done = { ok: true } as const;
export const unreachable = { ok: false, code: "unreachable" } as const;
export const gone = { ok: false, code: "gone" } as const;
