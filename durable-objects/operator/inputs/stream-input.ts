import { changeDirectory, readDirectory } from "../../../cluster/directory/client.ts";
import { succeeds } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import type { Directory } from "../../../core/protocol/metadata/directory.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { never } from "../../../core/protocol/time.ts";
import type { Port } from "../../../runtime/port.ts";
import type { InputContext, InputNeeds } from "./operator-inputs.ts";

/** A busy query's result comes unasked within this of being due. */
const slackMs = 1000;
const pauseMsMax = 30_000;

type Feed = Directory["feeds"][string];

export interface StreamInputState {
  /** The incarnation of the stream that it reads, if any. */
  stream: string | null;
  /** What each stream's directory says of this operator, if anything; `unsure` from before a change until after it. */
  listed: Record<string, Feed | "unsure">;
  /** When to ask again for word of that time; null if there is no need. */
  asked: { awaits: number; againAt: number | null } | null;
}

/** What an operator asks of the rendezvous that makes its results, beyond those with readings. */
export class StreamInput {
  readonly #port: Port;
  readonly #state: StreamInputState;
  readonly #context: InputContext;

  constructor(port: Port, state: StreamInputState, context: InputContext) {
    this.#port = port;
    this.#state = state;
    this.#context = context;
  }

  get released(): boolean {
    return Object.keys(this.#state.listed).length === 0;
  }

  replace(stream: string | null): void {
    Object.assign(this.#state, { stream, asked: null });
  }

  /** Whether a directory has to be changed. */
  isStale(needs: InputNeeds): boolean {
    return this.#staleStreams(needs).length > 0;
  }

  /** When the rendezvous should be asked how far it has come. */
  pollAt({ awaits }: InputNeeds): number {
    const { stream, asked } = this.#state;
    if (stream === null || awaits === null) return never;
    return asked?.awaits === awaits ? (asked.againAt ?? never) : 0;
  }

  sendNeeds(needs: InputNeeds): Promise<boolean> {
    return succeeds(async () => {
      for (const stream of this.#staleStreams(needs)) await this.#writeFeed(stream, this.#wanted(stream, needs));
      if (this.pollAt(needs) <= this.#port.now()) await this.#poll(this.#state.stream!, needs.awaits!);
    });
  }

  #wanted(stream: string, { demand }: InputNeeds): Feed | undefined {
    const wanted = stream === this.#state.stream && (demand !== null || this.#context.moved);
    return wanted ? { operator: this.#port.name, demand } : undefined;
  }

  #staleStreams(needs: InputNeeds): string[] {
    const { stream, listed } = this.#state;
    return [...new Set([...(stream === null ? [] : [stream]), ...Object.keys(listed)])].filter(
      (each) => JSON.stringify(listed[each]) !== JSON.stringify(this.#wanted(each, needs)),
    );
  }

  async #writeFeed(stream: string, feed: Feed | undefined): Promise<void> {
    const { listed } = this.#state;
    const id = incarnationOf(this.#port.name);
    listed[stream] = "unsure";
    this.#context.save();
    // Always a new version, which fences an earlier change that is still on its way.
    await changeDirectory(this.#port, stream, ({ feeds: { [id]: _, ...others } }) => ({
      feeds: feed ? { ...others, [id]: feed } : others,
    }));
    if (feed) listed[stream] = feed;
    else delete listed[stream];
    this.#context.save();
  }

  async #poll(stream: string, awaits: number): Promise<void> {
    const port = this.#port;
    const directory = await readDirectory(port, stream);
    const request = { query: incarnationOf(port.name), through: awaits };
    const dueAt = directory && (await askRendezvous(port, directory, "report", request)).dueAt;
    if (stream !== this.#state.stream) return;
    const overdueMs = Math.min(pauseMsMax, port.now() - (dueAt ?? 0));
    this.#state.asked = { awaits, againAt: dueAt === null ? null : Math.max(dueAt, port.now() + overdueMs) + slackMs };
    this.#context.save();
  }
}
