import { Hono } from "hono";
import { Failure } from "../../cluster/errors.ts";
import { sqlFailure } from "../../control/queries/plans.ts";
import { listTokens } from "../../control/tokens/list.ts";
import { issueToken, revokeToken } from "../../control/tokens/tokens.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { TokenRecord } from "../../core/protocol/metadata/tokens.ts";
import { formatTime } from "../../core/protocol/time.ts";
import { checkFence } from "../../core/sql/fence.ts";
import { keyringCopy, keyringOf } from "../http/auth/access.ts";
import { sign } from "../http/auth/signing.ts";
import { readJson, validate } from "../http/body.ts";
import { callerOf, type Edge, nonEmptyParameters } from "../http/context.ts";
import { tokenBody, tokensParameters } from "../http/schemas.ts";

export const tokenRoutes = new Hono<Edge>()
  .get("/tokens", async (context) => {
    const page = validate(tokensParameters, nonEmptyParameters(context), "invalid_parameter");
    const { tokens, next } = await listTokens(callerOf(context), page);
    return context.json({ tokens: tokens.map(summaryOf), next });
  })

  .post("/tokens", async (context) => {
    const { expiresIn, ...order } = await readJson(context.req.raw, tokenBody);
    if (new TextEncoder().encode(JSON.stringify(order)).length > limits.tokenBytesMax) {
      const message = `A token's name, scopes, source and where may take ${limits.tokenBytesMax} bytes as JSON.`;
      throw new Failure(400, "invalid_body", `${message} Share them out among several tokens.`);
    }
    const checked = order.where === undefined ? undefined : checkFence(order.where);
    if (checked?.ok === false) throw sqlFailure(checked);
    const keyring = await keyringOf(context);
    const { pass, record } = await issueToken(callerOf(context), keyringCopy, { ...order, lifeMs: expiresIn });
    context.header("cache-control", "no-store");
    return context.json({ ...summaryOf(record), token: await sign(pass, keyring) }, 201);
  })

  .delete("/tokens/:id", async (context) => {
    await revokeToken(callerOf(context), keyringCopy, context.req.param("id"));
    return context.body(null, 204);
  });

function summaryOf({ id, name, write, read, queries, source, where, region, createdAt, expiresAt }: TokenRecord) {
  return {
    id,
    name: name ?? null,
    write,
    read,
    queries,
    source: source ?? null,
    where: where ?? null,
    region: region ?? null,
    createdAt: formatTime(createdAt),
    expiresAt: expiresAt === null ? null : formatTime(expiresAt),
  };
}
