import { Batch } from "./batch.ts";
import { hasKeyedRows, restoreIdentities } from "./identity.ts";
import { cost } from "./layout.ts";

/** A lane's doubles are `(base + offset) / 10 ** decimals`. Null for a lane stored as it is. */
type Narrowing = [decimals: number, base: number, offsetBytes?: 1 | 2] | null;

/** How a batch was narrowed. It is stored beside the bytes. */
export interface Packing {
  /** For the times, and then each lane of numbers. Offsets take 4 bytes unless it says otherwise. */
  lanes: Narrowing[];
  /** If the identities were left out, since the content gives them: how many bytes after the lanes they belong. */
  identitiesAt?: number | undefined;
}

const scales = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
const offsetArrays = { 1: Int8Array, 2: Int16Array, 4: Int32Array };
const NULL_OFFSET = -(2 ** 31);
/** With fewer rows, a lane's description takes about as many bytes as narrowing saves. */
const rowsMin = 16;

/** Each lane is padded, so that the next can be viewed in place. */
const laneBytes = (lane: Narrowing, count: number) => (count * (lane ? (lane[2] ?? 4) : 8) + 3) & ~3;

/**
 * Compresses a batch for storage, into pieces to be joined end to end. Sensors send short decimals, and a batch's times
 * are close together, so most lanes of doubles fit in half the bytes or less, with no loss.
 */
export function narrow({ bytes, count, sections }: Batch): Packing & { pieces: Uint8Array[] } {
  if (count < rowsMin) return { lanes: [], pieces: [bytes] };
  const laneCount = 1 + sections.denseNumbers.length / count;
  const offsets = new Int32Array(laneCount * count);
  const pieces = [bytes.subarray(0, cost.header)];
  const lanes = Array.from({ length: laneCount }, (_, lane) => {
    const wide = new Float64Array(bytes.buffer, bytes.byteOffset + cost.header + 8 * lane * count, count);
    const slim = offsets.subarray(lane * count, (lane + 1) * count);
    const narrowing = narrowLane(wide, slim);
    const kept = narrowing ? slim : wide;
    pieces.push(new Uint8Array(kept.buffer, kept.byteOffset, laneBytes(narrowing, count)));
    return narrowing;
  });
  const rest = bytes.subarray(cost.header + 8 * laneCount * count);
  if (hasKeyedRows(sections)) return { lanes, pieces: [...pieces, rest] };
  const identitiesAt = sections.identities.byteOffset - rest.byteOffset;
  pieces.push(rest.subarray(0, identitiesAt), rest.subarray(identitiesAt + sections.identities.byteLength));
  return { lanes, identitiesAt, pieces };
}

/** How much smaller `narrow` made a batch of `count` rows. */
export function savedBytes({ lanes, identitiesAt }: Packing, count: number): number {
  return lanes.reduce(
    (sum, lane) => sum + 8 * count - laneBytes(lane, count),
    identitiesAt === undefined ? 0 : 8 * count,
  );
}

/** Reverses `narrow`. `stored` must start on a multiple of 4. Unless `identified`, identities may be left zero. */
export function widen(stored: Uint8Array, packing: Packing, count: number, identified = true): Batch {
  const { lanes, identitiesAt } = packing;
  if (lanes.length === 0) return new Batch(stored);
  const bytes = new Uint8Array(stored.length + savedBytes(packing, count));
  let [from, to]: [number, number] = [cost.header, cost.header];
  bytes.set(stored.subarray(0, from));
  for (const lane of lanes) {
    if (lane) {
      const wide = new Float64Array(bytes.buffer, to, count);
      wide.set(new offsetArrays[lane[2] ?? 4](stored.buffer as ArrayBuffer, stored.byteOffset + from, count));
      addBase(wide, lane[1], scales[lane[0]]!);
    } else bytes.set(stored.subarray(from, from + 8 * count), to);
    from += laneBytes(lane, count);
    to += 8 * count;
  }
  const afterGap = stored.subarray(from + (identitiesAt ?? 0));
  bytes.set(stored.subarray(from, stored.length - afterGap.length), to);
  bytes.set(afterGap, bytes.length - afterGap.length);
  const batch = new Batch(bytes);
  if (identified && identitiesAt !== undefined) restoreIdentities(batch.sections);
  return batch;
}

/** Turns offsets into the values that they stand for. */
function addBase(values: Float64Array, base: number, scale: number): void {
  for (let row = 0; row < values.length; row++)
    values[row] = values[row] === NULL_OFFSET ? Number.NaN : (base + values[row]!) / scale;
}

/** Leaves the offsets at the start of `slim`'s bytes. */
function narrowLane(wide: Float64Array, slim: Int32Array): Narrowing {
  const first = wide.find((value) => !Number.isNaN(value)) ?? 0;
  for (const [decimals, scale] of scales.entries()) {
    const base = Math.round(first * scale);
    if (!fill(wide, slim, scale, base)) continue;
    const offsetBytes = bytesPerOffset(slim);
    if (offsetBytes === 4) return [decimals, base];
    new offsetArrays[offsetBytes](slim.buffer as ArrayBuffer, slim.byteOffset, slim.length).set(slim);
    return [decimals, base, offsetBytes];
  }
  return null;
}

/** A NULL needs all four. */
function bytesPerOffset(offsets: Int32Array): 1 | 2 | 4 {
  let magnitudes = 0;
  for (let row = 0; row < offsets.length; row++) magnitudes |= offsets[row]! ^ (offsets[row]! >> 31);
  return magnitudes < 2 ** 7 ? 1 : magnitudes < 2 ** 15 ? 2 : 4;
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
