import type { Result } from "../../core/protocol/data/result.ts";
import { limits } from "../../core/protocol/limits.ts";
import { gatewayName } from "../../core/protocol/names.ts";
import { hosts } from "../../core/protocol/regions.ts";
import { parseCursor } from "../../core/protocol/subscriptions/cursor.ts";
import type { Sent } from "../checkers/sent.ts";
import type { Random } from "../platform/random.ts";
import type { Frame, SimulatedSocket } from "../platform/socket.ts";
import type { Stage } from "./stage.ts";

/** A filter's SQL, with a plain function that gives the same answers. */
export interface Wanted {
  where: string;
  passes(reading: Pick<Sent, "source" | "site" | "v">): boolean;
}

export function randomFilter(random: Random): Wanted {
  const low = random.between(-50, 40);
  const high = low + random.between(0, 40);
  const sources = Array.from({ length: random.between(1, 4) }, () => `s${random.between(1, 8)}`);
  const between = (v?: number) => v !== undefined && low <= v && v <= high;
  return random.pick<Wanted>([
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
  readonly gaps: { time: number; strayed: boolean; reason: unknown }[] = [];
  readonly #stage: Stage;
  readonly #parameters: Record<string, string>;
  readonly #sockets: SimulatedSocket[] = [];
  #cursor: string | undefined;
  /** Whether it has ever been away for too long to resume, or reconnected while its gateway was unreachable. */
  #strayed = false;
  #stopped = false;

  constructor(stage: Stage, parameters: Record<string, string>) {
    const host = stage.random.pick(hosts);
    this.#stage = stage;
    this.#parameters = { ...parameters, region: host, gateway: gatewayName({ id: stage.random.between(1, 2), host }) };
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
    const stage = this.#stage;
    const { random, cluster } = stage;
    const stayMs = random.pick([3000, 20_000, 1_000_000]);
    let heardAt = stage.now;
    while (!this.#stopped) {
      const cursor = this.#cursor;
      const socket = stage.worker.connect({ ...this.#parameters, ...(cursor && { cursor }) });
      this.#sockets.push(socket);
      const gateway = parseCursor(cursor)?.gateway;
      const isCutOff = () => gateway !== undefined && cluster.unreachable.has(gateway.host);
      const wasCutOff = isCutOff();
      await this.#read(socket, stage.now + random.between(0, stayMs), () => {
        this.#strayed ||= stage.now - heardAt > limits.resumeMs;
        this.#strayed ||= (wasCutOff || isCutOff()) && gatewayName(gateway!) !== socket.gateway!.name;
        heardAt = stage.now;
      });
      stage.worker.disconnect(socket);
      if (cursor && socket.frames[0]?.type === "subscribed") cluster.note("subscriptions resumed");
      await stage.pause(stage.over ? 500 : random.chance(0.01) ? 2 * limits.resumeMs : 5000);
    }
  }

  /** Reads frames until the socket closes or `leavesAt`. Frames that arrive after the last poll are lost. */
  async #read(socket: SimulatedSocket, leavesAt: number, connected: () => void): Promise<void> {
    const stage = this.#stage;
    for (let read = 0; !this.#stopped; ) {
      await stage.cluster.scheduler.sleep(stage.over ? 5000 : 300);
      if (!socket.open || (!stage.over && stage.now >= leavesAt)) return;
      const frames = socket.frames.slice(read, stage.over ? undefined : read + stage.random.between(1, 8));
      if (frames[0]?.type === "error") return;
      read += frames.length;
      if (read > 0) connected();
      for (const frame of frames) {
        if (frame.type === "gap" || this.since === undefined) this.since = stage.now;
        if (frame.type === "gap") this.gaps.push({ time: stage.now, strayed: this.#strayed, reason: frame.reason });
        this.frames.push(frame);
        this.#cursor = frame.cursor;
      }
    }
  }
}
