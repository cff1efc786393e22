import { startMatching, stopMatching } from "../../core/matching/partitions.ts";
import { readingsTopic } from "../../core/protocol/delivery.ts";
import type { Directory } from "../../core/protocol/directory.ts";
import { limits } from "../../core/protocol/limits.ts";
import { gone, unreachable } from "../../core/protocol/messages.ts";
import { hostIn } from "../../core/protocol/names.ts";
import { changeDirectory, flush, installing, removing } from "../control/directories.ts";
import { Failure, failureOf } from "../control/failure.ts";
import { firstCrew, stopRetiring } from "../control/matchers.ts";
import { under } from "../kit/keys.ts";
import { survey } from "../kit/placer.ts";
import type { Records } from "../kit/records.ts";
import type { Port } from "../port.ts";
import { requireQueryAllowance } from "./allowances.ts";
import type { Target } from "./targets.ts";

const prefix = "watch/";

/** `unsure` is stored before the directory is touched, so that a watch is released however its change ended. */
type WatchState = "unsure" | "established";

export interface Channel {
  incarnation: string;
  topic: string;
}

const channelKey = ({ incarnation, topic }: Channel) => `${incarnation}/${topic}`;

/** This gateway's entries in streams' directories, which make leaves and rendezvous send to it. */
export class Watches {
  readonly #port: Port;
  readonly #records: Records;
  /** The last change queued for each channel. Changes run in turn, so a release cannot undo a later subscribe. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(port: Port, records: Records) {
    this.#port = port;
    this.#records = records;
  }

  all(): Channel[] {
    return this.#records.keys(under(prefix)).map((key) => {
      const [, incarnation, topic] = key.split("/") as [string, string, string];
      return { incarnation, topic };
    });
  }

  anyOn(incarnation: string): boolean {
    return this.#records.first(under(`${prefix}${incarnation}/`)) !== undefined;
  }

  /** Returns once everything that happens on the target from then on will be sent here. */
  establish({ directory, topic, adHoc }: Pick<Target, "directory" | "topic" | "adHoc">): Promise<void> {
    const channel = { incarnation: directory.incarnation, topic };
    return this.#inTurn(channel, async () => {
      if (this.#state(channel) === "established") return;
      this.#set(channel, "unsure");
      if (adHoc) await flush(this.#port, directory);
      const host = hostIn(this.#port.name)!;
      const space = topic === readingsTopic ? await survey(this.#port, host) : undefined;
      // Always a new version, even if the watch is there: that fences a release which is still on its way.
      const changed = await changeDirectory(this.#port, directory.incarnation, (current) => {
        if (!adHoc && !offers(current, topic))
          throw new Failure(503, "unavailable", "The query is being changed or deleted. Subscribe again.");
        if (adHoc) requireQueryAllowance(current, adHoc);
        const watches = [...this.#others(current, topic), { gateway: this.#port.name, topic }];
        if (watches.length > limits.watchesPerStreamMax) {
          throw new Failure(409, "too_many", `Stream ${current.stream} has as many subscribers as it can serve.`);
        }
        const matching = space ? startMatching(current.matching, firstCrew(space, current, host)) : current.matching;
        return { ...(adHoc && installing(current, adHoc)), watches, matching };
      });
      if (!changed) throw failureOf(gone);
      this.#set(channel, "established");
    });
  }

  /** `wanted` is asked when the turn comes. An ad-hoc query, or the matchers, go with the last watch. */
  release(channel: Channel, wanted: () => boolean): Promise<void> {
    return this.#inTurn(channel, async () => {
      if (wanted()) return;
      this.#set(channel, "unsure");
      // Always a new version here too, which fences an attempt to establish it.
      const directory = await changeDirectory(this.#port, channel.incarnation, (current) => {
        const watches = this.#others(current, channel.topic);
        const unwatched = (id: string) => !watches.some(({ topic }) => topic === id);
        const matching = unwatched(readingsTopic) ? stopMatching(current.matching) : current.matching;
        return { ...removing(current, ({ id, operator }) => operator === null && unwatched(id)), watches, matching };
      });
      if (directory && !(await stopRetiring(this.#port, directory))) throw failureOf(unreachable);
      this.#records.delete(prefix + channelKey(channel));
    });
  }

  #others({ watches }: Directory, topic: string): Directory["watches"] {
    return watches.filter((watch) => watch.topic !== topic || watch.gateway !== this.#port.name);
  }

  #state(channel: Channel): WatchState | undefined {
    return this.#records.get<WatchState>(prefix + channelKey(channel));
  }

  #set(channel: Channel, state: WatchState): void {
    this.#records.put(prefix + channelKey(channel), state);
  }

  #inTurn(channel: Channel, change: () => Promise<void>): Promise<void> {
    const key = channelKey(channel);
    const turn: Promise<void> = (this.#turns.get(key) ?? Promise.resolve()).then(change, change).finally(() => {
      if (this.#turns.get(key) === turn) this.#turns.delete(key);
    });
    this.#turns.set(key, turn);
    return turn;
  }
}

export function offers(directory: Directory, topic: string): boolean {
  return topic === readingsTopic || directory.queries.some(({ id }) => id === topic);
}
