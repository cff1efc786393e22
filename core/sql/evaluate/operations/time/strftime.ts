import { invalid } from "../../../error.ts";
import { formatOffset, offsetOf, wallOf } from "./clock.ts";
import { wallParts } from "./parts.ts";

const formatCharactersMax = 256;

const weekdays = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const months = [
  ...["January", "February", "March", "April", "May", "June"],
  ...["July", "August", "September", "October", "November", "December"],
];

type Piece = (wall: Date, offsetMs: number) => string;

/** Each with its width, to which it is padded with zeros unless it is written as `%-d`. */
const numbers: Record<string, [read: (wall: Date) => number, width: number]> = {
  Y: [wallParts.year, 4],
  y: [(wall) => wallParts.year(wall) % 100, 2],
  m: [wallParts.month, 2],
  d: [wallParts.day, 2],
  j: [wallParts.doy, 3],
  H: [wallParts.hour, 2],
  I: [(wall) => wallParts.hour(wall) % 12 || 12, 2],
  M: [wallParts.minute, 2],
  S: [wallParts.second, 2],
  g: [(wall) => wall.getUTCMilliseconds(), 3],
  f: [(wall) => wall.getUTCMilliseconds() * 1000, 6],
  w: [wallParts.dow, 1],
  u: [wallParts.isodow, 1],
  V: [wallParts.week, 2],
  G: [wallParts.isoyear, 4],
};

const words: Record<string, Piece> = {
  A: (wall) => weekdays[wall.getUTCDay()]!,
  a: (wall) => weekdays[wall.getUTCDay()]!.slice(0, 3),
  B: (wall) => months[wall.getUTCMonth()]!,
  b: (wall) => months[wall.getUTCMonth()]!.slice(0, 3),
  p: (wall) => (wall.getUTCHours() < 12 ? "AM" : "PM"),
  z: (_, offsetMs) => formatOffset(offsetMs).replace(/:00$/, ""),
  "%": () => "%",
};

const shorthands: Record<string, string> = { "%F": "%Y-%m-%d", "%T": "%H:%M:%S" };

/** Compiles a format of DuckDB's `strftime`. A mistake in it is refused at `offset`. */
export function formatter(format: string, zone: string, offset: number): (timeMs: number) => string {
  if (format.length > formatCharactersMax)
    throw invalid(`A format has at most ${formatCharactersMax} characters.`, offset);
  const expanded = format.replace(/%./gs, (code) => shorthands[code] ?? code);
  const pieces = Array.from(expanded.matchAll(/%(-?)(.?)|[^%]+/gsu), ([text, unpadded, letter]): Piece => {
    if (letter === undefined) return () => text;
    const [read, width = 0] = numbers[letter] ?? [];
    if (read) return (wall) => String(read(wall)).padStart(unpadded ? 0 : width, "0");
    if (words[letter]) return words[letter];
    const codes = [...Object.keys({ ...numbers, ...words }).map((each) => `%${each}`), ...Object.keys(shorthands)];
    throw invalid(`STRFTIME has no ${text}. It has ${codes.join(" ")}.`, offset);
  });
  return (timeMs) => {
    const [wall, offsetMs] = [wallOf(zone, timeMs), offsetOf(zone, timeMs)];
    return pieces.map((piece) => piece(wall, offsetMs)).join("");
  };
}
