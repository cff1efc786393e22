import { z } from "@hono/zod-openapi";
import { Failure } from "../../cluster/errors.ts";
import { sqlFailure } from "../../control/queries/plans.ts";
import { listTokens, tokenCursorPattern } from "../../control/tokens/list.ts";
import { issueToken, revokeToken } from "../../control/tokens/tokens.ts";
import { limits } from "../../core/protocol/limits.ts";
import type { TokenRecord } from "../../core/protocol/metadata/tokens.ts";
import { namePattern, nameRule } from "../../core/protocol/names.ts";
import { regions } from "../../core/protocol/regions.ts";
import { isoTime, named, nextCursor, orNull, Region, strings } from "../../core/protocol/schemas/common.ts";
import { formatTime, parseDuration } from "../../core/protocol/time.ts";
import { checkFence } from "../../core/sql/fence.ts";
import { keyringCopy, keyringOf } from "../http/auth/access.ts";
import { sign } from "../http/auth/signing.ts";
import { callerOf } from "../http/context.ts";
import { bodyObject, duration, omissible, oneOf, pageCursor, pageLimit, textList } from "../http/request-schemas.ts";
import { Routes } from "../http/routes.ts";
import { sourceId } from "../http/settings.ts";

const names = textList((name) => namePattern.test(name), `must be a list of names, each ${nameRule}`)
  .nullish()
  .transform((given) => [...new Set(given)]);

const Grant = bodyObject({
  name: omissible(z.string({ error: "must be text" })),
  write: names,
  read: names,
  queries: names,
  history: names,
  source: omissible(sourceId),
  where: omissible(z.string({ error: "must be a condition, as text" })),
  region: omissible(oneOf(regions)),
  expiresIn: omissible(duration("1ms", "36500d").transform((given) => parseDuration(given)!)),
})
  .describe("A scope that is left out grants nothing.")
  .openapi("Grant");

const Token = named("Token", {
  id: z.string(),
  name: z.string().nullable(),
  write: strings,
  read: strings,
  queries: strings,
  history: strings,
  source: z.string().nullable(),
  where: z.string().nullable(),
  region: orNull(Region),
  createdAt: isoTime,
  expiresAt: isoTime.nullable(),
});

const TokenList = named("TokenList", { tokens: z.array(Token), next: nextCursor });
const IssuedToken = named("IssuedToken", { ...Token.shape, token: z.string().describe("Shown only this once.") });

export const tokenRoutes = new Routes();

tokenRoutes.add("listTokens", "GET /v1/tokens", {
  summary: "List the tokens in force, oldest first",
  query: z.object({
    limit: pageLimit(limits.tokensPerPageMax, limits.tokensPerPageMax),
    after: pageCursor(tokenCursorPattern).optional(),
  }),
  replies: { 200: TokenList },
  async handle(context, input) {
    const { tokens, next } = await listTokens(callerOf(context), input.parameters());
    return context.json({ tokens: tokens.map(summaryOf), next });
  },
});

tokenRoutes.add("issueToken", "POST /v1/tokens", {
  summary: "Issue a token; a scope that is left out grants nothing",
  body: Grant,
  replies: { 201: IssuedToken },
  async handle(context, input) {
    const { expiresIn, ...grant } = await input.body();
    if (new TextEncoder().encode(JSON.stringify(grant)).length > limits.tokenBytesMax) {
      const message = `A token's name, scopes, source and where may take ${limits.tokenBytesMax} bytes as JSON.`;
      throw new Failure(400, "invalid_body", `${message} Share them out among several tokens.`);
    }
    const checked = grant.where === undefined ? undefined : checkFence(grant.where);
    if (checked?.ok === false) throw sqlFailure(checked);
    const keyring = await keyringOf(context);
    const wanted = { ...grant, lifetimeMs: expiresIn };
    const { credential, record } = await issueToken(callerOf(context), keyringCopy, wanted);
    context.header("cache-control", "no-store");
    return context.json({ ...summaryOf(record), token: await sign(credential, keyring) }, 201);
  },
});

tokenRoutes.add("revokeToken", "DELETE /v1/tokens/:id", {
  summary: "Revoke a token",
  replies: { 204: null },
  async handle(context) {
    await revokeToken(callerOf(context), keyringCopy, context.req.param("id")!);
    return context.body(null, 204);
  },
});

function summaryOf({ createdAt, expiresAt, ...token }: TokenRecord) {
  const { id, name = null, write, read, queries, history = [], source = null, where = null, region = null } = token;
  const times = { createdAt: formatTime(createdAt), expiresAt: expiresAt === null ? null : formatTime(expiresAt) };
  return { id, name, write, read, queries, history, source, where, region, ...times };
}
