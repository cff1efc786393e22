import type { MiddlewareHandler } from "hono";
import { Failure } from "../../durable-objects/control/failure.ts";
import type { Edge, EdgeContext } from "./context.ts";

const encoder = new TextEncoder();

export const requireAdmin: MiddlewareHandler<Edge> = (context, next) => {
  const secret = context.env.BRIDGENET_TOKEN;
  if (!secret) {
    throw new Failure(503, "no_admin_token", "This deployment has no admin token. Set the secret BRIDGENET_TOKEN.");
  }
  const token = tokenOf(context);
  if (!token) {
    throw new Failure(401, "unauthorized", 'Send the token as "Authorization: Bearer TOKEN", or as ?token=TOKEN.');
  }
  if (!equalInConstantTime(token, secret)) throw new Failure(401, "unauthorized", "That token is not valid.");
  return next();
};

function tokenOf(context: EdgeContext): string | undefined {
  const [, scheme, credentials] = /^(bearer|token|basic) +(.+)$/i.exec(context.req.header("authorization") ?? "") ?? [];
  if (!scheme || !credentials) return context.req.query("token");
  return scheme.toLowerCase() === "basic" ? passwordOf(credentials) : credentials;
}

function passwordOf(credentials: string): string | undefined {
  try {
    const pair = new TextDecoder().decode(Uint8Array.from(atob(credentials), (character) => character.charCodeAt(0)));
    return pair.slice(pair.indexOf(":") + 1);
  } catch {
    return undefined;
  }
}

function equalInConstantTime(given: string, secret: string): boolean {
  const [left, right] = [encoder.encode(given), encoder.encode(secret)];
  const sameLength = left.length === right.length;
  return crypto.subtle.timingSafeEqual(sameLength ? left : right, right) && sameLength;
}
