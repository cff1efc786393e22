import { parseCursor } from "../../core/protocol/cursor.ts";
import { hashText } from "../../core/protocol/hash.ts";
import { unreachable } from "../../core/protocol/messages.ts";
import { gatewayName } from "../../core/protocol/names.ts";
import type { Host, Region } from "../../core/protocol/regions.ts";
import { failureOf } from "../control/failure.ts";
import { nearestHost } from "../kit/placer.ts";
import type { Caller } from "../port.ts";

/** The levels at which like subscriptions take the same way. Below them chance decides, so that a crowd spreads out. */
const likeLevels = 4;
const levelsMax = 16;
const resumeAttempts = 5;

export interface Door {
  name: string;
  /** The gateway is the cursor's, and is asked to take the socket only if it has anything to resume. */
  resuming: boolean;
}

/**
 * The gateways that a new socket should try, until one takes it. A region's gateways form a binary tree, and a socket
 * goes down past those that are full. So they open as they fill, the lower ones empty as clients leave, and no object
 * has to keep count.
 */
function* doorsFor(host: Host, parameters: Record<string, string>, random: () => number): Generator<Door> {
  const cursor = parseCursor(parameters.cursor);
  if (cursor) yield { name: gatewayName(cursor.gateway), resuming: true };
  const asked = (parameters.sql ?? parameters.query)?.toLowerCase().replace(/\s/g, "");
  const likeness = asked === undefined ? undefined : hashText(asked);
  for (let level = 0, id = 1; level < levelsMax; level++) {
    yield { name: gatewayName({ id, host }), resuming: false };
    id = 2 * id + (likeness !== undefined && level < likeLevels ? (likeness >>> level) & 1 : Math.floor(2 * random()));
  }
}

/** What came of knocking: the socket, `full`, or undefined if there was no answer. */
export type Knock<Socket> = (door: Door) => Promise<Socket | "full" | undefined>;

/** A cursor's gateway may only be restarting, and no other can resume it, so it is given a few seconds. */
export async function enter<Socket>(
  caller: Caller,
  region: Region,
  parameters: Record<string, string>,
  knock: Knock<Socket>,
): Promise<Socket> {
  for (const door of doorsFor(nearestHost(caller, region), parameters, () => caller.random())) {
    let answer = await knock(door);
    for (let attempt = 1; door.resuming && answer === undefined && attempt < resumeAttempts; attempt++) {
      await caller.sleep(100 * 2 ** attempt);
      answer = await knock(door);
    }
    if (answer !== undefined && answer !== "full") return answer;
  }
  throw failureOf(unreachable);
}
