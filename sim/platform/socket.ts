import type { Region } from "../../core/protocol/regions.ts";
import type { Result } from "../../core/protocol/schemas/replies.ts";
import { newSocketState, type Socket } from "../../runtime/port.ts";

export interface Frame {
  type: string;
  id: string;
  cursor?: string;
  result?: Result;
  readings?: Record<string, unknown>[];
  [key: string]: unknown;
}

/** Both ends of a WebSocket. */
export class SimulatedSocket implements Socket {
  readonly id: string;
  readonly region: Region;
  meter = newSocketState;
  /** What the client has received. */
  readonly frames: Frame[] = [];
  closeCode: number | undefined;
  /** Set once a gateway has accepted the socket. */
  gateway: { name: string; afterCommit(effect: () => void): void } | undefined;

  constructor(id: string, region: Region) {
    this.id = id;
    this.region = region;
  }

  get open(): boolean {
    return this.closeCode === undefined;
  }

  get results(): Result[] {
    return this.frames.flatMap(({ result }) => result ?? []);
  }

  get readings(): Record<string, unknown>[] {
    return this.frames.flatMap(({ readings }) => readings ?? []);
  }

  send(text: string): void {
    if (this.open) this.gateway!.afterCommit(() => this.frames.push(JSON.parse(text)));
  }

  close(code: number): void {
    this.closeCode ??= code;
  }
}
