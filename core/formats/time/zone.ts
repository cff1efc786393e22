import { LRUCache } from "lru-cache";

const daySeconds = 86_400;
/** Bounds the cache of days. It covers over a century, and is small in memory. */
const daysKeptMax = 40_000;

/** Formats are slow to make, so requests share them. Each takes tens of KiB, and senders can name thousands. */
const formats = new LRUCache<string, Intl.DateTimeFormat>({ max: 128 });

/** Each locale has abbreviations only for zones in its own part of the world. */
const abbreviationLocales = ["en-US", "en-GB", "en-CA", "en-AU", "en-IN", "en-ZA", "en-SG", "ja-JP"];

/** A format that writes the zone's offset or, given a locale, its abbreviation. Throws for an unknown zone. */
function formatOf(timeZone: string, locale?: string): Intl.DateTimeFormat {
  const key = `${timeZone.toLowerCase()} ${locale}`;
  const timeZoneName = locale ? "short" : "longOffset";
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale ?? "en-US", { timeZone, timeZoneName }));
  return formats.get(key)!;
}

export function isTimeZone(name: string): boolean {
  try {
    return name === "UTC" || formatOf(name) !== undefined;
  } catch {
    return false;
  }
}

/** The offsets around one local day, in seconds. */
interface Day {
  offsetBefore: number;
  offsetAfter: number;
  /** The first wall time that has `offsetAfter`. */
  changeWall: number;
}

/**
 * Turns wall-clock times into UTC. A time that a clock change repeats or skips takes the offset from before the change.
 * So a repeated time means its first occurrence, and a skipped one is read as if the clocks had not changed.
 */
export class Zone {
  readonly #name: string;
  readonly #days = new Map<number, Day>();
  readonly #names = new Map<string, string[]>();

  /** The name must pass `isTimeZone`. */
  constructor(name: string) {
    this.#name = name;
  }

  toUtc(wallSeconds: number): number {
    const day = this.#day(Math.floor(wallSeconds / daySeconds));
    return wallSeconds - (wallSeconds < day.changeWall ? day.offsetBefore : day.offsetAfter);
  }

  /** The offset that an abbreviation such as "cest" stands for, if this zone goes by it around that time. */
  offsetOfAbbreviation(abbreviation: string, wallSeconds: number): number | undefined {
    const dayNumber = Math.floor(wallSeconds / daySeconds);
    const { offsetBefore, offsetAfter } = this.#day(dayNumber);
    if (this.#namesOn(dayNumber - 1, offsetBefore).includes(abbreviation)) return offsetBefore;
    return this.#namesOn(dayNumber + 2, offsetAfter).includes(abbreviation) ? offsetAfter : undefined;
  }

  /** The zone's abbreviations on a day. They are slow to find, so they are cached by year and offset. */
  #namesOn(dayNumber: number, offset: number): string[] {
    const key = `${Math.floor(dayNumber / 365)} ${offset}`;
    const names =
      this.#names.get(key) ??
      abbreviationLocales.map((locale) => {
        const parts = formatOf(this.#name, locale).formatToParts(dayNumber * daySeconds * 1000);
        return parts.find(({ type }) => type === "timeZoneName")!.value.toLowerCase();
      });
    this.#names.set(key, names);
    return names;
  }

  #day(dayNumber: number): Day {
    let day = this.#days.get(dayNumber);
    if (day === undefined) {
      const { offsetBefore, offsetAfter, changeAt } = offsetsAroundDay(this.#name, dayNumber);
      day = { offsetBefore, offsetAfter, changeWall: changeAt + Math.max(offsetBefore, offsetAfter) };
      if (this.#days.size >= daysKeptMax) this.#days.clear();
      this.#days.set(dayNumber, day);
    }
    return day;
  }
}

/**
 * A zone's offsets over a UTC day and the two beside it, and when the first gives way to the second, all in seconds.
 * Offsets are under a day, and no zone changes twice within three days.
 */
export function offsetsAroundDay(zone: string, dayNumber: number) {
  const format = formatOf(zone);
  let before = (dayNumber - 1) * daySeconds;
  let after = (dayNumber + 2) * daySeconds;
  const offsetBefore = offsetAt(format, before);
  const offsetAfter = offsetAt(format, after);
  while (offsetBefore !== offsetAfter && after - before > 1) {
    const middle = Math.floor((before + after) / 2);
    if (offsetAt(format, middle) === offsetBefore) before = middle;
    else after = middle;
  }
  return { offsetBefore, offsetAfter, changeAt: after };
}

function offsetAt(format: Intl.DateTimeFormat, utcSeconds: number): number {
  const match = /GMT([+\-−])(\d\d):(\d\d)(?::(\d\d))?/.exec(format.format(utcSeconds * 1000));
  if (!match) return 0;
  const [, sign, hours, minutes, seconds = 0] = match;
  return (sign === "+" ? 1 : -1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}
