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

/** How often the alarm checks on a move, which a restart may have cut short. */
const followUpMs = 5000;

/**
 * The object for one query (through every change of its SQL), join or alert. This class creates the operator and moves
 * it between hosts. `ActiveOperator` does the work.
 */
export class Operator implements Handlers<"operator"> {
  readonly #port: Port;
  readonly #move: Move;
  #revocable: RevocablePort;
  /** Undefined while the store is blank, or while a move has paused the operator. */
  #active: ActiveOperator | undefined;
  #moving = false;

  constructor(port: Port) {
    this.#port = port;
    this.#move = new Move(port);
    this.#revocable = new RevocablePort(port);
    this.#resume();
  }

  configure(work: RequestOf<"operator", "configure">) {
    return this.#serve((active) => active.configure(work), work);
  }

  follow(request: RequestOf<"operator", "follow">) {
    return this.#serve((active) => active.follow(request), request.birth);
  }

  watch(request: RequestOf<"operator", "watch">) {
    return this.#serve((active) => active.watch(request), request.birth);
  }

  record = (request: RequestOf<"operator", "record">) => this.#serve((active) => active.record(request));
  feed = (request: RequestOf<"operator", "feed">) => this.#serve((active) => active.feed(request));
  connect = () => this.#serve((active) => active.connect());
  flush = () => this.#serve((active) => active.flush());
  peek = (request: RequestOf<"operator", "peek">) => this.#serve((active) => active.peek(request));
  recall = (request: RequestOf<"operator", "recall">) => this.#serve((active) => active.recall(request));
  latest = (request: RequestOf<"operator", "latest">) => this.#serve((active) => active.latest(request));
  history = (request: RequestOf<"operator", "history">) => this.#serve((active) => active.history(request));
  status = () => this.#serve((active) => active.status());
  alertStatus = () => this.#serve((active) => active.alertStatus());
  erase = () => this.#serve((active) => active.end());

  bucketBytes(): number {
    return this.#active?.bucketBytes ?? 0;
  }

  inherit(piece: RequestOf<"operator", "inherit">): Reply {
    return this.#active || this.#moving ? gone : this.#move.inherit(piece);
  }

  async alarm(): Promise<void> {
    if (this.#move.undecided) await this.#decide();
    if (this.#moving) this.#port.wakeBy(this.#port.now() + followUpMs);
    if (!this.#revocable.revoked) await unlessRevoked(() => this.#active?.alarm(), undefined);
  }

  async #serve<Answer>(work: (active: ActiveOperator) => Answer, firstWork?: Work): Promise<Awaited<Answer> | Refusal> {
    const decided = this.#move.undecided ? await this.#decide() : done;
    if (!decided.ok) return decided;
    const created = !this.#active && !this.#moving && firstWork ? await this.#create(firstWork) : done;
    if (!created.ok) return created;
    const active = this.#revocable.revoked ? undefined : this.#active;
    if (!active) return this.#moving || this.#move.undecided ? unreachable : gone;
    return active.ending ? gone : unlessRevoked(() => work(active), unreachable);
  }

  /** A stray message must not revive an operator that has moved, nor that of a deleted query or alert. */
  async #create(work: Work): Promise<Reply> {
    const port = this.#port;
    const read = await readOperatorLocation(port, port.name);
    if (!read.ok) return read;
    if (read.location && read.location.operator !== port.name) return gone;
    if (work.kind !== "join" && !("unnamed" in work)) {
      const [volume, key] = work.kind === "alert" ? [alertsName, work.name] : [catalogName, work.query];
      const reply = await askRegister(port, "catalog", volume, "read", { key });
      if (!reply.ok) return reply;
      const entry = reply.held?.value as CatalogEntry | AlertEntry | null | undefined;
      if (!entry || entry.kind === "stream" || entry.deleted || entry.operator !== port.name) return gone;
    }
    if (!this.#active && !this.#moving && !this.#move.undecided) this.#resume(work);
    return done;
  }

  #resume(first?: Work): void {
    if (this.#move.undecided) return;
    this.#revocable = new RevocablePort(this.#port);
    this.#active = ActiveOperator.open(this.#revocable.port, (host) => this.#moveTo(host), first);
  }

  async #decide(): Promise<Reply> {
    const reply = await this.#move.decide();
    if (reply.ok && !this.#active) this.#resumeAfterMove();
    return reply;
  }

  #resumeAfterMove(): void {
    this.#resume();
    this.#port.wakeBy(this.#port.now());
  }

  async #moveTo(host: Host): Promise<void> {
    const revocable = this.#revocable;
    this.#moving = true;
    this.#port.wakeBy(this.#port.now() + followUpMs);
    await unlessRevoked(() => this.#move.copyTo(host, revocable), undefined);
    this.#moving = false;
    if (!revocable.revoked) return;
    this.#active = undefined;
    if (this.#move.undecided) await this.#decide();
    else this.#resumeAfterMove();
  }
}
