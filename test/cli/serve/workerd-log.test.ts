import { once } from "node:events";
import { get } from "node:http";
import { Readable } from "node:stream";
import { beforeEach, expect, test, vi } from "vitest";
import { relayLog } from "../../../cli/serve/workerd-log.ts";
import { restartableServer } from "../../support/cli.ts";
import { eventually, useServer } from "../../support/server.ts";

const api = useServer({ worker: { main: "test/cli/serve/moved-alarm-worker.ts", objects: { SLEEPER: "Sleeper" } } });

let logged;
beforeEach(() => {
  logged = [];
  const spy = vi.spyOn(console, "error").mockImplementation((line) => logged.push(line));
  return () => spy.mockRestore();
});

test.each([
  ["a time that has passed too", 1],
  ["a time still to come", 500],
])("an alarm moved to %s rings, and the log has the Worker's words alone", async (_, toMs) => {
  await api.ok("POST", "/", toMs);
  await eventually(() => expect(logged).toContain("The alarm rang."));
  expect(logged).toEqual(["The alarm rang."]);
});

test("a listener that hangs up before its stream ends leaves nothing in the log", async () => {
  const server = await restartableServer();
  for (let round = 0; round < 5; round++) {
    await server.stream("air");
    const [response] = await once(get(server.subscribeUrl({ sql: "SELECT * FROM air" })), "response");
    await once(response, "data");
    response.destroy();
    await server.ok("DELETE", "/v1/streams/air");
  }
  await server.stream("air");
  expect(server.log()).toBe("");
});

test("faults are passed on, with their stacks", async () => {
  const faults = [
    "workerd/io/actor-sqlite.c++:1: warning: NOSENTRY SQLite reschedule later alarm failed; e = disk full",
    "workerd/server/server.c++:1: error: Uncaught exception: kj/filesystem.c++:1: failed: ::write(fd): No space left",
    "stack: workerd@1 workerd@2",
  ];
  const harmless = [
    "workerd/server/server.c++:1: error: e = a.c++:1: disconnected: ::write(fd): Broken pipe",
    "stack: workerd@3",
  ];
  relayLog(Readable.from([]), Readable.from([...harmless, ...faults].map((line) => `${line}\n`)));
  await eventually(() => expect(logged).toContain(faults.at(-1)));
  expect(logged).toEqual(faults);
});
