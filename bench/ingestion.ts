import { bodyMaker, type Format } from "./harness/bodies.ts";
import { compare, type Side } from "./harness/rounds.ts";
import { startBaseline, startBridgenet } from "./harness/targets.ts";
import { jetStreamSides } from "./nats/jetstream.ts";
import { unlikeQueries } from "./queries.ts";

const own: Side = { label: "bridgenet", start: startBridgenet };
const plainWorker = (goal: number): Side => ({ label: "plain Worker", start: startBaseline, goal });

export function compareFormat(format: Format): Promise<void> {
  const title = `POSTs of 1,000 readings as ${format}`;
  return compare({ title, own, rivals: [plainWorker(1)], makeBody: bodyMaker(format) });
}

export function compareSingles(): Promise<void> {
  const title = "POSTs of one reading as line protocol";
  return compare({ title, own, rivals: [plainWorker(0.75)], makeBody: bodyMaker("line protocol", 1) });
}

export function compareJetStream(): Promise<void> {
  const title = "POSTs of 1,000 readings as line protocol, and the same lines to JetStream";
  return compare({ title, own, rivals: jetStreamSides(10), makeBody: bodyMaker("line protocol") });
}

export function compareQueries(): Promise<void> {
  return compare({
    title: "POSTs of 1,000 readings as line protocol, under unlike queries",
    own: { label: `${unlikeQueries.length} queries`, start: () => startBridgenet({}, unlikeQueries) },
    rivals: [{ label: "1 query", start: startBridgenet, goal: 0.5 }],
    makeBody: bodyMaker("line protocol"),
  });
}
