import { encodeUtf8 } from "../../batch/utf8.ts";
import { parseGivenTime, timeRule } from "../../formats/time/given.ts";
import { limits } from "../limits.ts";

/** What a subscription asks for. */
export type Interest = ({ sql: string } | { query: string } | { alert: string }) & { where?: string };

export type ClientFrame =
  | {
      type: "subscribe";
      id: string;
      interest: Interest;
      /** The time from which stored readings or results are sent first. */
      from: number | undefined;
      cursor: string | undefined;
      ack: boolean;
    }
  | { type: "unsubscribe"; id: string }
  | { type: "ack"; id: string; cursor: string };

export interface BadFrame {
  type: "bad";
  id: string | null;
  code: string;
  message: string;
}

const idCharactersMax = 128;

export function parseFrame(message: string | ArrayBuffer, now: number): ClientFrame | BadFrame {
  if (typeof message !== "string") return bad(null, "Frames are text, and this one is binary.");
  if (message.length > limits.frameBytesMax || encodeUtf8(message).length > limits.frameBytesMax) {
    return { ...bad(null, `A frame may have ${limits.frameBytesMax} bytes at most.`), code: "frame_too_large" };
  }
  let parsed: unknown;
  try {
    parsed = JSON.parse(message);
  } catch {
    return bad(null, "A frame is one JSON object, and this one is not JSON.");
  }
  if (typeof parsed !== "object" || parsed === null) return bad(null, "A frame is one JSON object.");
  return frameOf(parsed as Record<string, unknown>, now);
}

export function frameOf(given: Record<string, unknown>, now: number): ClientFrame | BadFrame {
  const { type, id, sql, query, alert, where, cursor, ack } = given;
  if (typeof id !== "string" || id.length === 0 || id.length > idCharactersMax) {
    return bad(null, `A frame needs an "id": text of 1 to ${idCharactersMax} characters.`);
  }
  const wrong = Object.entries({ sql, query, alert, where, cursor }).find(
    ([, value]) => value != null && typeof value !== "string",
  );
  if (wrong) return bad(id, `"${wrong[0]}" must be text.`);
  switch (type) {
    case "subscribe": {
      const asked = Object.entries({ sql, query, alert }).filter(([, value]) => value != null);
      if (asked.length !== 1) return bad(id, 'Give one of "sql", "query" and "alert".');
      const interest = Object.fromEntries(asked) as Interest;
      if (typeof where === "string") interest.where = where;
      const from = given.from == null ? undefined : Math.floor(parseGivenTime(given.from, now));
      if (Number.isNaN(from)) return bad(id, `"from" ${timeRule}.`);
      if (from !== undefined && alert != null)
        return bad(id, 'An alert takes no "from". Read its earlier changes from /v1/alerts/NAME/history.');
      return { type, id, interest, from, cursor: typeof cursor === "string" ? cursor : undefined, ack: ack === true };
    }
    case "unsubscribe":
      return { type, id };
    case "ack":
      return typeof cursor === "string" ? { type, id, cursor } : bad(id, 'An ack needs a "cursor".');
    default:
      return bad(id, 'The "type" of a frame is "subscribe", "unsubscribe" or "ack".');
  }
}

function bad(id: string | null, message: string): BadFrame {
  return { type: "bad", id, code: "bad_frame", message };
}
