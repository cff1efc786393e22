import { LRUCache } from "lru-cache";
import { type IngestVerdicts, Verdict } from "../../../core/protocol/messages/messages.ts";

const repliesMax = 512;
const verdictBytesMax = 1024 * 1024;

/** Most replies accept every row. For those, only the number of rows is kept. */
type KeptReply = Omit<IngestVerdicts, "verdicts"> & { verdicts: Uint8Array | number };

/**
 * A leaf's latest replies, for a router that retries after losing one. Identities alone would keep the aggregates
 * right. This also keeps the sender's counts right, and stops late readings from reaching subscribers twice. Replies
 * cannot be recomputed, so they are not in the shared `Cache`, where another stream's traffic could evict them.
 */
export class RecentReplies {
  readonly #replies = new LRUCache<string, KeptReply>({
    max: repliesMax,
    // Each reply counts one byte more than its verdicts, since a size may not be zero.
    maxSize: verdictBytesMax + repliesMax,
    sizeCalculation: ({ verdicts }) => 1 + (typeof verdicts === "number" ? 0 : verdicts.length),
  });

  get(callId: string): IngestVerdicts | undefined {
    const reply = this.#replies.peek(callId);
    if (!reply) return undefined;
    const { verdicts } = reply;
    return {
      ...reply,
      verdicts: typeof verdicts === "number" ? new Uint8Array(verdicts).fill(Verdict.accepted) : verdicts,
    };
  }

  add(callId: string, judged: IngestVerdicts): void {
    const { verdicts } = judged;
    let accepted = 0;
    while (accepted < verdicts.length && verdicts[accepted] === Verdict.accepted) accepted++;
    this.#replies.set(callId, { ...judged, verdicts: accepted === verdicts.length ? accepted : verdicts });
  }
}
