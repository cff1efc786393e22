import { Hono } from "hono";
import { limits } from "../../core/protocol/limits.ts";
import { Router, type Submission } from "../../durable-objects/cell/router.ts";
import { Failure } from "../../durable-objects/control/failure.ts";
import { readBody, validate } from "../http/body.ts";
import { callerOf, type Edge, type EdgeContext, nameOf, regionsOf } from "../http/context.ts";
import { readingParameters } from "../http/schemas.ts";

/** One for each Worker isolate: it holds only cached directories. */
const router = new Router();

export const readingRoutes = new Hono<Edge>().post("/streams/:name/readings", async (context) => {
  const stream = nameOf(context);
  const caller = callerOf(context);
  const noteRefused = (refused: { status: number; code: string; message: string }) =>
    router.noteRefused(caller, stream, refused);
  try {
    const outcome = await router.submit(caller, await submissionOf(context, stream));
    const { accepted, duplicate, late, rejected, problems } = outcome;
    if (rejected === 0 || accepted + duplicate + late > 0) return context.json(outcome);
    await noteRefused({ status: 422, code: problems[0]!.code, message: problems[0]!.message });
    return context.json(outcome, 422);
  } catch (error) {
    // Overload is not noted, since noting is more load.
    if (error instanceof Failure && error.status < 429) await noteRefused(error);
    throw error;
  }
});

async function submissionOf(context: EdgeContext, stream: string): Promise<Submission> {
  const body = await readBody(context.req.raw, limits.bodyBytesMax);
  const idempotencyKey = context.req.header("idempotency-key") || undefined;
  if (idempotencyKey && idempotencyKey.length > limits.idempotencyKeyCharactersMax) {
    const message = `An Idempotency-Key may have ${limits.idempotencyKeyCharactersMax} characters at most.`;
    throw new Failure(400, "invalid_parameter", message);
  }
  const parameters = context.req.query();
  const tags = Object.entries(parameters)
    .filter(([name]) => name.startsWith("tag."))
    .map(([name, value]): [string, string] => [name.slice("tag.".length), value]);
  const parsing = context.req.url.includes("?") ? validate(readingParameters, parameters, "invalid_parameter") : {};
  const options = { ...parsing, tags, contentType: context.req.header("content-type") };
  return { stream, body, options, idempotencyKey, region: regionsOf(context) };
}
