import { ok, strictEqual } from "node:assert";
import { createInbox, type NatsConnection, StorageType } from "nats";
import { linesOf } from "../harness/bodies.ts";
import type { Side } from "../harness/rounds.ts";
import type { Target } from "../harness/targets.ts";
import { natsVersion, startNats } from "./server.ts";

const stream = "motes";
const ackStart = Buffer.from(`{"stream":"${stream}"`);
/** Calls in flight for each body. More gain nothing, since the client is already busy all the time. */
const callsAtOnce = 16;

/** Returns once every one of the messages is acknowledged. */
type Publisher = (messages: Buffer[]) => Promise<void>;

/** Returns no sides if NATS is not installed. `goal` applies to the sides that send one message per reading. */
export function jetStreamSides(goal: number): Side[] {
  if (!natsVersion()) return [];
  const each = (body: Buffer) => [...linesOf(body)];
  return [
    { label: "a message each, by publish() with ids", start: () => startJetStream(byCalls, each), goal },
    { label: "a message each, by a bare pipeline", start: () => startJetStream(byPipeline, each), goal },
    { label: "1,000 to a message", start: () => startJetStream(byPipeline, (body) => [body]) },
  ];
}

/** Publishes as an application would, with ids by which the server drops duplicates. The client is the bottleneck. */
function byCalls(client: NatsConnection): Publisher {
  const jetStream = client.jetstream({ timeout: 60_000 });
  let id = 0;
  return async (messages) => {
    const rest = messages.values();
    const caller = async () => {
      for (const message of rest) await jetStream.publish(stream, message, { msgID: String(id++) });
    };
    await Promise.all(Array.from({ length: callsAtOnce }, caller));
  };
}

/** The most that the server takes from one connection: no ids, and no promise or timer for each message. */
function byPipeline(client: NatsConnection): Publisher {
  const options = { reply: createInbox() };
  /** Acks come in the order of their messages. */
  const waiting: { left: number; resolve(): void }[] = [];
  client.subscribe(options.reply, {
    callback(error, { data }) {
      ok(!error && ackStart.compare(data, 0, ackStart.length) === 0, "JetStream refused a message.");
      if (--waiting[0]!.left === 0) waiting.shift()!.resolve();
    },
  });
  return (messages) =>
    new Promise((resolve) => {
      waiting.push({ left: messages.length, resolve });
      for (const message of messages) client.publish(stream, message, options);
    });
}

async function startJetStream(
  publisherOver: (client: NatsConnection) => Publisher,
  messagesOf: (body: Buffer) => Buffer[],
): Promise<Target> {
  const { client, busyMs, stop } = await startNats();
  const { streams } = await client.jetstreamManager({ timeout: 60_000 });
  await streams.add({ name: stream, subjects: [stream], storage: StorageType.File });
  const publish = publisherOver(client);
  let sent = 0;
  return {
    busyMs,
    post(body) {
      const messages = messagesOf(body);
      sent += messages.length;
      return publish(messages);
    },
    // Purges the stream after every round, or the system would write it to disk during another side's round.
    async rest() {
      strictEqual((await streams.purge(stream)).purged, sent);
      sent = 0;
    },
    finish: stop,
  };
}
