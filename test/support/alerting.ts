import { minute, second, World } from "./world.ts";

export const bySite = "SELECT site, AVG(v) AS mean FROM s GROUP BY site WINDOW 1m";
export const warm = { query: "q", when: "mean > 5" };

/** A world with the alert `a`, whose webhooks are answered with `answer(change)`. */
export async function alerting(definition, settings = {}) {
  const world = await World.start({ sql: bySite, ...settings });
  const attempts = [];
  const taken = new Map();
  const extras = {
    attempts,
    answer: (_change) => 200,
    put: (given) => world.run(world.worker.putAlert("a", { webhook: "http://receiver.test/", ...given })),
    status: () => world.run(world.worker.alert("a")),
    changes: () => [...taken.values()],
    story: () => extras.changes().map(({ state, group }) => [state, ...Object.values(group)].join(" ")),
    /** Sends each set of values by site in its own minute, and waits until the alert has evaluated the last. */
    async minutes(...values) {
      for (const bySites of values) {
        await world.until(Math.ceil(world.now / minute) * minute + second);
        const readings = Object.entries(bySites).map(([site, v]) => ({ site, v }));
        if (readings.length > 0) await world.send(readings);
      }
      await world.until(Math.ceil(world.now / minute) * minute + 20 * second);
    },
  };
  world.cluster.receiver = ({ headers, body }) => {
    const status = world.answer(JSON.parse(body));
    attempts.push({ id: headers["webhook-id"], at: world.now });
    if (status === 200) taken.set(headers["webhook-id"], JSON.parse(body));
    return status;
  };
  Object.assign(world, extras);
  await world.put(definition);
  return world;
}
