import { type IngestVerdicts, Verdict } from "../../../core/protocol/messages/messages.ts";

const answersMax = 512;
const verdictBytesMax = 1024 * 1024;

/** Most answers accept every row. Those keep only the number of rows. */
type Answer = Omit<IngestVerdicts, "verdicts"> & { verdicts: Uint8Array | number };

const bytesIn = ({ verdicts }: Answer) => (typeof verdicts === "number" ? 0 : verdicts.length);

/**
 * A leaf's last answers, for a router that asks again because one was lost. Identities alone would keep the count
 * right; this also keeps the sender's counts true, and late readings from reaching subscribers twice. They cannot be
 * made again, so they are not in the isolate's `Cache`, where another stream's traffic could push them out.
 */
export class RecentReplies {
  /** Oldest first. */
  readonly #answers = new Map<string, Answer>();
  #verdictBytes = 0;

  get(callId: string): IngestVerdicts | undefined {
    const answer = this.#answers.get(callId);
    if (!answer) return undefined;
    const { verdicts } = answer;
    return {
      ...answer,
      verdicts: typeof verdicts === "number" ? new Uint8Array(verdicts).fill(Verdict.accepted) : verdicts,
    };
  }

  /** For a call that has no answer here. */
  add(callId: string, admission: IngestVerdicts): void {
    const { verdicts } = admission;
    let accepted = 0;
    while (accepted < verdicts.length && verdicts[accepted] === Verdict.accepted) accepted++;
    const answer = { ...admission, verdicts: accepted === verdicts.length ? accepted : verdicts };
    this.#answers.set(callId, answer);
    this.#verdictBytes += bytesIn(answer);
    for (const [oldId, old] of this.#answers) {
      if (this.#answers.size <= answersMax && this.#verdictBytes <= verdictBytesMax) break;
      this.#answers.delete(oldId);
      this.#verdictBytes -= bytesIn(old);
    }
  }
}
