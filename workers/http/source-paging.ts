import { limits } from "../../core/protocol/limits.ts";
import { pageCursor, pageLimit } from "./request-schemas.ts";

/** The parameters of a list that goes by the ids of sources. `after` becomes an id. */
export const sourcePaging = {
  limit: pageLimit(limits.sourcesPerPageMax, limits.sourcesPerPageMax),
  after: pageCursor(/^s([0-9a-f]{4})*$/)
    .transform((cursor) =>
      cursor.slice(1).replace(/.{4}/g, (digits) => String.fromCharCode(Number.parseInt(digits, 16))),
    )
    .optional(),
};

/** A page's `next`. A source's id may be any text, so it is encoded in hex. */
export function sourceCursor(id: string | null): string | null {
  return id === null ? null : `s${id.replace(/[\s\S]/g, (unit) => unit.charCodeAt(0).toString(16).padStart(4, "0"))}`;
}
