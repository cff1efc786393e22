import { Scanner } from "../../durable-objects/scanner/scanner.ts";
import production from "../../workers/index.ts";

/** The production Worker, with a route that says how often a scanner has folded stored readings, as any rebuild does. */

let folds = 0;
const { fold } = Scanner.prototype;
Scanner.prototype.fold = function (request) {
  folds++;
  return fold.call(this, request);
};

const fetch: typeof production.fetch = (request, ...rest) =>
  new URL(request.url).pathname === "/folds"
    ? Promise.resolve(Response.json(folds))
    : production.fetch(request, ...rest);

export * from "../../workers/index.ts";
export default { fetch };
