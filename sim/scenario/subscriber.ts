import { limits } from "../../core/protocol/limits.ts";
import { gatewayName } from "../../core/protocol/names.ts";
import { hosts } from "../../core/protocol/regions.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { parseCursor } from "../../core/protocol/subscriptions/cursor.ts";
import type { Sent } from "../checkers/sent.ts";
import type { Random } from "../platform/random.ts";
import type { Frame, SimulatedSocket } from "../platform/socket.ts";
import type { ScenarioContext } from "./context.ts";

/** A filter's SQL, with a plain function that gives the same answers. */
export interface FilterModel {
  where: string;
  passes(reading: Pick<Sent, "source" | "site" | "v">): boolean;
}

export function randomFilter(random: Random): FilterModel {
  const low = random.between(-50, 40);
  const high = low + random.between(0, 40);
  const sources = Array.from({ length: random.between(1, 4) }, () => `s${random.between(1, 8)}`);
  const between = (v?: number) => v !== undefined && low <= v && v <= high;
  return random.pick<FilterModel>([
    { where: "TRUE", passes: () => true },
    { where: `v BETWEEN ${low} AND ${high}`, passes: ({ v }) => between(v) },
    { where: `v < ${low} OR v IS NULL`, passes: ({ v }) => v === undefined || v < low },
    { where: `source IN ('${sources.join("', '")}')`, passes: ({ source }) => sources.includes(source) },
    { where: `site = 'oslo' AND v BETWEEN ${low} AND ${high}`, passes: ({ site, v }) => site === "oslo" && between(v) },
  ]);
}

/** A client that keeps one subscription alive by reconnecting. It loses any unread frames when a socket breaks. */
export class Subscriber {
  /** The frames that it has read, from all its sockets. */
  readonly frames: Frame[] = [];
  /** When it read its first frame, or its latest gap. It must receive everything sent after that. */
  since: number | undefined;
  /** When it read each gap, and whether its own absence excuses that gap. */
  readonly gaps: { time: number; excused: boolean; reason: unknown }[] = [];
  readonly #context: ScenarioContext;
  readonly #parameters: Record<string, string>;
  readonly #sockets: SimulatedSocket[] = [];
  #cursor: string | undefined;
  /** Whether it has ever been away for too long to resume, or reconnected while its gateway was unreachable. */
  #excused = false;
  #stopped = false;

  constructor(context: ScenarioContext, parameters: Record<string, string>) {
    const host = context.random.pick(hosts);
    this.#context = context;
    this.#parameters = {
      ...parameters,
      region: host,
      gateway: gatewayName({ id: context.random.between(1, 2), host }),
    };
  }

  get away(): boolean {
    const socket = this.#sockets.at(-1);
    return !socket?.open || socket.frames[0]?.type !== "subscribed";
  }

  hasBeenAt(gateway: string): boolean {
    return this.#sockets.some((socket) => socket.gateway?.name === gateway);
  }

  get results(): Result[] {
    return this.frames.flatMap(({ result }) => result ?? []);
  }

  get readings(): Record<string, unknown>[] {
    return this.frames.flatMap(({ readings }) => readings ?? []);
  }

  stop(): void {
    this.#stopped = true;
  }

  async run(): Promise<void> {
    const context = this.#context;
    const { random, cluster } = context;
    const stayMs = random.pick([3000, 20_000, 1_000_000]);
    let lastReadAt = context.now;
    while (!this.#stopped) {
      const cursor = this.#cursor;
      const socket = context.worker.connect({ ...this.#parameters, ...(cursor && { cursor }) });
      this.#sockets.push(socket);
      const gateway = parseCursor(cursor)?.gateway;
      const isCutOff = () => gateway !== undefined && cluster.unreachable.has(gateway.host);
      const wasCutOff = isCutOff();
      await this.#read(socket, context.now + random.between(0, stayMs), () => {
        this.#excused ||= context.now - lastReadAt > limits.resumeMs;
        this.#excused ||= (wasCutOff || isCutOff()) && gatewayName(gateway!) !== socket.gateway!.name;
        lastReadAt = context.now;
      });
      context.worker.disconnect(socket);
      if (cursor && socket.frames[0]?.type === "subscribed") cluster.note("subscriptions resumed");
      await context.pause(context.over ? 500 : random.chance(0.01) ? 2 * limits.resumeMs : 5000);
    }
  }

  /** Reads frames until the socket closes or `leavesAt`. Frames that arrive after the last poll are lost. */
  async #read(socket: SimulatedSocket, leavesAt: number, connected: () => void): Promise<void> {
    const context = this.#context;
    for (let read = 0; !this.#stopped; ) {
      await context.cluster.scheduler.sleep(context.over ? 5000 : 300);
      if (!socket.open || (!context.over && context.now >= leavesAt)) return;
      const frames = socket.frames.slice(read, context.over ? undefined : read + context.random.between(1, 8));
      if (frames[0]?.type === "error") return;
      read += frames.length;
      if (read > 0) connected();
      for (const frame of frames) {
        if (frame.type === "gap" || this.since === undefined) this.since = context.now;
        if (frame.type === "gap") this.gaps.push({ time: context.now, excused: this.#excused, reason: frame.reason });
        this.frames.push(frame);
        this.#cursor = frame.cursor;
      }
    }
  }
}
