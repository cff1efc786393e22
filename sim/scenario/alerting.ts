import type { AlertChange } from "../../core/protocol/metadata/alerts.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { earliestMs } from "../../core/protocol/time.ts";
import type { Row } from "../../core/sql/plan/plan.ts";
import { checkAlertStory } from "../checkers/alert-story.ts";
import { receiveWebhooks } from "../checkers/webhook-receiver.ts";
import type { ScenarioContext } from "./context.ts";

const name = "odd";
const holds = ({ n }: Row) => (n as number) % 2 === 1;

/** Creates an alert on a query over queries, receives its webhooks unreliably, and checks them. */
export class Alerting {
  readonly changes: () => AlertChange[];
  readonly #context: ScenarioContext;
  readonly #forMs: number;
  readonly #missing: "keep" | "resolve";
  /** The alert was made between these times. */
  #made = { from: 0, to: 0 };

  constructor(context: ScenarioContext) {
    const { cluster, random } = context;
    this.#context = context;
    this.#forMs = random.pick([0, 0, 10_000]);
    this.#missing = random.pick(["keep", "resolve"]);
    this.changes = receiveWebhooks(cluster, () => !context.over);
  }

  async put(query: string): Promise<void> {
    const rule = { when: "n % 2 = 1", for: `${this.#forMs}ms`, missing: this.#missing };
    const from = this.#context.now;
    await this.#context.worker.putAlert(name, { query, ...rule, webhook: "http://receiver.test/" });
    this.#made = { from, to: this.#context.now };
  }

  delete(): Promise<unknown> {
    return this.#context.worker.deleteAlert(name);
  }

  /** `history` has the last revisions of the query's results. */
  check(history: Result[]): void {
    const { from, to } = this.#context.settings.clock === "wall" ? this.#made : { from: earliestMs, to: earliestMs };
    const judged = this.#forMs === 0 ? history.filter(({ end }) => Date.parse(end) > to) : [];
    const trueRows = judged.flatMap(({ rows }) => rows.filter(holds));
    checkAlertStory(this.changes(), { key: "site", holds, from, trueRows });
  }
}
