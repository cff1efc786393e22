/**
 * Copies a message as `structuredClone` would, but several times faster, and gives an upper bound on its size. Text
 * that is not all Latin-1 travels as two bytes a character, and a typed array travels with its whole buffer.
 */
export function carried<Value>(message: Value): { copy: Value; bytes: number } {
  let bytes = 0;
  const copyOf = (value: unknown): unknown => {
    bytes += typeof value === "string" ? 2 * value.length : 8;
    if (typeof value === "function" || typeof value === "symbol") throw new Error(`A message holds a ${typeof value}.`);
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(copyOf);
    if (ArrayBuffer.isView(value)) {
      bytes += value.buffer.byteLength;
      const { buffer, byteOffset, length } = value as Uint8Array;
      return new (value.constructor as Uint8ArrayConstructor)(buffer.slice(0), byteOffset, length);
    }
    if (Object.getPrototypeOf(value) !== Object.prototype || Object.hasOwn(value, "__proto__"))
      return structuredClone(value);
    const copy: Record<string, unknown> = {};
    for (const key in value) copy[key] = copyOf((value as Record<string, unknown>)[key]);
    return copy;
  };
  return { copy: copyOf(message) as Value, bytes };
}
