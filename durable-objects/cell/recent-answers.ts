import type { Admission } from "../../core/protocol/messages.ts";

const answersMax = 512;

/**
 * A leaf's last answers, for a router that asks again because one was lost. Identities alone would keep the count
 * right; this also keeps the sender's counts true, and late readings from reaching subscribers twice.
 */
export class RecentAnswers {
  readonly #answers = new Map<string, Admission>();

  get(callId: string): Admission | undefined {
    return this.#answers.get(callId);
  }

  add(callId: string, answer: Admission): void {
    this.#answers.set(callId, answer);
    if (this.#answers.size > answersMax) this.#answers.delete(this.#answers.keys().next().value!);
  }
}
