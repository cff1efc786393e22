import type { EarlierRepeats } from "../batch/identity.ts";
import { decodeUtf8 } from "../batch/utf8.ts";
import { limits } from "../protocol/limits.ts";
import { LINE_FEED, spells } from "./ascii.ts";
import { quote, unreadable } from "./faults.ts";
import type { Refusal } from "./types.ts";

/*
 * Equal readings in one request are numbered, so that all count. A request that is one piece of a larger whole can go
 * on with the numbering of the pieces before it, by a first line like this one:
 *
 *   #bridgenet-repeats 0:3 17:1
 *
 * It says that three readings equal to the request's first came before it, and one equal to that at index 17.
 */
const keyword = "#bridgenet-repeats";

export type Repeat = [index: number, earlier: number];

/** `repeats` must be in rising order of index. */
export function repeatsLine(repeats: readonly Repeat[]): string {
  return `${keyword}${repeats.map(([index, earlier]) => ` ${index}:${earlier}`).join("")}\n`;
}

export function hasRepeatsLine(body: Uint8Array): boolean {
  return spells(body, 0, keyword);
}

/** Parses the first line of a body that `hasRepeatsLine`, and returns the rest of the body too. */
export function readRepeatsLine(body: Uint8Array): { ok: true; rest: Uint8Array; earlier: EarlierRepeats } | Refusal {
  const end = body.indexOf(LINE_FEED) + 1 || body.length;
  const words = decodeUtf8(body, keyword.length, end).matchAll(/\S+/g);
  const indexes: number[] = [];
  const counts: number[] = [];
  for (const [word] of words) {
    const [, index = Number.NaN, count] = /^(\d{1,9}):(\d{1,9})$/.exec(word) ?? [];
    if (!(Number(index) > (indexes.at(-1) ?? -1) && Number(index) < limits.readingsPerRequestMax)) {
      const rule = `Write INDEX:COUNT, with indexes that rise and are below ${limits.readingsPerRequestMax}.`;
      return unreadable("bad_repeats", `The ${keyword} line has ${quote(word)}. ${rule}`);
    }
    indexes.push(Number(index));
    counts.push(Number(count));
  }
  let next = 0;
  const earlier: EarlierRepeats = (_words, _at, index) => {
    while (next < indexes.length && indexes[next]! < index) next++;
    return indexes[next] === index ? counts[next]! : 0;
  };
  return { ok: true, rest: body.subarray(end), earlier };
}
