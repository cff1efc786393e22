import type { Value } from "../../protocol/data/reading.ts";

const indexBits = 14;
const registerCount = 2 ** indexBits;
/** Registers are encoded one to a character from here up: "0" to "Q", which JSON need not escape. */
const zeroCharacter = 48;

/**
 * Estimates how many distinct values it has seen, with a standard error of 1.04 / √registers: 0.81%.
 * The registers are stored, so the hash below must never change.
 */
export class HyperLogLog {
  static readonly weight = registerCount + 200;
  /** Each holds one more than the most leading zeros in the second hash of any value mapped to it. */
  readonly #registers = new Uint8Array(registerCount);

  static decode(text: string): HyperLogLog {
    const sketch = new HyperLogLog();
    for (let index = 0; index < registerCount; index++)
      sketch.#registers[index] = text.charCodeAt(index) - zeroCharacter;
    return sketch;
  }

  encode(): string {
    return new TextDecoder().decode(this.#registers.map((register) => register + zeroCharacter));
  }

  add(value: Value): void {
    this.#raise(hash(value, 0x3c6ef372) >>> (32 - indexBits), Math.clz32(hash(value, 0x510e527f)) + 1);
  }

  merge(other: HyperLogLog): void {
    for (let index = 0; index < registerCount; index++) this.#raise(index, other.#registers[index]!);
  }

  /** Ertl's estimator: weighing the empty registers by a series leaves no bias to correct at low counts. */
  estimate(): number {
    let emptyCount = 0;
    let harmonicSum = 0;
    for (const register of this.#registers) {
      if (register === 0) emptyCount++;
      else harmonicSum += 2 ** -register;
    }
    return (
      registerCount ** 2 / (2 * Math.LN2) / (harmonicSum + registerCount * emptyWeight(emptyCount / registerCount))
    );
  }

  #raise(index: number, register: number): void {
    if (register > this.#registers[index]!) this.#registers[index] = register;
  }
}

/** x + x² + 2x⁴ + 4x⁸ + …, for the share x of registers that are empty. */
function emptyWeight(share: number): number {
  let total = share;
  for (let power = share * share, factor = 1; total + power * factor !== total; power *= power, factor *= 2) {
    total += power * factor;
  }
  return total;
}

const numberBytes = new DataView(new ArrayBuffer(8));

/** Each type is seeded differently, so that 1, "1" and TRUE count as three values. */
function hash(value: Value, seed: number): number {
  if (typeof value === "number") {
    numberBytes.setFloat64(0, value + 0); // -0 becomes 0
    return scramble(scramble(seed ^ numberBytes.getInt32(0)) ^ numberBytes.getInt32(4));
  }
  if (typeof value !== "string") return scramble(seed + (value ? 2 : 1));
  let state = scramble(~seed + value.length);
  for (let index = 0; index < value.length; index++) state = scramble(state ^ value.charCodeAt(index));
  return state;
}

/** A permutation of 32 bits in which each input bit reaches every output bit, with MurmurHash3's multipliers. */
function scramble(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
