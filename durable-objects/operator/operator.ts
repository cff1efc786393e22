import { readOperatorLocation } from "../../cluster/operators/locator.ts";
import { askRegister } from "../../cluster/registers/requests.ts";
import type { Handlers, RequestOf } from "../../core/protocol/messages/messages.ts";
import type { Work } from "../../core/protocol/messages/operators.ts";
import { done, gone, type Refusal, type Reply, unreachable } from "../../core/protocol/messages/reply.ts";
import type { AlertEntry } from "../../core/protocol/metadata/alerts.ts";
import type { CatalogEntry } from "../../core/protocol/metadata/directory.ts";
import { alertsName, catalogName } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import type { Port } from "../../runtime/port.ts";
import { ActiveOperator } from "./active-operator.ts";
import { Move } from "./placement/move.ts";
import { RevocablePort, unlessRevoked } from "./placement/revocable-port.ts";

/** A restart ends a move, and the alarm then finds what was left undone. */
const followUpMs = 5000;

/**
 * Stands for one query through every change of its SQL, or for one join or alert. This is its birth and its moves; the
 * work is its tenure's.
 */
export class Operator implements Handlers<"operator"> {
  readonly #port: Port;
  readonly #move: Move;
  #lease: RevocablePort;
  /** Undefined while it is blank, or a move has it stand still. */
  #tenure: ActiveOperator | undefined;
  #giving = false;

  constructor(port: Port) {
    this.#port = port;
    this.#move = new Move(port);
    this.#lease = new RevocablePort(port);
    this.#resume();
  }

  configure(work: RequestOf<"operator", "configure">) {
    return this.#serve((tenure) => tenure.configure(work), work);
  }

  follow(request: RequestOf<"operator", "follow">) {
    return this.#serve((tenure) => tenure.follow(request), request.birth);
  }

  watch(request: RequestOf<"operator", "watch">) {
    return this.#serve((tenure) => tenure.watch(request), request.birth);
  }

  record = (request: RequestOf<"operator", "record">) => this.#serve((tenure) => tenure.record(request));
  feed = (request: RequestOf<"operator", "feed">) => this.#serve((tenure) => tenure.feed(request));
  connect = () => this.#serve((tenure) => tenure.connect());
  flush = () => this.#serve((tenure) => tenure.flush());
  peek = (request: RequestOf<"operator", "peek">) => this.#serve((tenure) => tenure.peek(request));
  latest = (request: RequestOf<"operator", "latest">) => this.#serve((tenure) => tenure.latest(request));
  history = (request: RequestOf<"operator", "history">) => this.#serve((tenure) => tenure.history(request));
  status = () => this.#serve((tenure) => tenure.status());
  alertStatus = () => this.#serve((tenure) => tenure.alertStatus());
  erase = () => this.#serve((tenure) => tenure.end());

  inherit(piece: RequestOf<"operator", "inherit">): Reply {
    return this.#tenure || this.#giving ? gone : this.#move.inherit(piece);
  }

  async alarm(): Promise<void> {
    if (this.#move.undecided) await this.#decide();
    if (this.#giving) this.#port.wakeBy(this.#port.now() + followUpMs);
    if (!this.#lease.revoked) await unlessRevoked(() => this.#tenure?.alarm(), undefined);
  }

  async #serve<Answer>(work: (tenure: ActiveOperator) => Answer, birth?: Work): Promise<Awaited<Answer> | Refusal> {
    const decided = this.#move.undecided ? await this.#decide() : done;
    if (!decided.ok) return decided;
    const born = !this.#tenure && !this.#giving && birth ? await this.#bear(birth) : done;
    if (!born.ok) return born;
    const tenure = this.#lease.revoked ? undefined : this.#tenure;
    if (!tenure) return this.#giving || this.#move.undecided ? unreachable : gone;
    return tenure.ending ? gone : unlessRevoked(() => work(tenure), unreachable);
  }

  /** A stray message must not revive an operator that has moved, nor that of a deleted query or alert. */
  async #bear(work: Work): Promise<Reply> {
    const port = this.#port;
    const read = await readOperatorLocation(port, port.name);
    if (!read.ok) return read;
    if (read.seat && read.seat.operator !== port.name) return gone;
    if (work.kind !== "join" && !("unnamed" in work)) {
      const [volume, key] = work.kind === "alert" ? [alertsName, work.name] : [catalogName, work.query];
      const reply = await askRegister(port, "catalog", volume, "read", { key });
      if (!reply.ok) return reply;
      const entry = reply.held?.value as CatalogEntry | AlertEntry | null | undefined;
      if (!entry || entry.kind === "stream" || entry.deleted || entry.operator !== port.name) return gone;
    }
    if (!this.#tenure && !this.#giving && !this.#move.undecided) this.#resume(work);
    return done;
  }

  #resume(first?: Work): void {
    if (this.#move.undecided) return;
    this.#lease = new RevocablePort(this.#port);
    this.#tenure = ActiveOperator.open(this.#lease.port, (host) => this.#give(host), first);
  }

  async #decide(): Promise<Reply> {
    const reply = await this.#move.decide();
    if (!reply.ok || this.#tenure) return reply;
    this.#resume();
    this.#port.wakeBy(this.#port.now());
    return reply;
  }

  async #give(host: Host): Promise<void> {
    const lease = this.#lease;
    this.#giving = true;
    this.#port.wakeBy(this.#port.now() + followUpMs);
    await unlessRevoked(() => this.#move.give(host, lease), undefined);
    this.#giving = false;
    if (!lease.revoked) return;
    this.#tenure = undefined;
    if (this.#move.undecided) await this.#decide();
    else {
      this.#resume();
      this.#port.wakeBy(this.#port.now());
    }
  }
}
