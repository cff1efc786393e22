import type { Handlers, RequestOf } from "../../core/protocol/messages/messages.ts";
import { done } from "../../core/protocol/messages/reply.ts";
import { OneAtATime } from "../../runtime/one-at-a-time.ts";
import type { Port } from "../../runtime/port.ts";
import { Records } from "../../runtime/storage/records.ts";
import { type Position, Sweep } from "./sweep.ts";
import { alertLists, otherLists } from "./targets.ts";

const positionsKey = "positions";
const probedKey = "probed";
/** However often `/health` is asked, it costs no more than a row in this long. */
const probeEveryMs = 5 * 60_000;

/** Where each sweep goes on. Null if it has ended. */
type Positions = Record<"alerts" | "others", Position | null>;

/**
 * Calls the objects that nobody else may call, since any call makes an object restore an alarm that it has lost. It has
 * no alarm of its own: the cron trigger drives it. It also tries a write for `/health`.
 */
export class Watchdog implements Handlers<"watchdog"> {
  static readonly usagePrecision = "coarse";
  readonly #port: Port;
  readonly #records: Records;
  readonly #sweeping = new OneAtATime();

  constructor(port: Port) {
    this.#port = port;
    this.#records = new Records(port.store);
  }

  async sweep({ hourly }: RequestOf<"watchdog", "sweep">) {
    if (!this.#sweeping.busy) await this.#sweeping.run(() => this.#sweep(hourly));
    return done;
  }

  probe({ force }: RequestOf<"watchdog", "probe">) {
    const now = this.#port.now();
    if (force || now >= (this.#records.get<number>(probedKey) ?? 0) + probeEveryMs) this.#records.put(probedKey, now);
    return done;
  }

  async #sweep(hourly: boolean): Promise<void> {
    const before = this.#records.get<Positions>(positionsKey) ?? { alerts: null, others: null };
    const after: Positions = {
      alerts: await new Sweep(this.#port, alertLists).run(before.alerts),
      others: hourly || before.others ? await new Sweep(this.#port, otherLists).run(before.others) : null,
    };
    if (JSON.stringify(after) !== JSON.stringify(before)) this.#records.put(positionsKey, after);
  }
}
