import { amendDirectory, type DirectoryHolder, refreshDirectory } from "../../../cluster/directory/editor.ts";
import { cellName, hostIn } from "../../../core/protocol/names.ts";
import { never } from "../../../core/protocol/time.ts";
import { cellOf, rootId } from "../../../core/tree/tree.ts";
import { fanOut } from "../../../runtime/calls.ts";
import { type Port, promptDeadlineMs } from "../../../runtime/port.ts";
import { longOutage, type PumpWork, shortOutage } from "../../../runtime/pump.ts";

/**
 * After a takeover, keeps calling the objects that may not know of it: it asks the leaves that have not reported to
 * ship, and erases the former rendezvous and replicas. This brings in a region's readings soon after the region is
 * back.
 */
export function takeoverRecovery(port: Port, holder: DirectoryHolder, unreportedLeaves: () => number[]): PumpWork {
  const pending = () => holder.directory.succession.former.length + unreportedLeaves().length > 0;
  let nextAt = 0;
  // Returns false until every leaf has reported, even if all answered, so that the pump pauses between calls.
  const send = async () => {
    const { directory } = holder;
    const { incarnation, tree, succession } = directory;
    const leaves = unreportedLeaves().map((id) => cellOf(tree, id)!);
    const names = leaves.map((leaf) => cellName(incarnation, leaf));
    const [recalled, erasures] = await Promise.all([
      Promise.all(names.map((name) => port.call("cell", name, "recall", { directory }, promptDeadlineMs))),
      fanOut(succession.former, async (name) =>
        (await port.call("rendezvous", name, "erase", {}, promptDeadlineMs)).ok ? [name] : [],
      ),
    ]);
    const erased = new Set(erasures.flat());
    for (const name of succession.former) if (!erased.has(name)) holder.placer.markFailed(hostIn(name)!);
    if (erased.size > 0) {
      await amendDirectory(port, holder, (current) => {
        const former = current.succession.former.filter((name) => !erased.has(name));
        return former.length === current.succession.former.length
          ? current
          : { ...current, version: current.version + 1, succession: { ...current.succession, former } };
      });
    } else if (recalled.some((reply, index) => !reply.ok || leaves[index]!.deposed)) {
      // A leaf may have retired, been deposed, rejoined or been abandoned.
      await refreshDirectory(port, holder);
    }
    const tookOverAt = tree.events.findLast(({ type, cell }) => type === "failover" || cell === rootId)?.time ?? 0;
    nextAt = pending() && port.now() > tookOverAt + shortOutage.forMs ? port.now() + longOutage.pauseMsMax : 0;
    return !pending();
  };
  return { dueAt: () => (pending() ? nextAt : never), send };
}
