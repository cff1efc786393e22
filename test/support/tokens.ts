import { SimulatedWorker } from "../../sim/platform/worker.ts";
import { second } from "./world.ts";

export const issue = (world, grant) => world.run(world.worker.issueToken(grant));
/** Revokes through another Worker isolate, so that the world's own isolate has to learn of it. */
export const revoke = (world, { id }) => world.run(new SimulatedWorker(world.cluster).revokeToken(id));

/** The HTTP status that a request with this token would get. */
export const statusOf = (world, pass, worker = world.worker) =>
  world.run(
    worker.admit(pass).then(
      () => 200,
      ({ status }) => status,
    ),
  );

export async function connect(world, pass, parameters = {}) {
  const socket = world.worker.connect({ ...parameters, ...(await world.run(world.worker.admit(pass))) });
  await world.pass(second);
  return socket;
}

/** Every page of the list. */
export async function allTokens(world, limit = 1000) {
  const tokens = [];
  let after;
  do {
    const page = await world.run(world.worker.tokenPage(limit, after));
    tokens.push(...page.tokens);
    after = page.next;
  } while (after !== null);
  return tokens;
}
