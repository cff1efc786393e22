/*
 * The Worker of `serve --wan`, with objects that are overloaded. `/congestion` picks them by the ends of their names.
 */
import { DistantStub } from "../../../workers/wan/distant-stub.ts";
import worker from "../../../workers/wan/index.ts";

export * from "../../../workers/wan/index.ts";

/** A queued call waits until its object is no longer listed. A refused one fails as Cloudflare fails it. */
const congestion = { queued: [], refused: [] };
/** By the end of a name, how many probes have met its congestion. */
const probes = {};
const { receive } = DistantStub.prototype;

DistantStub.prototype.receive = async function (envelope, name) {
  const end = name.split("/")[1];
  const is = (how) => congestion[how].includes(end);
  if (envelope.method === "probe" && (is("queued") || is("refused"))) probes[end] = (probes[end] ?? 0) + 1;
  if (is("refused")) throw Object.assign(new Error("Durable Object is overloaded."), { overloaded: true });
  while (is("queued")) await scheduler.wait(200);
  return receive.call(this, envelope, name);
};

export default {
  ...worker,
  async fetch(request, ...rest) {
    if (new URL(request.url).pathname !== "/congestion") return worker.fetch(request, ...rest);
    if (request.method === "PUT") Object.assign(congestion, await request.json());
    return Response.json(probes);
  },
};
