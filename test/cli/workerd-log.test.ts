import { expect, onTestFinished, test, vi } from "vitest";
import { eventually, useServer } from "../support/server.ts";

const api = useServer({ worker: { main: "test/cli/moved-alarm-worker.ts", objects: { SLEEPER: "Sleeper" } } });

test.each([
  ["a time that has passed too", 1],
  ["a time still to come", 500],
])("an alarm moved to %s rings, and the log has the Worker's words alone", async (_, toMs) => {
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  await api.ok("POST", "/", toMs);
  await eventually(() => expect(logged).toHaveBeenLastCalledWith(expect.stringContaining("The alarm rang.")));
  expect(logged.mock.calls).toEqual([["The alarm rang."]]);
});
