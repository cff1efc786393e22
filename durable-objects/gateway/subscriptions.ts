import type { Interest } from "../../core/protocol/frames.ts";
import { digest } from "../../core/protocol/hash.ts";
import type { DeliveryItem } from "../../core/protocol/messages.ts";
import { under } from "../kit/keys.ts";
import type { Records } from "../kit/records.ts";
import type { Port } from "../port.ts";
import { type Channel, channelKey } from "./watches.ts";

const prefix = "subscription/";

export interface Subscription {
  socketId: string;
  id: string;
  interest: Interest;
  /** Null until the interest has been looked up. */
  channel: Channel | null;
  /** The SQL behind the interest, when it was looked up. */
  sql: string;
  /** Results up to this sequence are older than the one that followed `subscribed`. */
  after: number;
  /** Until `subscribed` is sent, results wait here, and the subscription is not stored. */
  held: DeliveryItem[] | null;
}

const keyOf = ({ socketId, id }: Subscription) => `${prefix}${socketId}/${digest(id)}`;

/** The subscriptions of a gateway's open sockets, by socket and by channel. */
export class Subscriptions {
  readonly #records: Records;
  readonly #bySocket = new Map<string, Map<string, Subscription>>();
  readonly #byChannel = new Map<string, Set<Subscription>>();

  /** A restart closes sockets without a word, so those that are gone are dropped here. */
  constructor(port: Port, records: Records) {
    this.#records = records;
    for (const key of records.walk(under(prefix))) {
      const subscription = records.get<Subscription>(key)!;
      if (port.socket(subscription.socketId)) this.add(subscription);
      else records.delete(key);
    }
  }

  ofSocket(socketId: string): ReadonlyMap<string, Subscription> {
    return this.#bySocket.get(socketId) ?? new Map();
  }

  on(channel: Channel): Subscription[] {
    return [...(this.#byChannel.get(channelKey(channel)) ?? [])];
  }

  has(subscription: Subscription): boolean {
    return this.ofSocket(subscription.socketId).get(subscription.id) === subscription;
  }

  add(subscription: Subscription): void {
    const { socketId, id, channel } = subscription;
    this.#bySocket.set(socketId, (this.#bySocket.get(socketId) ?? new Map()).set(id, subscription));
    if (!channel) return;
    const key = channelKey(channel);
    this.#byChannel.set(key, (this.#byChannel.get(key) ?? new Set()).add(subscription));
  }

  /** Does nothing to one that has ended meanwhile. */
  update(subscription: Subscription, change: Partial<Subscription>): void {
    if (!this.has(subscription)) return;
    this.#unlist(subscription);
    this.add(Object.assign(subscription, change));
    if (!subscription.held) this.#records.put(keyOf(subscription), subscription);
  }

  remove(subscription: Subscription): void {
    if (!this.has(subscription)) return;
    this.#unlist(subscription);
    this.#records.delete(keyOf(subscription));
  }

  #unlist(subscription: Subscription): void {
    const { socketId, id, channel } = subscription;
    const ofSocket = this.#bySocket.get(socketId)!;
    ofSocket.delete(id);
    if (ofSocket.size === 0) this.#bySocket.delete(socketId);
    if (!channel) return;
    const onChannel = this.#byChannel.get(channelKey(channel))!;
    onChannel.delete(subscription);
    if (onChannel.size === 0) this.#byChannel.delete(channelKey(channel));
  }
}
