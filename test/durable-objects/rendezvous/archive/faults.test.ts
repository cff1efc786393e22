import { expect, test } from "vitest";
import { ignoreFailure } from "../../../../cluster/errors.ts";
import { noFaults, randomFaults } from "../../../../sim/platform/faults.ts";
import { Random } from "../../../../sim/platform/random.ts";
import { minute, second } from "../../../support/world.ts";
import { readings, Stream, timeOf } from "./stream.ts";

test.each([1, 2])("under faults, each reading is kept once and no stray file is left (seed %d)", async (seed) => {
  const random = new Random(seed);
  const stream = await Stream.start({}, { segmentMs: 10 * second, compactAfterMs: second, graceMs: 2 * minute });
  const { world, cluster } = stream;
  const untilDone = async (work) => {
    while ((await work().catch(ignoreFailure)) === undefined) await world.pass(second);
  };
  const kept = new Set<number>();
  cluster.faults = randomFaults(random);
  for (let step = 0; step < 30; step++) {
    const first = random.between(0, 200);
    const sent = readings(first, first + random.between(1, 30));
    if (random.chance(0.8)) {
      await untilDone(() => world.send(sent));
      for (const { v } of sent) kept.add(v);
    } else {
      // A copy of a send that was delayed would rightly count anew after the deletion.
      await world.pass(30 * second);
      await untilDone(() => stream.delete({ from: timeOf(first), to: timeOf(first + sent.length) }));
      for (const { v } of sent) kept.delete(v);
      await world.pass(minute);
    }
    await world.pass(random.between(0, 15 * second));
  }
  cluster.faults = noFaults;
  await stream.expectTidy();
  expect(await stream.values()).toEqual([...kept].sort((left, right) => left - right));
});
