import { LRUCache } from "lru-cache";
import { type IngestVerdicts, Verdict } from "../../../core/protocol/messages/messages.ts";

const repliesMax = 512;
const verdictBytesMax = 1024 * 1024;

/** Most answers accept every row. Those keep only the number of rows. */
type KeptReply = Omit<IngestVerdicts, "verdicts"> & { verdicts: Uint8Array | number };

/**
 * A leaf's last answers, for a router that asks again because one was lost. Identities alone would keep the count
 * right; this also keeps the sender's counts true, and late readings from reaching subscribers twice. They cannot be
 * made again, so they are not in the isolate's `Cache`, where another stream's traffic could push them out.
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

  /** For a call that has no answer here. */
  add(callId: string, judged: IngestVerdicts): void {
    const { verdicts } = judged;
    let accepted = 0;
    while (accepted < verdicts.length && verdicts[accepted] === Verdict.accepted) accepted++;
    this.#replies.set(callId, { ...judged, verdicts: accepted === verdicts.length ? accepted : verdicts });
  }
}
