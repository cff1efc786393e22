import { alerting, warm } from "./alerting.ts";
import { routingKey, Service } from "./services.ts";

export const pagerDuty = (host = "pager") => ({ format: "pagerduty", url: `http://${host}.test/`, routingKey });
export const hook = (more = {}) => ({ format: "webhook", url: "http://hook.test/path", ...more });

/** A world whose alert has these receivers. `reply(post)` can answer in their place. */
export async function notifying(notify, settings = {}) {
  const world = await alerting({ ...warm, webhook: undefined, notify }, settings);
  const pagers = { pager: new Service("pagerduty"), other: new Service("pagerduty") };
  world.cluster.receiver = (request) => {
    const post = { ...request, at: world.now };
    world.posts.push(post);
    return world.reply(post) ?? pagers[new URL(post.url).hostname.split(".")[0]]?.answer(post, world.now) ?? 200;
  };
  return Object.assign(world, {
    posts: [],
    reply: (_post) => undefined,
    save: (changed, more = {}) => world.put({ ...warm, webhook: undefined, notify: changed, ...more }),
    mute: (forMs, group?) => world.run(world.worker.muteAlert("a", forMs, group)),
    incidents: (host = "pager") => [...pagers[host].incidents.values()].map(({ source }) => source).sort(),
  });
}
