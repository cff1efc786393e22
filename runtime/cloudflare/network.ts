import { exports } from "cloudflare:workers";
import { cloudflareGeography } from "../../core/cost-space/cloudflare-geography.ts";
import { type Exhaustion, exhaustionIn } from "../../core/protocol/exhaustion.ts";
import { type LogEvent, logLevels } from "../../core/protocol/log.ts";
import type { Envelope, ObjectRole } from "../../core/protocol/messages/messages.ts";
import { type Refusal, unreachable } from "../../core/protocol/messages/reply.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { defaultTunables } from "../../core/protocol/tunables.ts";
import { LogLines } from "../log-lines.ts";
import type { Caller, WebhookOutcome, WebhookRequest } from "../port.ts";
import { callerOver, type Network } from "../role-host.ts";

/** The bindings of wrangler.toml. */
export type Namespaces = { [Role in ObjectRole as Uppercase<Role>]: DurableObjectNamespace } & { BUCKET: R2Bucket };

/** What a role's object and the multicast Worker both offer to callers. */
export interface Receiver {
  receive(envelope: Envelope, name: string): Promise<unknown>;
}

export const isolate = {};
const logLines = new LogLines();

function log(event: LogEvent): void {
  const line = logLines.lineFor(event, Date.now());
  if (line) console[logLevels[event.event]](line);
}

/** The last time that a call or a write in this isolate failed because something had run out. */
export const lastExhaustion: { at: number; cause?: Exhaustion } = { at: Number.NEGATIVE_INFINITY };

export function noteExhaustion(error: unknown): Exhaustion | undefined {
  const cause = exhaustionIn(error);
  if (!cause) return undefined;
  Object.assign(lastExhaustion, { at: Date.now(), cause });
  log({ event: "exhausted", ...cause });
  return cause;
}

/** A caller for the stateless Worker. `depth` is given when an object has called that Worker. */
export function cloudflareCaller(namespaces: Namespaces, depth?: number): Caller {
  return callerOver(networkOver(namespaces, "worker"), isolate, depth);
}

/** A new stub each time, since one that has thrown may be broken for good. */
export function stubOf(namespaces: Namespaces, role: ObjectRole, name: string): DurableObjectStub {
  const locationHint = hostIn(name) as DurableObjectLocationHint | undefined;
  return namespaces[role.toUpperCase() as Uppercase<ObjectRole>].getByName(name, locationHint && { locationHint });
}

export function networkOver(namespaces: Namespaces, from: "worker" | "object"): Network {
  const refusalFor = (error: unknown, object: string, { method }: Envelope): Refusal => {
    log({ event: "call_failed", object, method, error: String(error) });
    const cause = noteExhaustion(error);
    // A quota covers the whole account, so a Worker's request should not retry or fail over. Objects back off instead.
    if (cause?.code === "quota_exceeded" && from === "worker")
      return { ok: false, code: "cut_off", message: cause.message };
    if (!(error as { overloaded?: boolean }).overloaded) return unreachable;
    return { ok: false, code: "overloaded", message: "The platform reports that an object is overloaded." };
  };
  return {
    geography: cloudflareGeography,
    tunables: defaultTunables,
    now: () => Date.now(),
    random: () => Math.random(),
    sleep: (durationMs) => scheduler.wait(durationMs),
    log,
    send: (role, name, envelope, deadlineMs) =>
      new Promise((resolve) => {
        const fail = (error: unknown) => resolve(refusalFor(error, name, envelope));
        const deadline = setTimeout(() => fail(`No answer within ${Math.round(deadlineMs)} ms.`), deadlineMs);
        const stub =
          role === "multicast" ? (exports as Record<string, unknown>).Multicast : stubOf(namespaces, role, name);
        (stub as Receiver)
          .receive(envelope, name)
          .then(resolve, fail)
          .finally(() => clearTimeout(deadline));
      }),
  };
}

/** The header holds seconds, or a date. */
function retryAfterMsOf(header: string | null): number | undefined {
  const waitMs = /^[\d.]+$/.test(header ?? "") ? Number(header) * 1000 : Date.parse(header ?? "") - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(0, Math.ceil(waitMs));
}

export async function post({ url, headers, body, deadlineMs }: WebhookRequest): Promise<WebhookOutcome> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), deadlineMs);
  try {
    const answer = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal: deadline.signal });
    await answer.body?.cancel();
    return { status: answer.status, retryAfterMs: retryAfterMsOf(answer.headers.get("retry-after")) };
  } catch {
    // The platform's own message may quote the URL, which often holds a secret.
    return { error: deadline.signal.aborted ? `No answer within ${deadlineMs} ms.` : "The connection failed." };
  } finally {
    clearTimeout(timer);
  }
}
