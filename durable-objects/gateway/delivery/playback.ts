import type { Item } from "../../../core/protocol/messages/delivery.ts";
import { hostIn, idOf } from "../../../core/protocol/names.ts";
import type { Cursor, LogPosition } from "../../../core/protocol/subscriptions/cursor.ts";
import { Cache } from "../../../runtime/cache/cache.ts";
import { weigh } from "../../../runtime/cache/weight.ts";
import type { Port, Socket } from "../../../runtime/port.ts";
import type { Pasts } from "../past/pasts.ts";
import { withoutPast } from "../past/without-past.ts";
import { isInPast, type Subscription, type Subscriptions } from "../subscriptions/subscriptions.ts";
import type { View, Views } from "../subscriptions/views.ts";
import { type Frame, gapFrame, hasRoom, send } from "./flow-control.ts";
import { definitionOf, type Frames, type Matches, type Rendered, type Rendering } from "./rendering.ts";
import type { RepeatFilter } from "./repeat-filter.ts";
import type { Entry, ReplayLog } from "./replay-log.ts";

/** How much of the log one socket replays before other events get a turn. Each entry adds `bytesPerEntry`. */
const slice = { bytes: 1024 * 1024, bytesPerEntry: 4096 } as const;
/** The frames of a larger entry are not cached. */
const cachedEntryBytesMax = 64 * 1024;
const possibleRepeats =
  "Messages from before the reconnection came late. They were left out, since they may have been sent already.";

interface Parts {
  log: ReplayLog;
  views: Views;
  subscriptions: Subscriptions;
  pasts: Pasts;
  repeats: RepeatFilter;
  rendering: Rendering;
}

/**
 * Sends subscriptions their frames. One that keeps up gets each entry as it is logged. One that is slow, or has
 * resumed, is just a position in the log, and catches up at its own pace. So it costs no memory and delays no other.
 */
export class Playback {
  readonly #port: Port;
  readonly #parts: Parts;
  readonly #gateway: Cursor["gateway"];
  readonly #catchingUp = new Set<string>();
  /** After a restart, a view's clients all catch up on the same entries. */
  readonly #frameCache = new Cache<Frames>();

  constructor(port: Port, parts: Parts) {
    this.#port = port;
    this.#parts = parts;
    this.#gateway = { id: idOf(port.name), host: hostIn(port.name)! };
  }

  get end(): LogPosition {
    return { position: this.#parts.log.next, offset: 0 };
  }

  /** Sends an entry that has just been logged. Returns how many subscriptions were caught up and so could take it. */
  publish(view: View, { position, items }: Entry, matches: Matches | undefined): number {
    let frames: Frames | undefined;
    let ready = 0;
    for (const subscription of this.#parts.subscriptions.on(view.id)) {
      const socket = subscription.behind ? undefined : this.#socketOf(subscription);
      if (!socket) continue;
      ready++;
      frames ??= this.#parts.rendering.frames(view, items, 0, matches);
      const own = this.#ownFrames(subscription, view, items, 0) ?? frames;
      subscription.behind = this.#play(socket, subscription, own, { position, offset: 0 });
      if (subscription.behind) this.#parts.subscriptions.save(subscription);
    }
    return ready;
  }

  /** Open results are not logged: a subscription that cannot take them now gets the newest when it can. */
  publishOpen(view: View, items: Item[]): void {
    let frames: Frames | undefined;
    for (const subscription of this.#parts.subscriptions.on(view.id)) {
      const socket = subscription.behind ? undefined : this.#socketOf(subscription);
      if (!socket || !hasRoom(socket)) this.#parts.subscriptions.setSkipped(subscription, items);
      else {
        frames ??= this.#parts.rendering.frames(view, items);
        this.#playOpen(socket, subscription, this.#ownFrames(subscription, view, items, 0) ?? frames);
      }
    }
  }

  /** Logs and sends a gap, so that a view's subscriptions get it in order among their frames. */
  interrupt(view: View, reason: string): void {
    const gap: Item = { type: "gap", origin: "", settled: 0, sequence: 0, topic: view.topic, reason };
    this.publish(view, this.#parts.log.append([view.id], [gap]), undefined);
  }

  /** Sends a frame that is not in the log, with the subscription's current cursor. */
  tell(socket: Socket, subscription: Subscription, frame: Frame): void {
    this.#send(socket, subscription, frame, subscription.behind ?? this.end);
  }

  /** Replays the log to the socket's lagging subscriptions, one entry each in turn, while the socket has room. */
  async catchUp(socketId: string): Promise<void> {
    if (this.#catchingUp.has(socketId)) return;
    this.#catchingUp.add(socketId);
    const { subscriptions } = this.#parts;
    const moved = new Set<Subscription>();
    for (let bytes = 0; ; ) {
      const socket = this.#port.socket(socketId);
      const waiting = [...subscriptions.ofSocket(socketId).values()].filter(
        (each) => each.begun && !isInPast(each) && (each.behind || each.skipped.length > 0),
      );
      if (waiting.length === 0 || !socket || !hasRoom(socket)) break;
      for (const subscription of waiting) {
        if (subscription.behind) moved.add(subscription);
        if (hasRoom(socket) && subscriptions.has(subscription))
          bytes += this.#step(socket, subscription) + slice.bytesPerEntry;
      }
      if (bytes < slice.bytes) continue;
      bytes = 0;
      await this.#port.sleep(1);
    }
    for (const subscription of moved) subscriptions.save(subscription);
    this.#catchingUp.delete(socketId);
  }

  /** Advances a subscription by one entry, and returns the bytes that it read. */
  #step(socket: Socket, subscription: Subscription): number {
    const { log, views, repeats, rendering } = this.#parts;
    const view = views.get(subscription.view!)!;
    const place = subscription.behind;
    const lost = place && !log.holds(view.id, place.position);
    const entry = place && !lost ? log.seek(view.id, place.position) : undefined;
    if (!entry) {
      subscription.behind = null;
      if (lost) this.tell(socket, subscription, gapFrame("The client fell further behind than messages are kept."));
      if (subscription.skipped.length === 0) return 0;
      const current = subscription.skipped.filter((item) => !repeats.isOvertaken(item));
      this.#playOpen(socket, subscription, rendering.frames(view, this.#withoutPast(subscription, current)));
      return 0;
    }
    const from = { position: entry.position, offset: entry.position === place!.position ? place!.offset : 0 };
    const frames = entry.views.includes(view.id)
      ? (this.#ownFrames(subscription, view, entry.items, from.offset) ?? this.#render(view, entry, from.offset))
      : [];
    subscription.behind = this.#play(socket, subscription, frames, from) ?? { position: entry.position + 1, offset: 0 };
    return entry.bytes;
  }

  /** Sends frames until the socket is full. Returns the position where it stopped, or null if it sent all. */
  #play(socket: Socket, subscription: Subscription, frames: Iterable<Rendered>, from: LogPosition): LogPosition | null {
    let place = from;
    for (const frame of frames) {
      if (!hasRoom(socket)) return place;
      place = frame.offset === null ? { position: from.position + 1, offset: 0 } : { ...from, offset: frame.offset };
      if (!isOutdated(subscription, frame)) this.#send(socket, subscription, frame, place);
    }
    return null;
  }

  #playOpen(socket: Socket, subscription: Subscription, frames: Iterable<Rendered>): void {
    this.#parts.subscriptions.setSkipped(subscription, []);
    for (const frame of frames) if (!isOutdated(subscription, frame)) this.tell(socket, subscription, frame);
  }

  #send(socket: Socket, subscription: Subscription, frame: Frame, place: LogPosition): void {
    const { id, view, outdated, doubted = 0, past } = subscription;
    // A scan can find readings that have yet to reach this gateway's log.
    const newest = Math.max(this.#parts.log.newest, past ? this.#parts.pasts.get(past.id)!.readAt : 0);
    send(socket, id, frame, { gateway: this.#gateway, view: view!, outdated, place, newest, doubted, past });
  }

  *#render(view: View, { position, items, bytes }: Entry, from: number): Generator<Rendered> {
    const key = `${position}/${from}/${view.id}/${definitionOf(view)}`;
    const frames = this.#frameCache.get(key) ?? this.#parts.rendering.frames(view, items, from);
    try {
      yield* frames;
    } finally {
      // Frames are made lazily, so their size is known only now. They also keep the entry in memory.
      if (bytes <= cachedEntryBytesMax)
        this.#frameCache.set(key, frames, weigh(key, null) + 2 * (bytes + frames.characters));
    }
  }

  #withoutPast({ past, view }: Subscription, items: Item[]): Item[] {
    return past ? withoutPast(this.#parts.pasts.get(past.id)!, this.#parts.views.get(view!)!.topic, items) : items;
  }

  /**
   * A subscription's frames, unless they are the same as its view's. They lack what it was sent from the stored past,
   * and have a gap in place of any items that the client may have had from another gateway.
   */
  #ownFrames(subscription: Subscription, view: View, items: Item[], from: number): Iterable<Rendered> | undefined {
    const { doubted, past } = subscription;
    if (!doubted && !past) return undefined;
    const unsent = this.#withoutPast(subscription, items);
    const sure = unsent.filter(
      ({ type, madeAt }) => !doubted || type === "open" || madeAt === undefined || madeAt > doubted,
    );
    if (unsent === items && sure.length === items.length) return undefined;
    const frames = this.#parts.rendering.frames(view, sure, from);
    if (sure.length === unsent.length) return frames;
    return (function* () {
      if (from === 0) yield { ...gapFrame(possibleRepeats), offset: sure.length > 0 ? 0 : null };
      yield* frames;
    })();
  }

  #socketOf(subscription: Subscription): Socket | undefined {
    const socket = this.#port.socket(subscription.socketId);
    if (!socket) this.#parts.subscriptions.suspend(subscription);
    return socket;
  }
}

/** An open result carries the sequence number of the closed result before it, and is newer than that one. */
function isOutdated({ outdated }: Subscription, { item }: Rendered): boolean {
  if (!item || !outdated || !item.origin.startsWith(outdated.stream)) return false;
  return item.type === "open" ? item.sequence < outdated.through : item.sequence <= outdated.through;
}
