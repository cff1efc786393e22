import { World } from "./world.ts";

export const bySite = (stream) => `SELECT site, SUM(v) AS total FROM ${stream} GROUP BY site WINDOW 1m`;

/** Queries `q` over stream `s` and `r` over stream `t`, each with a total for each site. */
export async function twoStreams(settings = {}, other = settings) {
  const world = await World.start({ sql: bySite("s"), ...settings });
  await world.run(world.worker.putStream("t", other));
  await world.query("r", bySite("t"));
  const sendTo = (stream, readings) => world.run(world.worker.send(stream, [readings].flat()));
  return Object.assign(world, { sendTo, latest: (name) => world.run(world.worker.latest(name)) });
}

export const joinSql = "SELECT site, q.total + r.total AS both FROM q JOIN r USING (site)";
