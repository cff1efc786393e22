import type { TreeWatch } from "../checkers/tree-watch.ts";
import type { Cluster } from "../platform/cluster.ts";
import type { Message, Tampering } from "../platform/message.ts";

/** Aims faults at handover messages, which are too rare for random faults to hit often. */
export function sabotageHandovers(cluster: Cluster, watch: TreeWatch, probability: number, untilMs: number): void {
  const { random, scheduler } = cluster;
  const cutUntil = new Map<string, number>();
  const restartSoon = (role: Message["role"], name: string) =>
    role !== "multicast" && scheduler.after(random.between(0, 25), () => cluster.object(role, name).restart());

  cluster.tamper = (message): Tampering => {
    message.step = watch.stepOf(message);
    if (scheduler.now >= untilMs) return undefined;
    if (scheduler.now < (cutUntil.get(message.name) ?? 0)) return "request";
    if (message.step === undefined || !random.chance(probability)) return undefined;
    cluster.note(`fault in ${message.step}`);
    const trouble = random.pick([
      "request",
      "reply",
      "delay",
      "caller restarts",
      "callee restarts",
      "callee is cut off",
    ]);
    if (trouble === "request" || trouble === "reply") return trouble;
    if (trouble === "delay") return { delayMs: random.between(1000, 30_000) };
    if (trouble === "caller restarts") restartSoon("cell", message.fromName);
    else if (trouble === "callee restarts") restartSoon(message.role, message.name);
    else cutUntil.set(message.name, scheduler.now + random.between(1000, 20_000));
    // What a caller sent just before it restarted may arrive long after.
    return random.chance(0.5) ? { delayMs: random.between(0, 5000) } : undefined;
  };
}
