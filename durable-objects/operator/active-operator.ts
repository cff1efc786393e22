import { recheckGateways } from "../../cluster/directory/client.ts";
import { succeeds } from "../../cluster/errors.ts";
import { locationRegister } from "../../cluster/registers/client.ts";
import type { MethodOf, ReplyOf, RequestOf } from "../../core/protocol/messages/messages.ts";
import type { Work } from "../../core/protocol/messages/operators.ts";
import { done, gone, unreachable } from "../../core/protocol/messages/reply.ts";
import { subjectOf } from "../../core/protocol/metadata/alerts.ts";
import { hostIn, incarnationOf, operatorName } from "../../core/protocol/names.ts";
import type { Host } from "../../core/protocol/regions.ts";
import { never } from "../../core/protocol/time.ts";
import type { Port } from "../../runtime/port.ts";
import { Alert } from "./alert/alert.ts";
import { hopsMax, Output } from "./delivery/output.ts";
import { DerivedQuery } from "./derived/derived-query.ts";
import { charactersIn } from "./derived/window-rows.ts";
import { fitToStorage } from "./history/storage-limit.ts";
import { beginStreamQuery, peekStreamQuery, recordStreamResults } from "./history/stream-query.ts";
import type { InputNeeds } from "./inputs/operator-inputs.ts";
import { Upstream } from "./inputs/upstream.ts";
import { type OperatorState, OperatorStore } from "./operator-state.ts";
import { OperatorPlacement } from "./placement/placement.ts";

const retryMs = 5000;

type Request<Method extends MethodOf<"operator">> = RequestOf<"operator", Method>;

/** An operator at work on one host. Its store is all that an heir needs, whenever it is between two awaits. */
export class ActiveOperator {
  work: Work;
  readonly #port: Port;
  readonly #dossier: OperatorStore;
  readonly #state: OperatorState;
  readonly #output: Output;
  readonly #upstream: Upstream;
  readonly #siting: OperatorPlacement;
  readonly #give: (host: Host) => Promise<void>;
  /** An alert's operator is never anything else. */
  readonly #alert: Alert | undefined;
  #maker: DerivedQuery | undefined;
  #moving = false;

  /** Undefined if the store is blank and there is no `first` work. The caller then has it handle an event at once. */
  static open(port: Port, give: (host: Host) => Promise<void>, first?: Work): ActiveOperator | undefined {
    const work = OperatorStore.workIn(port);
    if (!work && !first) return undefined;
    const tenure = new ActiveOperator(port, give, work ?? first!);
    if (!work) tenure.#begin(first!);
    return tenure;
  }

  private constructor(port: Port, give: (host: Host) => Promise<void>, work: Work) {
    const dossier = new OperatorStore(port);
    const { records, state } = dossier;
    this.work = work;
    this.#port = port;
    this.#dossier = dossier;
    this.#give = give;
    this.#state = state;
    this.#output = new Output(port, records, state.output, this);
    this.#upstream = new Upstream(port, state.upstream, this);
    this.#siting = new OperatorPlacement(port, state.siting);
    this.#maker = this.#newMaker();
    this.#alert = work.kind === "alert" ? new Alert(port, records, work, this.#output) : undefined;
  }

  get ending(): boolean {
    return this.#state.ending;
  }

  get moved(): boolean {
    const { name } = this.#port;
    return name !== operatorName(incarnationOf(name), hostIn(name)!);
  }

  get wish(): InputNeeds {
    const { demand, readers } = this.#output;
    if (this.ending) return { demand: null, awaits: null };
    return (this.#alert ?? this.#maker)?.wish ?? { demand, awaits: readers.awaited === never ? null : readers.awaited };
  }

  configure(work: Request<"configure">) {
    const known = this.work as Request<"configure">;
    if (work.version > known.version) this.#begin(work);
    else if (work.kind === "keep" && known.kind === "keep" && work.version === known.version) {
      if (work.directoryVersion > known.directoryVersion) {
        // What the rendezvous said of when to ask again went by the old settings.
        this.#upstream.replace(work);
        this.#setWork(work);
      }
    }
    this.#after(hopsMax);
    return { ...done, highest: this.#state.editions.highest, gateways: this.#output.watchers.gateways };
  }

  record(recording: Request<"record">) {
    recordStreamResults(this.#output, this.work, recording);
    this.noteTraffic(recording.from, charactersIn(recording.results));
    this.#after(0);
    return done;
  }

  feed(feeding: Request<"feed">) {
    const heard = this.#upstream.inputs.noteProgress(feeding);
    if (!heard || heard.era === "past") return { ...done, wanted: heard !== undefined };
    if (heard.era === "new") this.#maker?.rewind(heard.input);
    this.#maker?.take(heard.input, fitToStorage(feeding.sheets, this.#port.store.bytes));
    this.#alert?.take(feeding);
    this.noteTraffic(hostIn(feeding.from)!, charactersIn(feeding.sheets));
    this.#after(feeding.hops);
    return { ...done, wanted: true };
  }

  follow(following: Request<"follow">) {
    const reply = this.#output.readers.follow(following);
    this.#after(hopsMax);
    return reply;
  }

  watch(watching: Request<"watch">) {
    const reply = this.#output.watchers.change(watching, this.#port.now());
    this.#after(hopsMax);
    return reply;
  }

  async connect() {
    const upstream = this.#upstream;
    const connected = await upstream.pump.runUntil(() => upstream.connected);
    this.#after(0);
    return connected ? { ...done, next: upstream.inputs.current.map(({ operator }) => operator) } : unreachable;
  }

  async flush() {
    const { readers } = this.#output;
    // Each turn's results are sent before the next turn, which lets other events in.
    for (let behind = true; behind; ) {
      this.#after(0);
      behind = this.#maker?.behind ?? false;
      if (!(await readers.flush())) return unreachable;
    }
    return { ...done, next: readers.names };
  }

  peek({ start, depthLeft }: Request<"peek">): Promise<ReplyOf<"operator", "peek">> {
    return this.work.kind === "keep"
      ? peekStreamQuery(this.#port, this.work, start)
      : this.#maker!.peek(start, depthLeft);
  }

  async latest({ closedOnly }: Request<"latest">) {
    const result = await this.#maker?.latest(closedOnly);
    return { ...done, json: result?.json ?? null, open: result?.revision === 0, sequence: this.#output.sequence };
  }

  history(range: Request<"history">) {
    const { history, retentionMs } = this.#output;
    return { ...done, ...history.page(range, this.#port.now() - retentionMs) };
  }

  status() {
    const inputs = this.#upstream.inputs.current.map(({ operator, standing }) => ({
      operator,
      through: standing?.through ?? null,
    }));
    return {
      ...done,
      name: this.#port.name,
      version: this.work.kind === "join" ? null : this.work.version,
      stopped: this.#maker?.stopped,
      readers: this.#output.readers.names.length,
      inputs,
      warnings: this.#output.history.warnings(this.#port.now() - this.#output.retentionMs),
      ...this.#siting.status,
    };
  }

  alertStatus() {
    return this.#alert ? { ...done, ...this.#alert.status } : gone;
  }

  /** Done once that is stored. If an input does not answer, the alarm goes on with it. */
  async end() {
    this.#retire();
    this.save();
    await this.#finish();
    return done;
  }

  async alarm(): Promise<void> {
    if (this.ending) return this.#finish();
    const port = this.#port;
    const { pump } = this.#upstream;
    this.#output.readers.expire();
    const chores = [
      pump.ready && pump.run(),
      (this.#maker?.openResults.dueAt ?? never) <= port.now() && this.#maker!.openResults.fetchMissing(),
      this.#siting.due && !this.#moving && this.#review(),
    ];
    this.#alert?.wake();
    for (const chore of chores) if (chore) port.background(chore.then(() => this.runDue()));
    this.#after(0);
  }

  noteTraffic(host: Host, characters: number): void {
    this.#siting.noteTraffic(host, characters);
  }

  save(): void {
    this.#dossier.save();
  }

  /** Does what is due downstream, stores it, and sets the alarm for the rest. */
  runDue(): void {
    const port = this.#port;
    const { pump } = this.#upstream;
    const times = this.ending ? [] : [(this.#alert ?? this.#maker)?.advance() ?? never, this.#output.pump()];
    if (!this.ending && this.#unneeded) this.#retire();
    this.save();
    const urgent = this.ending || pump.ready || (this.#siting.due && !this.#moving);
    port.wakeBy(urgent ? port.now() : Math.min(pump.checkAt(never), ...times));
  }

  get #unneeded(): boolean {
    return (this.work.kind === "join" || "unnamed" in this.work) && this.#output.demand === null;
  }

  #after(hops: number): void {
    this.#output.hops = hops;
    this.runDue();
  }

  #begin(work: Work): void {
    this.#maker?.finishRevisions();
    this.#dossier.clearFor(work);
    this.#output.resetForNewSql();
    if (!judgesTheSame(this.work, work)) this.#upstream.replace(work);
    this.#setWork(work);
    this.#maker = this.#newMaker();
    if (work.kind === "alert") this.#alert!.redefine(work);
  }

  #setWork(work: Work): void {
    this.work = work;
    this.#dossier.saveWork(work);
    if (work.kind === "keep") beginStreamQuery(this.#output, work);
    this.save();
    this.#port.wakeBy(work.kind === "keep" ? never : this.#port.now());
  }

  #newMaker(): DerivedQuery | undefined {
    if (!("inputs" in this.work) || this.ending) return undefined;
    const parts = { inputs: this.#upstream.inputs, output: this.#output };
    return new DerivedQuery(this.#port, this.#dossier.records, this.work, this.#state, parts);
  }

  async #review(): Promise<void> {
    this.#moving = true;
    const host = await this.#siting.review(this.#output.historyCharacters);
    this.save();
    if (host && !this.ending) await this.#give(host);
    this.#moving = false;
  }

  #retire(): void {
    this.#state.ending = true;
    this.#maker = undefined;
    this.#upstream.replace(null);
  }

  async #finish(): Promise<void> {
    const port = this.#port;
    const upstream = this.#upstream;
    port.wakeBy(port.now() + retryMs);
    await recheckGateways(port, this.#output.watchers.gateways, incarnationOf(port.name));
    if (this.#moving || !(await upstream.pump.runUntil(() => upstream.released))) return;
    if (await succeeds(() => locationRegister(port, port.name).update(() => null))) await port.erase();
  }
}

/** Such an alert stays connected through the change, so that it misses no result. */
function judgesTheSame(before: Work, after: Work): boolean {
  const alerts = before !== after && before.kind === "alert" && after.kind === "alert";
  return alerts && subjectOf(before.rule) === subjectOf(after.rule);
}
