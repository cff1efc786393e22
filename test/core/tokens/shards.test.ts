import { expect, test } from "vitest";
import { hasEnded, shardTokensMax, statusOf, withRevoked, withToken } from "../../../core/tokens/shards.ts";
import { Random } from "../../../sim/platform/random.ts";

const tokenAt = (time) => ({ id: time.toString(16).padStart(24, "0"), createdAt: time, expiresAt: null });

test("a status names exactly the revoked tokens, and stays small however many", () => {
  const random = new Random(1);
  const inForce = new Map();
  let shard = null;
  for (let time = 1; time <= 2000; time++) {
    const token = tokenAt(time);
    const added = random.chance(0.65) && withToken(shard, token, shardTokensMax);
    if (added) {
      shard = added.shard;
      inForce.set(shard.tokens[token.id][0], token.id);
    } else if (inForce.size > 0) {
      const serial = random.pick([...inForce.keys()]);
      shard = withRevoked(shard, inForce.get(serial));
      inForce.delete(serial);
    }
    expect(inForce.size).toBeLessThanOrEqual(shardTokensMax);
    if (time % 200 > 0) continue;
    const status = statusOf(shard);
    const serials = Array.from({ length: shard.nextSerial + 2 }, (_, serial) => serial);
    expect(serials.filter((serial) => !hasEnded(status, serial))).toEqual([...inForce.keys(), ...serials.slice(-2)]);
    expect(status.runs.split(",").length).toBeLessThanOrEqual(2 * (inForce.size + 1));
  }
});
