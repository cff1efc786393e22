import { Failure } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { planOf, warningsFor } from "../../../control/queries/plans.ts";
import { seesFields } from "../../../control/tokens/permissions.ts";
import { filterOf } from "../../../core/matching/filter.ts";
import { readingsTopic } from "../../../core/protocol/messages/delivery.ts";
import type { AnswerOf } from "../../../core/protocol/messages/messages.ts";
import type { Credential } from "../../../core/protocol/metadata/tokens.ts";
import { gatewayName } from "../../../core/protocol/names.ts";
import { type Cursor, type PastPosition, parseCursor } from "../../../core/protocol/subscriptions/cursor.ts";
import type { ClientFrame } from "../../../core/protocol/subscriptions/frames.ts";
import { stepsOf } from "../../../core/sql/cost.ts";
import type { Socket } from "../../../runtime/port.ts";
import { requireViewAllowance } from "../auth/token-limits.ts";
import { gapFrame, hasRoom } from "../delivery/flow-control.ts";
import { askLatest, latestItem } from "../delivery/skipped-results.ts";
import { cleanUpMs, type GatewayState } from "../gateway-state.ts";
import { isValidPosition, type Past, rewound } from "../past/past.ts";
import type { PastPlayback } from "../past/past-playback.ts";
import { chargeOpenWindows } from "../past/window-pages.ts";
import { channelOf } from "../upstream/channel.ts";
import { AdHocOperators } from "./ad-hoc-operators.ts";
import type { Subscription } from "./subscriptions.ts";
import { type Target, targetOf } from "./targets.ts";
import type { View, ViewRequest } from "./views.ts";

type Request = ClientFrame & { type: "subscribe" };

/** The record with which a subscription that asks with `from` begins. */
function newPast({ from }: Request, view: View, latest: object | null | undefined, scanned: number): Past | undefined {
  if (from === undefined) return undefined;
  const kind = view.topic === readingsTopic ? "readings" : view.query === undefined ? "windows" : "history";
  const { closedThrough } = kind === "windows" ? (latest as AnswerOf<"rendezvous", "latest">) : {};
  return { view: view.id, kind, from, closedThrough, stretches: [], readAt: 0, scanned };
}

/** Handles a `subscribe` frame. Once it has sent `subscribed`, everything that the stream accepts is delivered. */
export class SubscribeHandler {
  readonly #state: GatewayState;
  readonly #adHoc: AdHocOperators;
  readonly #past: PastPlayback;

  constructor(state: GatewayState, past: PastPlayback) {
    this.#state = state;
    this.#past = past;
    const { port, views, watches, subscriptions } = state;
    const isLive = (view: View) => subscriptions.on(view.id).size > 0 || watches.isEstablished(view);
    this.#adHoc = new AdHocOperators(
      port,
      (signature) => views.where((view) => view.signature === signature && isLive(view))[0]?.operator,
    );
  }

  async subscribe(socket: Socket, request: Request): Promise<void> {
    const subscription = this.#state.subscriptions.create(socket.id, request.id, this.#state.playback.end);
    try {
      const credential = this.#state.auth.credentialOf(socket);
      const requester = { region: socket.region, credential, wantsPast: request.from !== undefined };
      const target = await targetOf(this.#state.port, request.interest, requester, this.#adHoc);
      await this.#start(subscription, request, target, credential);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.#state.fail(subscription, error);
    }
  }

  async #start(subscription: Subscription, request: Request, target: Target, credential?: Credential): Promise<void> {
    const { port, subscriptions, watches, playback, rendering } = this.#state;
    const { upstream, topic, plan } = target;
    const { incarnation } = channelOf(upstream, topic);
    const scanned = await chargeOpenWindows(port, upstream, credential);
    if (!subscriptions.has(subscription)) return;
    const view = this.#viewFor(request, target, credential);
    subscriptions.attach(subscription, view.id);
    port.wakeBy(port.now() + cleanUpMs);

    await watches.establish(upstream, topic);
    if (!subscriptions.has(subscription)) return;
    if (plan?.kind === "filter") await this.#state.filtersOn(incarnation).add(view.id, () => filterOf(view.sql, plan));
    const warnings = [...target.warnings, ...(await this.#fieldWarnings(target, credential))];
    // Newer results may arrive before the reply with the latest one, so start from the log's position before asking.
    subscription.behind = playback.end;
    const latest = !plan || plan.kind === "filter" ? undefined : await askLatest(port, target);
    if (latest) subscription.outdated = { stream: incarnation.slice(0, 8), through: latest.sequence };

    const socket = port.socket(subscription.socketId);
    if (!socket) return subscriptions.suspend(subscription);
    if (!subscriptions.has(subscription)) return;
    if (request.ack) socket.meter = { ...socket.meter, acks: true };
    const past = newPast(request, view, latest, scanned);
    // Otherwise the client has had the latest closed result, or will get it in its turn.
    const isFresh = !this.#begin(socket, subscription, request.cursor, past, warnings) && !past;
    if (latest?.json && (latest.open || isFresh)) {
      const item = latestItem({ incarnation, topic }, latest.sequence, latest.json, port.now());
      if (isFresh && hasRoom(socket))
        for (const frame of rendering.frames(view, [item])) playback.tell(socket, subscription, frame);
      else if (subscription.skipped.length === 0) subscriptions.setSkipped(subscription, [item]);
    }
    await this.#past.catchUp(socket.id);
  }

  /** Finds or opens the view. A full gateway accepts only subscriptions that resume, up to twice its limits. */
  #viewFor(
    { interest, cursor }: Request,
    { upstream, plan, warnings: _, ...asked }: Target,
    credential?: Credential,
  ): View {
    const { views, fill } = this.#state;
    const wanted: ViewRequest = {
      ...asked,
      ...channelOf(upstream, asked.topic),
      query: "query" in interest ? interest.query : undefined,
      alert: "alert" in interest ? interest.alert : undefined,
      where: interest.where,
      canonical: plan?.kind === "filter" ? plan.canonical : undefined,
      // The token's own fence is not counted against it.
      matchSteps:
        credential && plan?.kind === "filter" && "sql" in interest
          ? stepsOf(planOf(interest.sql).cost.where)
          : undefined,
    };
    const resumes = (views.find(wanted)?.id ?? null) === parseCursor(cursor)?.view;
    if (fill > (resumes ? 2 : 1))
      throw new Failure(429, "overloaded", "This socket's gateway is full. Subscribe on a new socket.");
    // A view of a named query with no `where` is not counted against the token, whose scope already bounds how many
    // there are.
    const startedBy = wanted.query === undefined || wanted.where !== undefined ? credential?.id : undefined;
    if (startedBy !== undefined && !views.find(wanted)) requireViewAllowance(views, { ...wanted, startedBy });
    return views.open({ ...wanted, startedBy });
  }

  async #fieldWarnings({ upstream, plan }: Target, credential: Credential | undefined): Promise<string[]> {
    if (!("directory" in upstream) || !plan || plan.kind === "derived" || !seesFields(credential, plan.from)) return [];
    const { tally } = await askRendezvous(this.#state.port, upstream.directory, "describe", {});
    return warningsFor(plan, upstream.directory, tally);
  }

  /** Sends `subscribed`. True if the subscription goes on from the cursor. */
  #begin(
    socket: Socket,
    subscription: Subscription,
    text: string | undefined,
    past: Past | undefined,
    warnings: string[],
  ): boolean {
    const { playback, subscriptions } = this.#state;
    const cursor = parseCursor(text);
    const fault = text === undefined ? undefined : this.#whyNotResumable(cursor, subscription.view!, past);
    const resumed = cursor !== undefined && fault === undefined;
    if (resumed) Object.assign(subscription, { behind: cursor.place, outdated: cursor.outdated });
    if (cursor) subscription.doubted = resumed ? cursor.doubted : Math.max(cursor.doubted, cursor.newest);
    if (past) subscription.past = this.#positionIn(past, cursor?.past, resumed);
    subscription.begun = true;
    subscriptions.save(subscription);
    // A client that loses this socket before it reads the gap must be told again, so this first cursor cannot be
    // resumed.
    const standing = fault === undefined ? subscription : { ...subscription, behind: { position: 0, offset: 0 } };
    playback.tell(socket, standing, { type: "subscribed", body: `"warnings":${JSON.stringify(warnings)}` });
    if (fault !== undefined) playback.tell(socket, subscription, gapFrame(fault));
    return resumed;
  }

  /** Where a subscription with `from` goes on. Even after a gap, it is sent nothing again that its cursor has passed. */
  #positionIn(fresh: Past, given: PastPosition | undefined, resumed: boolean): PastPosition {
    const { pasts } = this.#state;
    if (resumed && given!.after === null) {
      pasts.hold(given!.id);
      return given!;
    }
    const after = given && (given.after === null || isValidPosition(fresh.kind, given.after)) ? given.after : "";
    // The record is copied, since the socket that it belongs to may still seem open and be sent more.
    return { id: pasts.create(resumed ? rewound(pasts.get(given!.id)!, after!) : fresh), after };
  }

  /** Why a cursor cannot be resumed, if it cannot. */
  #whyNotResumable(cursor: Cursor | undefined, view: string, past: Past | undefined): string | undefined {
    if (!cursor) return "That is not a cursor.";
    if (gatewayName(cursor.gateway) !== this.#state.port.name) {
      return "The cursor has lapsed, or its gateway is out of reach. To resume, a cursor must be in the URL too.";
    }
    const fits = past
      ? cursor.past &&
        this.#state.pasts.get(cursor.past.id)?.view === view &&
        isValidPosition(past.kind, cursor.past.after ?? "")
      : !cursor.past;
    if (cursor.view !== view || !fits) return "The cursor has lapsed, or is that of another subscription.";
    return this.#state.log.holds(view, cursor.place.position)
      ? undefined
      : "What followed the cursor is no longer kept.";
  }
}
