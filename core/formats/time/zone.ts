const daySeconds = 86_400;

/** Formats are slow to make and hold nothing of a request. There are only some hundreds of zones. */
const formats = new Map<string, Intl.DateTimeFormat>();

function formatOf(name: string): Intl.DateTimeFormat | undefined {
  const key = name.toLowerCase();
  try {
    if (!formats.has(key)) {
      formats.set(key, new Intl.DateTimeFormat("en-US", { timeZone: name, timeZoneName: "longOffset" }));
    }
  } catch {
    return undefined;
  }
  return formats.get(key);
}

export function isTimeZone(name: string): boolean {
  return name === "UTC" || formatOf(name) !== undefined;
}

/** The offsets around one local day, in seconds. */
interface Day {
  offsetBefore: number;
  offsetAfter: number;
  /** The first wall time that has `offsetAfter`. */
  changeWall: number;
}

/**
 * Turns wall-clock times into UTC. A time that a change of the clocks repeats or skips takes the offset from before
 * the change: the first of the two, and for a skipped one the moment that a clock left unchanged would mean.
 */
export class Zone {
  readonly #format: Intl.DateTimeFormat;
  readonly #days = new Map<number, Day>();

  /** The name must pass `isTimeZone`. */
  constructor(name: string) {
    this.#format = formatOf(name)!;
  }

  toUtc(wallSeconds: number): number {
    const dayNumber = Math.floor(wallSeconds / daySeconds);
    let day = this.#days.get(dayNumber);
    if (day === undefined) {
      day = this.#survey(dayNumber);
      this.#days.set(dayNumber, day);
    }
    return wallSeconds - (wallSeconds < day.changeWall ? day.offsetBefore : day.offsetAfter);
  }

  /** No offset reaches a day, and no zone changes its clocks twice within three. */
  #survey(dayNumber: number): Day {
    let before = (dayNumber - 1) * daySeconds;
    let after = (dayNumber + 2) * daySeconds;
    const offsetBefore = this.#offsetAt(before);
    const offsetAfter = this.#offsetAt(after);
    while (offsetBefore !== offsetAfter && after - before > 1) {
      const middle = Math.floor((before + after) / 2);
      if (this.#offsetAt(middle) === offsetBefore) before = middle;
      else after = middle;
    }
    return { offsetBefore, offsetAfter, changeWall: after + Math.max(offsetBefore, offsetAfter) };
  }

  #offsetAt(utcSeconds: number): number {
    const match = /GMT([+\-−])(\d\d):(\d\d)(?::(\d\d))?/.exec(this.#format.format(utcSeconds * 1000));
    if (!match) return 0;
    const [, sign, hours, minutes, seconds = 0] = match;
    return (sign === "+" ? 1 : -1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  }
}
