import { succeeds } from "../../cluster/errors.ts";
import { askRendezvous } from "../../cluster/failure-detection/failover-client.ts";
import { type AlertRequest, deleteAlert, inspectAlert, putAlert } from "../../control/alerts/alerts.ts";
import { forgetGroup, type GivenGroup, muteAlert } from "../../control/alerts/groups.ts";
import { readAlertHistory, testAlert } from "../../control/alerts/notifications.ts";
import { previewAlert } from "../../control/alerts/preview/preview.ts";
import type { RuleRequest } from "../../control/alerts/rules.ts";
import { deleteReadings } from "../../control/archive/deletion.ts";
import { type ReadRequest, readReadings } from "../../control/archive/readings.ts";
import type { Choice, Range } from "../../control/archive/selection.ts";
import { askSql } from "../../control/archive/sql/ask.ts";
import { listAttributes, postAttributes } from "../../control/attributes/attributes.ts";
import { deleteQuery, inspectQuery, putQuery } from "../../control/queries/queries.ts";
import { latestResult, requireQuery, resultHistory } from "../../control/queries/results/results.ts";
import { reportCells } from "../../control/reports/cells.ts";
import { explainQuery } from "../../control/reports/explain.ts";
import { readState, type StateRequest } from "../../control/state/state.ts";
import { abandonCell } from "../../control/streams/abandon.ts";
import { deleteStream } from "../../control/streams/deletion.ts";
import { putStream } from "../../control/streams/settings-change.ts";
import { forgetSource, listSources } from "../../control/streams/sources.ts";
import {
  describeStream,
  ensureStream,
  findStreamForWrite,
  requireStream,
  sealStream,
} from "../../control/streams/streams.ts";
import { KeyringCopy } from "../../control/tokens/keyring-copy.ts";
import { listTokens } from "../../control/tokens/list.ts";
import { ensureKeyring, issueToken, revokeToken, type TokenRequest } from "../../control/tokens/tokens.ts";
import type { Segment } from "../../core/protocol/data/archive.ts";
import { limits } from "../../core/protocol/limits.ts";
import { cronEveryMs } from "../../core/protocol/messages/watchdog.ts";
import type { Backfill } from "../../core/protocol/metadata/directory.ts";
import type { SettingsChange } from "../../core/protocol/metadata/settings.ts";
import type { Credential } from "../../core/protocol/metadata/tokens.ts";
import { hostIn } from "../../core/protocol/names.ts";
import type { Region } from "../../core/protocol/regions.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import type { CheckedCredential } from "../../durable-objects/gateway/auth/socket-auth.ts";
import { type Candidate, chooseGateway } from "../../durable-objects/gateway/choose-gateway.ts";
import { runCron } from "../../durable-objects/watchdog/cron.ts";
import type { IngestOutcome } from "../../ingest/ingest-request.ts";
import { Router } from "../../ingest/router.ts";
import type { Caller, Events } from "../../runtime/port.ts";
import type { Cluster } from "./cluster.ts";
import { SimulatedSocket } from "./socket.ts";

const region = "enam";
/** A socket's events run at the depth of the Worker's call that opened the socket. */
const socketDepth = 2;
const fromSocket = () => ({ depth: socketDepth, respond: () => {} });
const encoder = new TextEncoder();

/** One Worker isolate, with its own caches, on a simulated cluster. Its methods do what the HTTP routes do. */
export class SimulatedWorker {
  readonly #cluster: Cluster;
  readonly #caller: Caller;
  readonly #router = new Router({ findStreamForWrite, ensureStream });
  readonly #keyring = new KeyringCopy();

  constructor(cluster: Cluster, at: Region = region) {
    this.#cluster = cluster;
    this.#caller = cluster.worker(at);
  }

  putStream = (name: string, change: SettingsChange) => putStream(this.#caller, name, change, region);
  deleteStream = (name: string) => deleteStream(this.#caller, name);
  describe = async (name: string) => describeStream(this.#caller, await requireStream(this.#caller, name));
  directory = (name: string) => requireStream(this.#caller, name);
  cells = async (name: string) => reportCells(this.#caller, await this.directory(name));
  sources = async (name: string) =>
    (await listSources(this.#caller, await this.directory(name), { after: null, limit: 1000, wanted: () => true }))
      .sources;
  abandon = async (name: string, cell: string, dryRun = false) =>
    abandonCell(this.#caller, await this.directory(name), cell, dryRun);
  forgetSource = async (name: string, id: string) => forgetSource(this.#caller, await this.directory(name), id);
  seal = (name: string, through: number) => sealStream(this.#caller, name, through);
  putQuery = (name: string, sql: string, from: Region = region, backfill?: Backfill) =>
    putQuery(this.#caller, name, sql, from, backfill);
  explain = async (name: string) => explainQuery(this.#caller, await requireQuery(this.#caller, name));
  query = (name: string) => inspectQuery(this.#caller, name);
  deleteQuery = (name: string) => deleteQuery(this.#caller, name);
  putAlert = (name: string, request: AlertRequest) =>
    putAlert(this.#caller, name, request, { region, newSecret: "whsec_AAAA" });
  alert = async (name: string) => (await inspectAlert(this.#caller, name)).status;
  muteAlert = (name: string, forMs: number, group?: GivenGroup) => muteAlert(this.#caller, name, forMs, group);
  forgetGroup = (name: string, group: GivenGroup) => forgetGroup(this.#caller, name, group);
  previewAlert = (request: RuleRequest, range: Range = {}) => previewAlert(this.#caller, "preview", request, range);
  alertHistory = (name: string, limit = 100, after: number | null = null) =>
    readAlertHistory(this.#caller, name, { limit, after });
  testAlert = (name: string) => testAlert(this.#caller, name);
  deleteAlert = (name: string) => deleteAlert(this.#caller, name);

  tokenPage = (limit: number, after?: string) => listTokens(this.#caller, { limit, after });
  tokens = async () => (await this.tokenPage(limits.tokensPerPageMax)).tokens;
  revokeToken = (id: string) => revokeToken(this.#caller, this.#keyring, id);
  /** Runs the cron trigger on its schedule, until the returned function is called. It is off unless a test asks. */
  startCron(): () => void {
    const { scheduler } = this.#cluster;
    let cancel: () => void;
    const schedule = () => {
      cancel = scheduler.after(cronEveryMs - (scheduler.now % cronEveryMs), () => {
        schedule();
        void succeeds(() => runCron(this.#caller, scheduler.now));
      });
    };
    schedule();
    return () => cancel();
  }

  /** Returns the credential in place of a token, since only the HTTP layer signs and verifies tokens. */
  async issueToken(request: Partial<TokenRequest>): Promise<Credential> {
    await ensureKeyring(this.#caller, this.#keyring, () => "simulated");
    return (await issueToken(this.#caller, this.#keyring, { write: [], read: [], queries: [], ...request })).credential;
  }

  /** Throws unless the token is in force. Returns the parameter with which `connect` opens a socket for it. */
  async admit(credential: Credential): Promise<{ admission: string }> {
    await this.#keyring.check(this.#caller, credential);
    return {
      admission: JSON.stringify({
        pass: credential,
        ageMs: this.#caller.now() - this.#keyring.readAt,
      } satisfies CheckedCredential),
    };
  }

  send(stream: string, readings: readonly object[], idempotencyKey?: string, named?: Region): Promise<IngestOutcome> {
    const body = encoder.encode(JSON.stringify(readings));
    return this.#router.submit(named ? this.#cluster.worker(named) : this.#caller, {
      stream,
      body,
      options: {},
      idempotencyKey,
      region: { named, nearest: region },
    });
  }

  async latest(query: string, closedOnly = false): Promise<Result | null> {
    return JSON.parse((await latestResult(this.#caller, query, closedOnly)) ?? "null");
  }

  async results(query: string): Promise<Result[]> {
    const results: Result[] = [];
    const range = { from: Number.NEGATIVE_INFINITY, to: Number.POSITIVE_INFINITY, limit: 1000 };
    let after: string | null = null;
    do {
      const page = await resultHistory(this.#caller, query, { ...range, after });
      results.push(...page.results.map((json) => JSON.parse(json)));
      after = page.next;
    } while (after !== null);
    return results;
  }

  /** Every page of a stream's readings. It is complete if each page is. */
  async readings(stream: string, request: ReadRequest & { limit?: number } = {}) {
    const all = { readings: [] as Record<string, unknown>[], complete: true };
    let after: string | undefined;
    do {
      const page = await readReadings(this.#caller, stream, { ...request, after });
      all.readings.push(...page.readings);
      all.complete &&= page.complete;
      after = page.next ?? undefined;
    } while (after !== undefined);
    return all;
  }

  async deleteReadings(stream: string, choice: Choice): Promise<number> {
    return (await deleteReadings(this.#caller, stream, choice)).deleted;
  }

  setAttributes(stream: string, table: readonly object[], from?: number) {
    const body = encoder.encode(JSON.stringify(table));
    return postAttributes(this.#caller, stream, { body, options: {}, from, region });
  }

  attributes = async (stream: string, at?: number) =>
    (await listAttributes(this.#caller, await this.directory(stream), { at, limit: 1000 })).attributes;

  /** Every page of a stream's state. */
  async state(stream: string, request: Partial<StateRequest> = {}, credential?: Credential) {
    const sources: Record<string, unknown>[] = [];
    let after: string | undefined;
    do {
      const page = await readState(this.#caller, stream, { limit: 1000, ...request, after }, credential);
      sources.push(...page.sources);
      after = page.next ?? undefined;
    } while (after !== undefined);
    return sources;
  }

  /** The results of SQL with a WINDOW, asked once. */
  async ask(sql: string): Promise<Result[]> {
    const answer = await askSql(this.#caller, { sql });
    return "results" in answer ? answer.results.map((json) => JSON.parse(json)) : [];
  }

  /** The files that a stream's index lists. */
  async files(stream: string): Promise<Segment[]> {
    const request = { after: null, limit: 10_000 };
    return (await askRendezvous(this.#caller, await this.directory(stream), "listFiles", request)).segments;
  }

  /** Opens a socket. If `gateway` is given it is tried first, as if the gateways ranked above it were full. */
  connect({ gateway, ...parameters }: Record<string, string> = {}): SimulatedSocket {
    const cluster = this.#cluster;
    const socket = new SimulatedSocket(
      `socket-${cluster.random.between(0, 2 ** 48)}`,
      (parameters.region ?? region) as Region,
    );
    let first = gateway;
    const tryGateway = ({ name, resuming }: Candidate) =>
      new Promise<true | "full" | undefined>((settle) => {
        const object = cluster.object("gateway", resuming ? name : (first ?? name));
        if (!resuming) first = undefined;
        const open = (role: Events) => {
          if (!socket.open) return true;
          if (!role.admits!(resuming)) return "full";
          object.accept(socket);
          object.event((roleHost) => roleHost.handle(() => role.socketOpened!(socket, parameters)), fromSocket());
          return true;
        };
        // A socket that was accepted and then lost in a restart is closed. It is not offered to another gateway.
        const respond = (reply: unknown) =>
          settle(socket.gateway || reply === true ? true : reply === "full" ? reply : undefined);
        if (cluster.unreachable.has(hostIn(object.name)!))
          return void cluster.scheduler.after(1000, () => settle(undefined));
        cluster.scheduler.after(1, () =>
          object.event((roleHost) => roleHost.handle(open), { depth: socketDepth, respond }),
        );
      });
    chooseGateway(this.#caller, socket.region, parameters, tryGateway).catch(() => socket.close(1006));
    return socket;
  }

  sendFrame(socket: SimulatedSocket, frame: object): void {
    this.#toGateway(socket, (role) => role.socketMessage?.(socket, JSON.stringify(frame)));
  }

  disconnect(socket: SimulatedSocket): void {
    this.#toGateway(socket, (role) => {
      socket.close(1000);
      return role.socketClosed?.(socket.id);
    });
  }

  #toGateway(socket: SimulatedSocket, event: (role: Events) => unknown): void {
    this.#cluster.scheduler.after(1, () => {
      if (socket.open && socket.gateway)
        this.#cluster.object("gateway", socket.gateway.name).event((roleHost) => roleHost.handle(event), fromSocket());
      else if (socket.open) this.#toGateway(socket, event);
    });
  }
}
