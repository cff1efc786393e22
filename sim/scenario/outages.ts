import { cellName, hostIn, incarnationOf } from "../../core/protocol/names.ts";
import { cellOf, leavesOf } from "../../core/tree/tree.ts";
import { chosenDirectory } from "../checkers/registers.ts";
import type { Message } from "../platform/message.ts";
import type { ScenarioContext } from "./context.ts";

/** Messages that show some work to be half done. */
const midway: ((message: Message) => boolean)[] = [
  ({ envelope }) => envelope.method === "take",
  ({ envelope }) => envelope.method === "recognise",
  ({ envelope, from }) => envelope.method === "fold" && from === "rendezvous",
];

/**
 * Makes one outage of a kind that chance seldom does. It strikes when a handover, a settling or a rebuild is under way,
 * and may then also take the objects that have taken over, before the first are back.
 */
export async function aimedOutage(context: ScenarioContext): Promise<void> {
  const { cluster, random } = context;
  await context.pause((context.endMs - context.now) / 2);
  const message = await nextMessage(context, random.pick(midway));
  if (!message) return;
  const directoryNow = () => chosenDirectory(cluster, incarnationOf(message.name))!;
  const before = directoryNow();
  // Calls within a host still get through, so the callee is cut off too. That keeps the work from finishing.
  const cut = [hostIn(random.pick([message.fromName, message.name]))!, message.name];
  cluster.note("fault: aimed outage");
  for (const name of cut) cluster.unreachable.add(name);
  await cluster.scheduler.sleep(random.between(8000, 20_000));
  if (random.chance(0.6)) {
    // Only the successors are cut off, since a second host could take the directory's majority with it.
    const { incarnation, tree, rendezvous } = directoryNow();
    const leaves = leavesOf(tree).filter(({ id }) => !cellOf(before.tree, id));
    cut.push(...leaves.map((leaf) => cellName(incarnation, leaf)));
    if (rendezvous !== before.rendezvous && random.chance(0.5)) cut.push(rendezvous);
    for (const name of cut) cluster.unreachable.add(name);
    await cluster.scheduler.sleep(random.between(8000, 20_000));
  }
  while (cut.length > 0) {
    cluster.unreachable.delete(cut.splice(random.between(0, cut.length - 1), 1)[0]!);
    await context.pause(2000);
  }
}

/** Resolves as such a message is sent, or with undefined if the traffic ends first. */
function nextMessage(context: ScenarioContext, wanted: (message: Message) => boolean): Promise<Message | undefined> {
  return new Promise((resolve) => {
    context.cluster.taps.push((message) => wanted(message) && message.from !== "worker" && resolve(message));
    context.cluster.scheduler.after(Math.max(0, context.endMs - context.now), () => resolve(undefined));
  });
}
