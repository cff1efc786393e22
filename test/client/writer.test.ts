import { expect, test } from "vitest";
import { eventually, useServer } from "../support/server.ts";
import { clientOf } from "./support.ts";

const api = useServer();
const numbers = (count) => Array.from({ length: count }, (_, n) => n);

/** A writer whose requests are noted, and answered by `intercept` where that returns a reply. */
function writerOf(stream, options = {}, intercept = (_values) => undefined) {
  const requests = [];
  const problems = [];
  const client = clientOf(api, {
    async fetch(url, init) {
      requests.push(init.body.split("\n").map((line) => JSON.parse(line).n));
      return (await intercept(requests.at(-1))) ?? fetch(url, init);
    },
  });
  const writer = client.writer(stream, {
    delayMs: 3_600_000,
    onProblem: (problem) => problems.push(problem),
    ...options,
  });
  return { writer, requests, problems };
}

test("full batches go at once and in order, the rest on closing, each reading as it was when written", async () => {
  const { writer, requests } = writerOf("batches", { batchMax: 3 });
  expect(() => writer.write([{ n: 0 }])).toThrow("one reading");
  const reused = {};
  for (const n of numbers(7)) writer.write(Object.assign(reused, { n }));
  await eventually(() => expect(writer.pending).toBe(1));
  expect(await writer.close()).toEqual({ accepted: 7, duplicate: 0, late: 0, rejected: 0, dropped: 0 });
  expect(requests).toEqual([[0, 1, 2], [3, 4, 5], [6]]);
  expect(() => writer.write({})).toThrow("closed");
});

test("a reading goes by itself after the delay", async () => {
  const { writer } = writerOf("delayed", { delayMs: 1 });
  for (const n of [1, 2]) {
    writer.write({ n });
    await eventually(() => expect(writer.counts.accepted).toBe(n));
  }
});

test("it halves what is too large, and drops only the reading that is too large alone", async () => {
  const tooLarge = (values) =>
    values.length > 2 || values.includes(5) ? new Response("A proxy's page", { status: 413 }) : undefined;
  const { writer, problems } = writerOf("halves", {}, tooLarge);
  for (const n of numbers(8)) writer.write({ n });
  await expect(writer.flush()).rejects.toMatchObject({ status: 413 });
  expect(await writer.flush()).toMatchObject({ accepted: 7, dropped: 1 });
  expect(problems).toMatchObject([{ reading: { n: 5 } }]);
});

test("late and rejected readings are reported with their reasons", async () => {
  await api.stream("problems", { lateness: "1h" });
  const { writer, problems } = writerOf("problems");
  const readings = [{ n: 0 }, { n: 1, time: new Date("2020-01-01") }, { n: 2, time: "2999-01-01T00:00:00Z" }];
  for (const reading of readings) writer.write(reading);
  expect(await writer.close()).toMatchObject({ accepted: 1, late: 1, rejected: 1 });
  expect(problems).toMatchObject([{ reading: { n: 1 } }, { code: "future_time", reading: { n: 2 } }]);
});

test("while the server is away the queue is bounded, and what it holds arrives afterwards", async () => {
  let isAway = true;
  const away = () => (isAway ? Promise.reject(new Error("refused")) : undefined);
  const { writer, requests, problems } = writerOf("bounded", { queueMax: 3 }, away);
  expect(numbers(4).map((n) => writer.write({ n }))).toEqual([true, true, true, false]);
  await eventually(() => expect(requests.length).toBeGreaterThan(1));
  isAway = false;
  await expect(writer.flush()).rejects.toMatchObject({ code: "queue_full" });
  expect(writer.counts).toMatchObject({ accepted: 3, dropped: 1 });
  expect(problems).toMatchObject([{ code: "queue_full", reading: { n: 3 } }]);
});

test("a refusal, the end of its patience and an abort each drop the readings and say so", async () => {
  const away = () => Promise.reject(new Error("refused"));
  const controller = new AbortController();
  const writers = [
    clientOf(api, { token: "wrong" }).writer("refused"),
    writerOf("impatient", { retryMs: 0 }, away).writer,
    writerOf("aborted", { signal: controller.signal }, away).writer,
  ];
  for (const writer of writers) writer.write({ n: 1 });
  const closed = Promise.allSettled(writers.map((writer) => writer.close()));
  controller.abort({ code: "mine" });
  expect((await closed).map(({ reason }) => reason.code)).toEqual(["unauthorized", "unreachable", "mine"]);
  expect(writers.map(({ counts }) => counts.dropped)).toEqual([1, 1, 1]);
});
