import { expect, test } from "vitest";
import { never } from "../../../core/protocol/time.ts";
import { Consumers } from "../../../runtime/outbox/consumers.ts";
import { Outbox } from "../../../runtime/outbox/outbox.ts";
import { Records } from "../../../runtime/storage/records.ts";
import { MemoryStore } from "../../../sim/platform/memory-store.ts";

test("a consumer that is down holds up no other, and its entries are kept until it has them", async () => {
  const running = [];
  const port = { now: () => 0, random: () => 0, background: (work) => running.push(work) };
  const records = new Records(new MemoryStore());
  const outbox = new Outbox(port, records, "operator", "all");
  const consumers = new Consumers(port);
  const add = (name, up) => {
    const consumer = consumers.add(name, {
      up,
      received: [],
      through: 0,
      dueAt: () => (consumer.through < outbox.last ? 0 : never),
      async send() {
        if (!consumer.up) return false;
        const [{ sequence, item }] = outbox.after(consumer.through);
        consumer.received.push(item);
        consumer.through = sequence;
        outbox.dropThrough(consumers.through);
        return true;
      },
    });
    return consumer;
  };
  const [slow, fast] = [add("slow", false), add("fast", true)];
  outbox.push(1, "a");
  outbox.push(5, "b");
  consumers.start();
  await Promise.all(running);
  expect([slow.received, fast.received]).toEqual([[], ["a", "b"]]);
  expect(new Outbox(port, records, "operator", "all")).toMatchObject({ first: 1, last: 5 });

  slow.up = true;
  expect(await consumers.flush("slow", ({ through }) => through === 5)).toBe(true);
  expect(slow.received).toEqual(["a", "b"]);
  expect(outbox).toMatchObject({ empty: true, last: 5 });
});
