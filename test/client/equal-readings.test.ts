import { expect, onTestFinished, test, vi } from "vitest";
import { eventually, useServer } from "../support/server.ts";
import { clientOf } from "./support.ts";

const api = useServer();
const time = Date.now();
const readings = Array.from({ length: 20 }, (_, n) => (n % 2 ? { time, v: n % 3 } : { v: n % 3, none: null, time }));

test("a writer's equal readings all count, wherever it cuts or halves, and have the numbers of one request", async () => {
  const client = clientOf(api, {
    fetch: (url, init) => (init.body.match(/^{/gm).length > 3 ? new Response("", { status: 413 }) : fetch(url, init)),
  });
  const writer = client.writer("cut", { batchMax: 7 });
  for (const reading of readings) writer.write(reading);
  expect(await writer.close()).toMatchObject({ accepted: 20, duplicate: 0 });
  expect(await api.send("cut", readings)).toMatchObject({ accepted: 0, duplicate: 20 });
});

test("an equal reading counts within the delay, and is a duplicate after it or after a flush", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const writer = clientOf(api).writer("again", { batchMax: 1, delayMs: 3_600_000 });
  const write = async () => {
    writer.write({ time, v: 1 });
    await eventually(() => expect(writer.pending).toBe(0));
    return [writer.counts.accepted, writer.counts.duplicate];
  };
  await write();
  expect(await write()).toEqual([2, 0]);
  vi.setSystemTime(Date.now() + 3_600_001);
  expect(await write()).toEqual([2, 1]);
  await writer.flush();
  expect(await write()).toEqual([2, 2]);
});

test("a reading that counted, was dropped for want of an answer and is written again counts once", async () => {
  let requests = 0;
  const client = clientOf(api, {
    fetch: (url, init) =>
      fetch(url, init).then((reply) => (++requests > 1 ? reply : Promise.reject(new Error("lost")))),
  });
  const onProblem = ({ reading }) => writer.write(reading);
  const writer = client.writer("rewritten", { batchMax: 1, delayMs: 3_600_000, retryMs: 0, onProblem });
  writer.write({ time, v: 1 });
  await eventually(() => expect(writer.counts).toMatchObject({ accepted: 0, duplicate: 1, dropped: 1 }));
});
