import { type Host, hosts } from "../regions.ts";

/** In a gateway's log: past all entries before `position`, and past `offset` readings or results of that one. */
export interface LogPosition {
  position: number;
  offset: number;
}

/** The results of a stream that are older than the one which a subscription began with. */
export interface OutdatedResults {
  /** The start of the stream's incarnation. */
  stream: string;
  through: number;
}

/** All that is needed to go on from a frame. Users see it as opaque text. */
export interface Cursor {
  gateway: { id: number; host: Host };
  /** The id of a view, which a view that has lapsed never gets again. */
  view: string;
  outdated: OutdatedResults | null;
  place: LogPosition;
  /** Nothing that the gateway had sent was made later than this, by its origin's clock. */
  newest: number;
  /** What was made by then may have reached the client through an earlier gateway. 0 if there was none. */
  doubted: number;
  /** What its socket had been sent by then, which is what an ack acknowledges. */
  sentBytes: number;
}

const pattern =
  /^b(\d{1,9})\.([a-z]+)\.(\w+)\.(?:(\w+)-(\d{1,15}))?\.(\d{1,15})\.(\d{1,15})\.(\d{1,15})\.(\d{1,15})\.(\d{1,15})$/;

/** The letter versions the form. */
export function formatCursor(cursor: Omit<Cursor, "sentBytes">, sentBytes: number): string {
  const { gateway, view, outdated, place, newest, doubted } = cursor;
  const skipped = outdated ? `${outdated.stream}-${outdated.through}` : "";
  return `b${gateway.id}.${gateway.host}.${view}.${skipped}.${place.position}.${place.offset}.${newest}.${doubted}.${sentBytes}`;
}

export function parseCursor(text: string | undefined): Cursor | undefined {
  const [, id, hostName, view, stream, through, position, offset, newest, doubted, sentBytes] =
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
    sentBytes: Number(sentBytes),
  };
}
