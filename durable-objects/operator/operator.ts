import type { CatalogEntry } from "../../core/protocol/directory.ts";
import { done, gone, type Handlers, type HistoryRange, type RequestOf } from "../../core/protocol/messages.ts";
import { catalogName } from "../../core/protocol/names.ts";
import { Records } from "../kit/records.ts";
import { askRegister } from "../kit/register/client.ts";
import type { Port } from "../port.ts";
import { History } from "./history.ts";

const configurationKey = "configuration";

type Configuration = RequestOf<"operator", "configure">;

/** Stands for one named query, through every change of its SQL, and keeps its closed results. */
export class Operator implements Handlers<"operator"> {
  readonly #port: Port;
  readonly #records: Records;
  readonly #history: History;
  /** Undefined while blank. */
  #configuration: Configuration | undefined;

  constructor(port: Port) {
    this.#port = port;
    this.#records = new Records(port.store);
    this.#history = new History(this.#records);
    this.#configuration = this.#records.get(configurationKey);
  }

  async configure(configuration: Configuration) {
    if (!this.#configuration) {
      // So that a stray message cannot revive the operator of a deleted query.
      const reply = await askRegister(this.#port, "catalog", catalogName, "read", { key: configuration.query });
      if (!reply.ok) return reply;
      const entry = reply.held?.value as CatalogEntry | null | undefined;
      if (entry?.kind !== "query" || entry.deleted || entry.operator !== this.#port.name) return done;
    }
    if (!this.#configuration || isLater(configuration, this.#configuration)) {
      this.#records.put(configurationKey, configuration);
      this.#configuration = configuration;
      this.alarm();
    }
    return done;
  }

  record({ results }: RequestOf<"operator", "record">) {
    if (!this.#configuration) return gone;
    this.#history.add(results);
    this.alarm();
    return done;
  }

  history(range: HistoryRange) {
    const retentionMs = this.#configuration?.retentionMs ?? 0;
    return { ...done, ...this.#history.page(range, this.#port.now() - retentionMs) };
  }

  async erase() {
    await this.#port.erase();
    return done;
  }

  /** New results push old ones out as they come, so the alarm is only for the last: an idle query wakes once. */
  alarm(): void {
    if (!this.#configuration) return;
    const { retentionMs } = this.#configuration;
    const now = this.#port.now();
    const finished = this.#history.expire(now - retentionMs);
    this.#port.wakeBy(finished ? (this.#history.lastMadeAt ?? Number.POSITIVE_INFINITY) + retentionMs : now);
  }
}

/** A query may move to another stream, whose directory counts its own versions. */
function isLater(left: Configuration, right: Configuration): boolean {
  return (left.queryVersion - right.queryVersion || left.directoryVersion - right.directoryVersion) > 0;
}
