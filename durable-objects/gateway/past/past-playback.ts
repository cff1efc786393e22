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
import { readingPages, windowPages } from "./scan-pages.ts";

const pagesOf = { readings: readingPages, history: historyPages, windows: windowPages } as const;
/** A scan knows the leaves as they were when it began, so one that has run or waited this long is begun again. */
const readerMsMax = 60_000;
const tooIntricate = "The stream or query changed too much while its past was being sent. Give a later from.";

/** A subscription's way through the past. It can be dropped at any time, and made again from the last position. */
interface Reader {
  pages: AsyncGenerator<Page>;
  openedAt: number;
  /** The readings that its scan has read, and that the record does not count yet. */
  scanned: number;
  page?: Page | undefined;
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
  /** By the id of their record, the readers that wait for an ack. */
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
    const { port, auth } = this.#state;
    const { id } = subscription.past!;
    let reader = this.#paused.get(id);
    this.#paused.delete(id);
    this.#playing.add(subscription);
    try {
      for (let socket = this.#socketWithRoom(subscription); socket; socket = this.#socketWithRoom(subscription)) {
        if (reader?.page) this.#send(socket, subscription, reader, reader.page);
        else {
          if (!reader || port.now() > reader.openedAt + readerMsMax) reader = this.#open(socket, subscription);
          if (!(await this.#read(subscription, reader))) return await this.#finish(subscription);
          await auth.overdue();
        }
      }
      if (reader && this.#state.subscriptions.has(subscription)) this.#paused.set(id, reader, weightOf(reader.page));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.#state.fail(subscription, error, error.status >= 429 ? "suspend" : "end");
    } finally {
      this.#playing.delete(subscription);
    }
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
      charge: (readings) => (reader.scanned += readings),
    });
    const reader: Reader = { pages, openedAt: port.now(), scanned: 0, sent: 0 };
    return reader;
  }

  /** Reads the next page, and records it before any of it is sent. False if there is none. */
  async #read(subscription: Subscription, reader: Reader): Promise<boolean> {
    const { port, pasts, subscriptions, views, auth } = this.#state;
    const key = `${auth.tokenOf(subscription.socketId)}/${views.get(subscription.view!)!.incarnation}`;
    const next = await this.#queue.run(key, async () => subscriptions.has(subscription) && reader.pages.next());
    if (!next || next.done || !subscriptions.has(subscription)) return false;
    const { id } = subscription.past!;
    const past = withPage(pasts.get(id)!, next.value);
    const bytes = pasts.put(id, { ...past, readAt: Math.ceil(port.now()), scanned: past.scanned + reader.scanned });
    if (bytes > limits.pastRecordBytesMax) throw tooExpensive(tooIntricate);
    Object.assign(reader, { page: next.value, sent: 0, scanned: 0 });
    return true;
  }

  /** Sends the rest of the page, until the socket is full. */
  #send(socket: Socket, subscription: Subscription, reader: Reader, page: Page): void {
    const { rendering, playback, subscriptions, views } = this.#state;
    const position = subscription.past!;
    for (const frame of rendering.frames(views.get(subscription.view!)!, page.items, reader.sent, page.matches)) {
      reader.sent = frame.offset ?? page.count;
      if (reader.sent > 0) position.after = page.positionOf(reader.sent - 1);
      playback.tell(socket, subscription, frame);
      if (frame.offset !== null && !hasRoom(socket)) return subscriptions.save(subscription);
    }
    reader.page = undefined;
    subscriptions.save(subscription);
  }

  async #finish(subscription: Subscription): Promise<void> {
    const { port, playback, subscriptions } = this.#state;
    const socket = subscriptions.has(subscription) && port.socket(subscription.socketId);
    if (!socket) return;
    subscription.past!.after = null;
    subscriptions.save(subscription);
    playback.tell(socket, subscription, { type: "live", body: "" });
    await this.#skipped.catchUp(socket.id);
  }

  #socketWithRoom(subscription: Subscription): Socket | undefined {
    const socket = this.#state.subscriptions.has(subscription) && this.#state.port.socket(subscription.socketId);
    return socket && hasRoom(socket) ? socket : undefined;
  }
}

/** Allows as much again for what the scan holds. */
function weightOf(page: Page | undefined): number {
  const sizeOf = (item: Page["items"][0]) => ("batch" in item ? item.batch.length : "json" in item ? item.json.length : 0);
  return 2 * (page?.items ?? []).reduce((bytes, item) => bytes + sizeOf(item), 512 * 1024);
}
