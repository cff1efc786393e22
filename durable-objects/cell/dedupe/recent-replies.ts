import { type IngestVerdicts, Verdict } from "../../../core/protocol/messages/messages.ts";

const repliesMax = 512;
const verdictBytesMax = 1024 * 1024;

/** Most answers accept every row. Those keep only the number of rows. */
type KeptReply = Omit<IngestVerdicts, "verdicts"> & { verdicts: Uint8Array | number };

const bytesIn = ({ verdicts }: KeptReply) => (typeof verdicts === "number" ? 0 : verdicts.length);

/**
 * A leaf's last answers, for a router that asks again because one was lost. Identities alone would keep the count
 * right; this also keeps the sender's counts true, and late readings from reaching subscribers twice. They cannot be
 * made again, so they are not in the isolate's `Cache`, where another stream's traffic could push them out.
 */
export class RecentReplies {
  /** Oldest first. */
  readonly #replies = new Map<string, KeptReply>();
  #verdictBytes = 0;

  get(callId: string): IngestVerdicts | undefined {
    const reply = this.#replies.get(callId);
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
    const reply = { ...judged, verdicts: accepted === verdicts.length ? accepted : verdicts };
    this.#replies.set(callId, reply);
    this.#verdictBytes += bytesIn(reply);
    for (const [oldId, old] of this.#replies) {
      if (this.#replies.size <= repliesMax && this.#verdictBytes <= verdictBytesMax) break;
      this.#replies.delete(oldId);
      this.#verdictBytes -= bytesIn(old);
    }
  }
}
