import { expect, onTestFinished, test, vi } from "vitest";
import { roles } from "../../durable-objects/roles.ts";
import { CallDepth } from "../../runtime/call-depth.ts";
import { Cluster } from "../../sim/platform/cluster.ts";

/**
 * Two objects take turns to call each other, each in the service of one long request from the Worker. No call is made
 * from within another, and every one is answered at once.
 */
async function converse() {
  class Talker {
    constructor(port) {
      this.port = port;
    }

    async talk({ to, pauseMs }) {
      await this.port.sleep(pauseMs);
      let answered = 0;
      for (let turn = 0; turn < 20; turn++, await this.port.sleep(1000))
        if ((await this.port.call("cell", to, "hear", {})).ok) answered++;
      return { ok: true, answered };
    }

    hear = () => ({ ok: true });
  }
  const spy = vi.spyOn(roles, "cell", "get").mockReturnValue(Talker);
  onTestFinished(() => spy.mockRestore());
  const cluster = new Cluster(1, 0);
  const talk = (name, to, pauseMs) => cluster.worker().call("cell", name, "talk", { to, pauseMs }, 60_000);
  const replies = await cluster.scheduler.run(Promise.all([talk("a", "b", 100), talk("b", "a", 600)]));
  return { bugs: cluster.bugs, answered: replies.map(({ answered }) => answered) };
}

test("the simulator sees objects that call each other get deeper with every exchange", async () => {
  const planted = vi.spyOn(CallDepth.prototype, "tooDeep", "get").mockReturnValue(false);
  onTestFinished(() => planted.mockRestore());
  expect((await converse()).bugs).toContain("cell.hear was called at depth 17.");
});

test("an object that is too deep makes its call from an alarm", async () => {
  expect(await converse()).toEqual({ bugs: [], answered: [20, 20] });
});
