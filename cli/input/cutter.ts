import { LINE_FEED, RETURN } from "../../core/formats/ascii.ts";

/** Finds where one input may be cut. It is shown what has not been cut off yet, and remembers what it needs of the rest. */
export interface Cutter {
  /** What must stand before the uncut bytes for them to be read as they would be in place. */
  readonly opening: Uint8Array;
  /**
   * The last place between two records, if there is one; the caller must cut there. `closing` completes what stands
   * before it. With `eager`, nothing more is coming for now, so no whole record should be left waiting.
   */
  cut(bytes: Uint8Array, eager: boolean): { at: number; closing: Uint8Array } | undefined;
}

export const nothing: Uint8Array = new Uint8Array(0);

/** For a format that is not known here. The server may know it, and otherwise says what is wrong with it. */
export const lineCutter: Cutter = {
  opening: nothing,
  cut: (bytes) => ({ at: wholeLinesEnd(bytes) || bytes.length, closing: nothing }),
};

/** A carriage return at the very end is left out, since its line feed may follow. */
export function wholeLinesEnd(bytes: Uint8Array): number {
  return Math.max(bytes.lastIndexOf(LINE_FEED), bytes.lastIndexOf(RETURN, -2)) + 1;
}
