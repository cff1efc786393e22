import type { MiddlewareHandler } from "hono";
import { Failure, forbidden, outOfScope } from "../../../cluster/errors.ts";
import { KeyringCopy } from "../../../control/tokens/keyring-copy.ts";
import { ensureKeyring } from "../../../control/tokens/tokens.ts";
import type { Credential, Keyring, Scope } from "../../../core/protocol/metadata/tokens.ts";
import { callerOf, type Edge, type EdgeContext } from "../context.ts";
import { presentedToken } from "./presented-token.ts";
import { looksSigned, newKey, verify } from "./signing.ts";

const encoder = new TextEncoder();

/** One for each Worker isolate. */
export const keyringCopy = new KeyringCopy();

/** Admits the admin token and any valid issued token. The route's handler must then check the scope. */
export const authenticate: MiddlewareHandler<Edge> = async (context, next) => {
  context.set("bearer", await bearerOf(context));
  return next();
};

export const requireAdmin: MiddlewareHandler<Edge> = async (context, next) => {
  if ((await bearerOf(context)) !== "admin") throw forbidden("This needs the admin token.");
  context.set("bearer", "admin");
  return next();
};

/** The request's credential; undefined for the admin token, which allows everything. */
export function credentialOf(context: EdgeContext): Credential | undefined {
  const bearer = context.get("bearer");
  if (bearer === undefined) throw new Error("A route that checks a scope must not be open to anyone.");
  return bearer === "admin" ? undefined : bearer;
}

/** As `credentialOf`, but 403 unless the scope has that stream or query. */
export function requireScope(context: EdgeContext, scope: Scope, name: string): Credential | undefined {
  const credential = credentialOf(context);
  if (credential && !credential[scope]?.includes(name)) throw outOfScope(scope, name);
  return credential;
}

/** Creates the signing key on first need, so that even a flood of bad tokens is checked against the cached keyring. */
export function keyringOf(context: EdgeContext): Promise<Keyring> {
  return ensureKeyring(callerOf(context), keyringCopy, newKey);
}

async function bearerOf(context: EdgeContext): Promise<Credential | "admin"> {
  const secret = context.env.BRIDGENET_TOKEN;
  if (!secret) {
    throw new Failure(503, "no_admin_token", "This deployment has no admin token. Set the secret BRIDGENET_TOKEN.");
  }
  const token = presentedToken(context);
  if (!token) {
    throw new Failure(401, "unauthorized", 'Send the token as "Authorization: Bearer TOKEN", or as ?token=TOKEN.');
  }
  if (equalInConstantTime(token, secret)) return "admin";
  const credential = looksSigned(token) && (await verify(token, await keyringOf(context)));
  if (!credential) throw new Failure(401, "unauthorized", "That token is not valid.");
  await keyringCopy.check(callerOf(context), credential);
  return credential;
}

/** The time taken depends on neither the secret's bytes nor on whether the lengths agree. */
function equalInConstantTime(given: string, secret: string): boolean {
  const [left, right] = [encoder.encode(given), encoder.encode(secret)];
  const sameLength = left.length === right.length;
  return crypto.subtle.timingSafeEqual(sameLength ? left : right, right) && sameLength;
}
