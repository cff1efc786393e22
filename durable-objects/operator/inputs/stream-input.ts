import { changeDirectory, readDirectory } from "../../../cluster/directory/client.ts";
import { succeeds } from "../../../cluster/errors.ts";
import { askRendezvous } from "../../../cluster/failure-detection/failover-client.ts";
import { Demand, type Directory } from "../../../core/protocol/metadata/directory.ts";
import { incarnationOf } from "../../../core/protocol/names.ts";
import { never } from "../../../core/protocol/time.ts";
import type { InputContext, InputNeeds } from "./operator-inputs.ts";

/** A busy query's result arrives by itself within this time of being due, so polling waits that long. */
const slackMs = 1000;
const pauseMsMax = 30_000;

type Feed = Directory["feeds"][string];

export interface StreamInputState {
  /** The incarnation of the stream that it reads, if any. */
  stream: string | null;
  /** By stream, this operator's entry in the directory's `feeds`. It is `unsure` while a change is under way. */
  listed: Record<string, Feed | "unsure">;
  /** The last poll: the time that it asked about, and when to repeat it, or null if there is no need. */
  asked: { awaits: number; againAt: number | null } | null;
}

/** An operator's link to the rendezvous: lists its demand for empty or open results, and polls for progress. */
export class StreamInput {
  readonly #state: StreamInputState;
  readonly #context: InputContext;

  constructor(state: StreamInputState, context: InputContext) {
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

  /** When to ask the rendezvous for the query's progress. */
  pollAt({ awaits, demand }: InputNeeds): number {
    const { stream, asked } = this.#state;
    if (stream === null || awaits === null) return never;
    if (asked?.awaits === awaits) return asked.againAt ?? never;
    // Empty windows bring the progress unasked, so a poll is needed only if the next is later than the last was said to be.
    const isPushed = (demand ?? Demand.results) >= Demand.empty && asked?.againAt && awaits > asked.awaits;
    return isPushed ? asked.againAt! + (awaits - asked.awaits) : 0;
  }

  sendNeeds(needs: InputNeeds): Promise<boolean> {
    return succeeds(async () => {
      for (const stream of this.#staleStreams(needs)) await this.#writeFeed(stream, this.#wanted(stream, needs));
      if (this.pollAt(needs) <= this.#context.port.now()) await this.#poll(this.#state.stream!, needs.awaits!);
    });
  }

  #wanted(stream: string, { demand, presence }: InputNeeds): Feed | undefined {
    const wanted = stream === this.#state.stream && (demand !== null || this.#context.moved);
    return wanted ? { operator: this.#context.port.name, demand, ...(presence && { presence }) } : undefined;
  }

  #staleStreams(needs: InputNeeds): string[] {
    const { stream, listed } = this.#state;
    return [...new Set([...(stream === null ? [] : [stream]), ...Object.keys(listed)])].filter(
      (each) => JSON.stringify(listed[each]) !== JSON.stringify(this.#wanted(each, needs)),
    );
  }

  async #writeFeed(stream: string, feed: Feed | undefined): Promise<void> {
    const { listed } = this.#state;
    const id = incarnationOf(this.#context.port.name);
    listed[stream] = "unsure";
    this.#context.save();
    // Always writes a new version, which fences any earlier change that is still in flight.
    await changeDirectory(this.#context.port, stream, ({ version, feeds: { [id]: before, ...others } }) => ({
      feeds: feed ? { ...others, [id]: feed } : others,
      ...(before?.presence !== feed?.presence && { foldsVersion: version + 1 }),
    }));
    if (feed) listed[stream] = feed;
    else delete listed[stream];
    this.#context.save();
  }

  async #poll(stream: string, awaits: number): Promise<void> {
    const { port } = this.#context;
    const directory = await readDirectory(port, stream);
    const request = { query: incarnationOf(port.name), through: awaits };
    const dueAt = directory && (await askRendezvous(port, directory, "report", request)).dueAt;
    if (stream !== this.#state.stream) return;
    const overdueMs = Math.min(pauseMsMax, port.now() - (dueAt ?? 0));
    this.#state.asked = { awaits, againAt: dueAt === null ? null : Math.max(dueAt, port.now() + overdueMs) + slackMs };
    this.#context.save();
  }
}
