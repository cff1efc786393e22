import { type Host, hosts } from "../regions.ts";

/** In a gateway's log: past all entries before `position`, and past `offset` readings or results of that one. */
export interface LogPosition {
  position: number;
  offset: number;
}

/** A stream's results up to sequence `through`. They are skipped, being older than the subscription's first result. */
export interface OutdatedResults {
  /** The first characters of the stream's incarnation. */
  stream: string;
  through: number;
}

/** How far a subscription with `from` is with the stored past. */
export interface PastPosition {
  /** The id of the gateway's record of what it has sent. */
  id: string;
  /** The position of the last reading or result that was sent. Empty before the first, and null after `live`. */
  after: string | null;
}

/** Everything needed to resume a subscription after a frame. Users see it as opaque text. */
export interface Cursor {
  gateway: { id: number; host: Host };
  /** The id of the subscription's view. A view that lapses and is opened again gets a new id. */
  view: string;
  outdated: OutdatedResults | null;
  place: LogPosition;
  /** The latest `madeAt` of any item that the gateway had sent. */
  newest: number;
  /** Items made by this time may already have reached the client through an earlier gateway. 0 if there was none. */
  doubted: number;
  past: PastPosition | undefined;
  /** The bytes that the socket had been sent by this frame, which is what an ack acknowledges. */
  sentBytes: number;
}

const pattern =
  /^b(\d{1,9})\.([a-z]+)\.(\w+)\.(?:(\w+)-(\d{1,15}))?\.(\d{1,15})\.(\d{1,15})\.(\d{1,15})\.(\d{1,15})\.(\d{1,15})(?:\.(\w{1,24})(?:\.([\w-]*))?)?$/;

/** The leading letter is the version of the format. */
export function formatCursor(cursor: Omit<Cursor, "sentBytes">, sentBytes: number): string {
  const { gateway, view, outdated, place, newest, doubted, past } = cursor;
  const skipped = outdated ? `${outdated.stream}-${outdated.through}` : "";
  const stored = past ? `.${past.id}${past.after === null ? "" : `.${past.after}`}` : "";
  return `b${gateway.id}.${gateway.host}.${view}.${skipped}.${place.position}.${place.offset}.${newest}.${doubted}.${sentBytes}${stored}`;
}

export function parseCursor(text: string | undefined): Cursor | undefined {
  const [, id, hostName, view, stream, through, position, offset, newest, doubted, sentBytes, past, after] =
    pattern.exec(text ?? "") ?? [];
  const host = hosts.find((known) => known === hostName);
  if (!host) return undefined;
  return {
    gateway: { id: Number(id), host },
    view: view!,
    outdated: stream === undefined ? null : { stream, through: Number(through) },
    place: { position: Number(position), offset: Number(offset) },
    newest: Number(newest),
    doubted: Number(doubted),
    past: past === undefined ? undefined : { id: past, after: after ?? null },
    sentBytes: Number(sentBytes),
  };
}
