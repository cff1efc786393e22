import type { Batch } from "./batch.ts";
import { cost } from "./layout.ts";

/** A lane's doubles are `(base + offset) / 10 ** decimals`, for 32-bit offsets. Null for a lane stored as it is. */
export type Narrowing = [decimals: number, base: number] | null;

const scales = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
const NULL_OFFSET = -(2 ** 31);
/** With fewer rows, a lane's description takes about as many bytes as narrowing saves. */
const rowsMin = 16;

/**
 * Compresses a batch for storage, into pieces to be joined end to end. Sensors send short decimals, and a batch's times
 * are close together, so most lanes of doubles fit in half the bytes with no loss.
 */
export function narrow({ bytes, count, sections }: Batch): { lanes: Narrowing[]; pieces: Uint8Array[] } {
  if (count < rowsMin) return { lanes: [], pieces: [bytes] };
  const laneCount = 1 + sections.denseNumbers.length / count;
  const offsets = new Int32Array(laneCount * count);
  const pieces = [bytes.subarray(0, cost.header)];
  const lanes = Array.from({ length: laneCount }, (_, lane) => {
    const wide = new Float64Array(bytes.buffer, bytes.byteOffset + cost.header + 8 * lane * count, count);
    const slim = offsets.subarray(lane * count, (lane + 1) * count);
    const narrowing = narrowLane(wide, slim);
    const kept = narrowing ? slim : wide;
    pieces.push(new Uint8Array(kept.buffer, kept.byteOffset, kept.byteLength));
    return narrowing;
  });
  pieces.push(bytes.subarray(cost.header + 8 * laneCount * count));
  return { lanes, pieces };
}

/** Reverses `narrow`. `stored` must start on a multiple of 4. */
export function widen(stored: Uint8Array, lanes: Narrowing[], count: number): Uint8Array {
  if (lanes.length === 0) return stored;
  const bytes = new Uint8Array(stored.length + 4 * count * lanes.filter((lane) => lane !== null).length);
  let [from, to]: [number, number] = [cost.header, cost.header];
  bytes.set(stored.subarray(0, from));
  for (const lane of lanes) {
    if (lane) {
      const [scale, base] = [scales[lane[0]]!, lane[1]];
      const slim = new Int32Array(stored.buffer, stored.byteOffset + from, count);
      const wide = new Float64Array(bytes.buffer, to, count);
      for (let row = 0; row < count; row++)
        wide[row] = slim[row] === NULL_OFFSET ? Number.NaN : (base + slim[row]!) / scale;
    } else bytes.set(stored.subarray(from, from + 8 * count), to);
    from += (lane ? 4 : 8) * count;
    to += 8 * count;
  }
  bytes.set(stored.subarray(from), to);
  return bytes;
}

function narrowLane(wide: Float64Array, slim: Int32Array): Narrowing {
  const first = wide.find((value) => !Number.isNaN(value)) ?? 0;
  for (const [decimals, scale] of scales.entries()) {
    const base = Math.round(first * scale);
    if (fill(wide, slim, scale, base)) return [decimals, base];
  }
  return null;
}

/** Fills `slim` with offsets. False as soon as a value would not convert back exactly. */
function fill(wide: Float64Array, slim: Int32Array, scale: number, base: number): boolean {
  for (let row = 0; row < wide.length; row++) {
    const value = wide[row]!;
    // Cheaper than `Math.round`, and the same for any value that fits.
    const offset = (Math.floor(value * scale + 0.5) - base) | 0;
    if (Number.isNaN(value)) slim[row] = NULL_OFFSET;
    else if (offset === NULL_OFFSET || (base + offset) / scale !== value || Object.is(value, -0)) return false;
    else slim[row] = offset;
  }
  return true;
}
