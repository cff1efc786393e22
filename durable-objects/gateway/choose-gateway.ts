import { failureOf } from "../../cluster/errors.ts";
import { CostSpace } from "../../core/cost-space/space.ts";
import { hashText } from "../../core/protocol/hash.ts";
import { unreachable } from "../../core/protocol/messages/reply.ts";
import { gatewayName } from "../../core/protocol/names.ts";
import type { Host, Region } from "../../core/protocol/regions.ts";
import { parseCursor } from "../../core/protocol/subscriptions/cursor.ts";
import type { Caller } from "../../runtime/port.ts";

/** For this many levels of the tree, equal subscriptions take the same path. Below, a crowd spreads at random. */
const hashedLevels = 4;
const levelsMax = 16;
const hostsMax = 3;
/** A silent gateway may just be restarting. Wait longer for a cursor's gateway, since no other can resume it. */
const retryFor = { resumingMs: 4000, newMs: 500 } as const;

export interface Candidate {
  name: string;
  /** True for the cursor's gateway, which accepts the socket only if it has anything to resume. */
  resuming: boolean;
}

/** Tries one gateway. Returns the socket, `full`, or undefined if there was no answer. */
export type Connect<Socket> = (candidate: Candidate) => Promise<Socket | "full" | undefined>;

/** Connects a new socket to its cursor's gateway, or else to one on the nearest host that answers. */
export async function chooseGateway<Socket>(
  caller: Caller,
  region: Region,
  parameters: Record<string, string>,
  connect: Connect<Socket>,
): Promise<Socket> {
  const retry = async (candidate: Candidate, forMs: number) => {
    const givesUpAt = caller.now() + forMs;
    for (let pauseMs = 100; ; pauseMs *= 2) {
      const answer = await connect(candidate);
      if (answer !== undefined || caller.now() + pauseMs > givesUpAt) return answer;
      await caller.sleep(pauseMs);
    }
  };
  const cursor = parseCursor(parameters.cursor);
  const resumed = cursor && (await retry({ name: gatewayName(cursor.gateway), resuming: true }, retryFor.resumingMs));
  if (resumed !== undefined && resumed !== "full") return resumed;

  const unreachableHost = resumed === undefined ? cursor?.gateway.host : undefined;
  for (const host of CostSpace.of(caller.geography.seed).hostsNear(region, hostsMax)) {
    for (const name of host === unreachableHost ? [] : gatewaysOn(host, parameters, () => caller.random())) {
      const answer = await retry({ name, resuming: false }, retryFor.newMs);
      if (answer === undefined) break;
      if (answer !== "full") return answer;
    }
  }
  throw failureOf(unreachable);
}

/**
 * A host's gateways form a binary tree, and a socket descends past those that are full. So gateways open as others
 * fill, the lower ones empty as clients leave, and no object has to keep count.
 */
function* gatewaysOn(host: Host, parameters: Record<string, string>, random: () => number): Generator<string> {
  const asked = (parameters.sql ?? parameters.query)?.toLowerCase().replace(/\s/g, "");
  const hash = asked === undefined ? undefined : hashText(asked);
  for (let level = 0, id = 1; level < levelsMax; level++) {
    yield gatewayName({ id, host });
    id = 2 * id + (hash !== undefined && level < hashedLevels ? (hash >>> level) & 1 : Math.floor(2 * random()));
  }
}
