import { Failure, tooExpensive } from "../../../cluster/errors.ts";
import { limits } from "../../../core/protocol/limits.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import type { Socket } from "../../../runtime/port.ts";
import { hasRoom } from "../delivery/flow-control.ts";
import type { SkippedResults } from "../delivery/skipped-results.ts";
import type { GatewayState } from "../gateway-state.ts";
import { isInPast, type Subscription } from "../subscriptions/subscriptions.ts";
import { historyPages } from "./history-pages.ts";
import { type Page, rewound, withPage } from "./past.ts";
import { ReadQueue } from "./read-queue.ts";
import { readingPages } from "./reading-pages.ts";
import { windowPages } from "./window-pages.ts";

const pagesOf = { readings: readingPages, history: historyPages, windows: windowPages } as const;
const pagesPerTurn = 16;
const readerBytes = 4096;
const tooIntricate = "The stream or query changed too much while its past was being sent. Give a later from.";

/** A subscription's way through the past. It can be dropped at any time, and made again from the last position. */
interface Reader {
  pages: AsyncGenerator<Page>;
  openedAt: number;
  heldBytes: number;
  /** The readings scanned so far. */
  scanned: number;
  /** The page that is being sent. Null once there are no more. */
  page?: Page | null | undefined;
  /** How many of the page's readings or results have been sent. */
  sent: number;
}

/**
 * Sends subscriptions with `from` the stored past, and then `live`. A page is read only when the socket has room.
 * Meanwhile the subscription keeps its place in the log, from which `Playback` goes on afterwards.
 */
export class PastPlayback {
  readonly #state: GatewayState;
  readonly #skipped: SkippedResults;
  readonly #queue = new ReadQueue();
  readonly #playing = new Set<Subscription>();
  /** By the id of their record, the readers that wait for an ack or a turn. */
  readonly #paused = new Cache<Reader>();

  constructor(state: GatewayState, skipped: SkippedResults) {
    this.#state = state;
    this.#skipped = skipped;
  }

  /** Sends a socket all that it is owed, as far as it has room. The past goes on in the background. */
  catchUp(socketId: string): Promise<void> {
    const { subscriptions, port } = this.#state;
    const caughtUp = this.#skipped.catchUp(socketId);
    for (const subscription of subscriptions.ofSocket(socketId).values())
      if (isInPast(subscription) && !this.#playing.has(subscription)) port.background(this.#play(subscription));
    return caughtUp;
  }

  async #play(subscription: Subscription): Promise<void> {
    const { auth, views } = this.#state;
    const key = `${auth.tokenOf(subscription.socketId)}/${views.get(subscription.view!)!.incarnation}`;
    this.#playing.add(subscription);
    try {
      while (this.#socketWithRoom(subscription)) await this.#queue.run(key, () => this.#takeTurn(subscription));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.#state.fail(subscription, error, error.status >= 429 ? "suspend" : "end");
    }
    this.#playing.delete(subscription);
    if (!isInPast(subscription)) await this.#skipped.catchUp(subscription.socketId);
  }

  async #takeTurn(subscription: Subscription): Promise<void> {
    const { port, auth, playback, subscriptions } = this.#state;
    const position = subscription.past!;
    let reader = this.#paused.get(position.id);
    this.#paused.delete(position.id);
    for (let pages = 0; pages < pagesPerTurn; ) {
      await auth.overdue();
      const socket = this.#socketWithRoom(subscription);
      if (!socket) break;
      if (reader?.page === null) {
        position.after = null;
        subscriptions.save(subscription);
        return playback.tell(socket, subscription, { type: "live", body: "" });
      }
      if (reader?.page) {
        this.#send(socket, subscription, reader, reader.page);
        pages++;
      } else {
        // A scan must begin again before the index can forget a leaf that has retired meanwhile.
        if (!reader || port.now() > reader.openedAt + port.tunables.graceMs / 2)
          reader = this.#open(socket, subscription);
        await this.#read(subscription, reader);
      }
    }
    if (reader && subscriptions.has(subscription)) this.#paused.set(position.id, reader, reader.heldBytes);
  }

  #open(socket: Socket, subscription: Subscription): Reader {
    const { port, pasts, views, auth } = this.#state;
    const [id, after] = [subscription.past!.id, subscription.past!.after!];
    // The record may have the whole of a page that was only partly sent.
    const past = rewound(pasts.get(id)!, after);
    pasts.put(id, past);
    const pages = pagesOf[past.kind]({
      caller: port,
      view: views.get(subscription.view!)!,
      credential: auth.credentialOf(socket),
      past,
      after,
    });
    return { pages, openedAt: port.now(), sent: 0, heldBytes: readerBytes, scanned: past.scanned };
  }

  /** Reads the next page, and records it before any of it is sent. */
  async #read(subscription: Subscription, reader: Reader): Promise<void> {
    const { port, pasts, subscriptions } = this.#state;
    const { done, value: page } = await reader.pages.next();
    if (done) reader.page = null;
    if (done || !subscriptions.has(subscription)) return;
    const { id } = subscription.past!;
    const past = withPage(pasts.get(id)!, page);
    // The latest stretch is not yet charged: if this reader is evicted, the next has to scan that again.
    const scanned = page.scanned ?? reader.scanned;
    const charged = scanned > reader.scanned ? reader.scanned : past.scanned;
    const bytes = pasts.put(id, { ...past, readAt: Math.ceil(port.now()), scanned: charged });
    if (bytes > limits.pastRecordBytesMax) throw tooExpensive(tooIntricate);
    Object.assign(reader, { page, sent: 0, scanned, heldBytes: page.heldBytes + readerBytes });
  }

  /** Sends the rest of the page, until the socket is full. */
  #send(socket: Socket, subscription: Subscription, reader: Reader, page: Page): void {
    const { rendering, playback, subscriptions, views } = this.#state;
    const position = subscription.past!;
    let isPaused = false;
    for (const frame of rendering.frames(views.get(subscription.view!)!, page.items, reader.sent, page.matches)) {
      reader.sent = frame.offset ?? page.count;
      if (reader.sent > 0) position.after = page.positionOf(reader.sent - 1);
      playback.tell(socket, subscription, frame);
      isPaused = frame.offset !== null && !hasRoom(socket);
      if (isPaused) break;
    }
    if (!isPaused) reader.page = undefined;
    subscriptions.save(subscription);
  }

  /** Undefined too once the subscription has ended, or has been sent all of the past. */
  #socketWithRoom(subscription: Subscription): Socket | undefined {
    const { subscriptions, port } = this.#state;
    const socket = subscriptions.has(subscription) && isInPast(subscription) && port.socket(subscription.socketId);
    return socket && hasRoom(socket) ? socket : undefined;
  }
}
