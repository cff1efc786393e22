import { limits } from "../../core/protocol/limits.ts";
import { Listener } from "./listener.ts";
import type { Host } from "./tenant.ts";

type Role = "read" | "queries" | "admin";

/** The costly neighbour's client. It counts which of its subscriptions were admitted, refused or ended. */
export class Visitor {
  readonly host: Host;
  left = false;
  readonly #tokens: Record<Role, string>;
  readonly #listeners: Listener[] = [];
  readonly #answers: string[] = [];
  #slowestRefusalMs = 0;

  constructor(host: Host, tokens: Record<Role, string>) {
    this.host = host;
    this.#tokens = tokens;
  }

  get outcome(): string {
    const admitted = this.#answers.filter((answer) => answer === "subscribed").length;
    const refusals = this.#answers.filter((answer) => answer !== "subscribed");
    const ended = this.#listeners.flatMap((listener) => listener.ended);
    const counted = (codes: string[]) => `${codes.length} ${[...new Set(codes)].join("/")}`;
    return [
      refusals.length > 0 && `${counted(refusals)} in ${Math.ceil(this.#slowestRefusalMs)} ms`,
      ended.length > 0 && `${counted(ended)} later`,
      admitted > ended.length && `${admitted - ended.length} ran`,
    ]
      .filter(Boolean)
      .join(", ");
  }

  /** Subscribes to each in turn. */
  async ask(role: Role, interests: Parameters<Listener["subscribe"]>[0][]): Promise<void> {
    for (const [index, interest] of interests.entries()) {
      if (index % limits.subscriptionsPerSocketMax === 0)
        this.#listeners.push(await Listener.open(this.host.url, this.#tokens[role]));
      const askedAt = performance.now();
      const answer = await this.#listeners.at(-1)!.subscribe(interest);
      this.#answers.push(answer);
      if (answer !== "subscribed")
        this.#slowestRefusalMs = Math.max(this.#slowestRefusalMs, performance.now() - askedAt);
    }
  }

  leave(): void {
    this.left = true;
    for (const listener of this.#listeners) listener.close();
  }
}
